//! D-Bus and Varlink, through clients that are not Stib's, and `--bus`.

use serde_json::{Value, json};

use crate::support::shell::{Shell, assert_has, data_lines};
use crate::support::test_bed::TestBed;

pub const CALL: &str = "busctl --json=short call org.stib.Stib1 /org/stib/Stib1 org.stib.Stib1";
const VARLINK: &str = "varlinkctl --json=short call /run/stib/stibd.sock org.stib.Stib1";

/// Calls `method` with busctl, and returns the reply without the types that busctl puts around each
/// value.
#[track_caller]
fn call(person: &Shell, method: &str) -> Value {
    fn plain(value: &Value) -> Value {
        match value {
            Value::Object(fields) if fields.contains_key("type") => plain(&fields["data"]),
            Value::Object(fields) => fields.iter().map(|(k, v)| (k.clone(), plain(v))).collect(),
            Value::Array(items) => items.iter().map(plain).collect(),
            other => other.clone(),
        }
    }
    plain(&person.run(&format!("{CALL} {method}")).parse().unwrap())[0].clone()
}

#[track_caller]
fn failure(person: &Shell, script: &str) -> String {
    let ran = person.try_run(script);
    assert_ne!(ran.code, 0, "{script}: {ran:?}");
    ran.out + &ran.err
}

fn subscribe(person: &Shell) {
    person.run("python3 $SUPPORT/subscribe.py >~/signals 2>&1 &");
    person.until("grep subscribed ~/signals");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn busctl_and_varlinkctl_serve_a_person_and_show_another_nothing() {
    let bed = TestBed::with_service_on("trixie", "");
    let (alice, bob) = (bed.person("alice"), bed.person("bob"));
    let card = alice.start_with("true", "--title 'Zoë’s secret'");
    alice.monitor(card, "true", "");
    alice.until_quiet(card);

    let members = alice.run("busctl introspect org.stib.Stib1 /org/stib/Stib1 org.stib.Stib1");
    let documented = include_str!("../../docs/api.md");
    let names = Vec::from_iter(members.lines().filter_map(|line| line.strip_prefix('.')));
    for name in names.iter().filter_map(|line| line.split(' ').next()) {
        assert_has(documented, &format!("`{name}"));
    }
    assert_eq!(names.len(), 24, "{members}");
    assert_has(&members, "1 wait armed, 0 live agents");
    assert_has(
        &alice.run("varlinkctl introspect /run/stib/stibd.sock org.stib.Stib1"),
        "method AddMonitor",
    );

    let varlink = |person: &Shell, method: &str| -> Value {
        person.run(&format!("{VARLINK}.{method}")).parse().unwrap()
    };
    assert_eq!(
        varlink(&alice, "ListCards {}")["cards"][0],
        alice.card(card)
    );
    let listed = call(&alice, "ListCards sxb '' 0 false");
    assert_eq!(listed["cards"][0]["title"], "Zoë’s secret");
    assert_eq!(call(&alice, "ListWaits s APP-1")["monitors"][0]["id"], 1);

    assert_eq!(call(&bob, "ListCards sxb '' 0 true")["cards"], json!([]));
    assert_eq!(varlink(&bob, "ListCards {}")["cards"], json!([]));
    assert_eq!(varlink(&bob, "ListProjects {}")["projects"], json!([]));
    assert_eq!(varlink(&bob, "GetWaits {}")["waits"], json!([]));
    for (over_bus, over_socket, parameters) in [
        ("GetCard s 1", "GetCard", r#""card":"1""#),
        ("ListWaits s 1", "ListWaits", r#""card":"1""#),
        ("Send ssb 1 hi false", "Send", r#""card":"1","text":"hi""#),
        ("ShowMonitor sx '' 1", "ShowMonitor", r#""id":1"#),
        ("RemoveMonitor sx '' 1", "RemoveMonitor", r#""id":1"#),
        ("GetWaits sx 1 0", "GetWaits", r#""card":"1""#),
        ("GetWait sx '' 1", "GetWait", r#""id":1"#),
        (
            "CancelWaits saxb '' 1 1 false",
            "CancelWaits",
            r#""ids":[1]"#,
        ),
    ] {
        assert_has(&failure(&bob, &format!("{CALL} {over_bus}")), "there is no");
        let refusal = failure(&bob, &format!("{VARLINK}.{over_socket} '{{{parameters}}}'"));
        assert_has(&refusal, "_NOT_FOUND");
    }

    call(&alice, "Send ssb 1 'echo over the bus' false");
    assert_eq!(alice.wait(card, "stopped")["lastReply"], "over the bus");
    assert_eq!(call(&alice, "RemoveMonitor sx '' 1")["id"], 1);
    assert_eq!(alice.card(card)["waits"], 0);
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn agents_and_monitors_have_on_the_bus_the_rights_that_they_have_on_the_socket() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let (card, other) = (alice.idle_card(), alice.idle_card());
    assert_has(
        &alice.as_agent(card, &format!("env -i {CALL} GetCard s ''")),
        "APP-1",
    );
    alice.monitor(other, "true", "");
    assert_has(
        &alice.as_agent(card, &format!("env -i {CALL} RemoveMonitor sx {other} 1")),
        "an agent manages only its own card",
    );
    // An address of this kind would have the client send the named file to the named port.
    let elsewhere =
        "DBUS_SYSTEM_BUS_ADDRESS=nonce-tcp:host=127.0.0.1,port=9,noncefile=/etc/hostname";
    assert_has(
        &alice.as_agent(card, &format!("{elsewhere} stib waits --bus")),
        "names no Unix socket",
    );
    let remove = "stib --bus monitor remove 1";
    assert_has(&alice.as_agent(card, remove), "FORBIDDEN");
    // Outside the agent's own processes only its nonce identifies it, and a call over the bus
    // carries no nonce.
    alice.stib(&format!(
        "send {card} 'echo $STIB_NONCE >~/nonce; await end'"
    ));
    let with_nonce = alice.with_prelude(&format!(
        "export STIB_NONCE={}",
        alice.until("grep . ~/nonce")
    ));
    assert_has(&with_nonce.try_run(remove).err, "Leave out --bus");
    alice.run("touch ~/end");

    alice.monitor(card, &format!("env -i {CALL} GetCard s 1 2>&1"), "");
    assert_has(
        data_lines(&alice.await_follow_ups(card, 1)[0])[0],
        "a monitor's command cannot use Stib",
    );
}

#[test]
#[ignore = "needs the test bed and gh; run tests/real-system.sh"]
fn signals_reach_only_those_who_may_see_them() {
    let bed = TestBed::with_service("");
    bed.root.run("useradd -m -s /bin/sh carol");
    let [alice, member, stranger] = ["alice", "bob", "carol"].map(|name| bed.person(name));
    let card = alice.idle_card();
    alice.stib("projects add-member bob");
    [&alice, &member, &stranger].into_iter().for_each(subscribe);
    bed.root
        .run("busctl monitor --json=short org.stib.Stib1 >~/seen 2>&1 &");
    bed.root.until("grep Monitoring ~/seen");
    assert_has(
        &failure(&stranger, "busctl monitor org.stib.Stib1"),
        "BecomeMonitor",
    );

    alice.write(
        "~/github.json",
        r#"{"runs": [{"id": 7, "state": {"0": "in_progress", "1": "success"}}, {"id": 8, "state": {"0": "in_progress"}}]}"#,
    );
    alice.write(
        "~/.config/gh/config.yml",
        "version: \"1\"\nhttp_unix_socket: /home/alice/github\n",
    );
    alice.write(
        "~/.config/gh/hosts.yml",
        "github.com:\n    user: mock-user\n    oauth_token: dummy\n",
    );
    alice.write("~/.config/stib/env", "GH_TELEMETRY=false\n");
    alice.write("~/.config/stib/actions.toml", "fast_interval = '200ms'\n");
    alice.run("python3 $SUPPORT/mock_github.py ~/github.json --socket ~/github >~/mock 2>&1 &");
    alice.until("grep ready ~/mock");
    let watching = format!("actions watch --card {card} --repo acme/widgets --run 7");
    let watch = alice
        .with_prelude("export GH_TELEMETRY=false")
        .stib(&watching);

    let settled = alice.until("grep ActionsSettled ~/signals");
    let record = &settled.parse::<Value>().unwrap()[2];
    assert_eq!(record["watchId"][1], watch["watchId"]);
    assert_has(record["details"][1].as_str().unwrap(), "\"success\"");
    let stopped = r#"grep -F '["StateChanged", 1, "success"]' ~/signals"#;
    alice.until(stopped);
    member.until(stopped);
    assert_eq!(member.try_run("grep ActionsSettled ~/signals").out, "");
    bed.root.until("grep StateChanged ~/seen | grep success");

    let endless = alice
        .with_prelude("export GH_TELEMETRY=false")
        .stib(&watching.replace("--run 7", "--run 8"));
    alice.stib(&format!("cards delete {card}"));
    let settled = alice.until("grep ActionsSettled ~/signals | grep cancelled");
    assert_eq!(
        settled.parse::<Value>().unwrap()[2]["watchId"][1],
        endless["watchId"]
    );
    member.until(r#"grep -F '["CardDeleted", 1]' ~/signals"#);

    // Signals come in order, so once carol has her own card's signal she would have any earlier
    // one.
    let own = stranger.start("true");
    stranger.until("grep success ~/signals");
    let hers = stranger.run("sed 1d ~/signals");
    let is_of_own = |line: &str| line.parse::<Value>().unwrap()[1] == own;
    assert!(hers.lines().all(is_of_own), "{hers}");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn verbs_give_the_same_over_the_bus_and_status_adds_systemds_view() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let (card, busy) = (alice.idle_card(), alice.start("await never"));
    alice.monitor(card, "true", "");
    alice.watch(card, busy, "done");
    alice.until_card(busy, |card| card["live"] == true);
    bed.root
        .run("busctl monitor --json=short org.stib.Stib1 >~/seen 2>&1 &");
    bed.root.until("grep Monitoring ~/seen");

    for (verb, method) in [
        ("cards get 1", "GetCard"),
        ("cards list", "ListCards"),
        ("monitor list --card 1", "ListWaits"),
        ("monitor show 1", "ShowMonitor"),
        ("waits", "GetWaits"),
        ("waits show 2", "GetWait"),
        ("actions status --card 1", "ActionsStatus"),
        ("actions stop --all --card 1", "StopActions"),
    ] {
        // Times are computed again for each reply, so they are left out of the comparison.
        let shown = |flag: &str| {
            alice.run(&format!(
                "stib --json {verb} {flag} >~/shown && sed -E 's/T[0-9:.]+Z//g' ~/shown"
            ))
        };
        assert_eq!(shown("--bus"), shown(""), "{verb}");
        bed.root.until(&format!("grep {method} ~/seen"));
    }
    alice.stib("monitor remove 1 --bus");
    alice.stib("monitor unwatch 2 --bus");
    alice.refused("monitor remove 1 --bus", "MONITOR_NOT_FOUND");
    alice.stib("when time 1d --card 1");
    assert_eq!(alice.stib("cancel 3 --bus")["cancelled"][0]["kind"], "time");
    alice.stib("send 1 'echo sent' --bus");
    assert_eq!(alice.wait(card, "done")["lastReply"], "sent");

    let status = alice.stib("status");
    assert_eq!(
        (&status["via"], &status["cards"], &status["units"][0]),
        (
            &json!("bus"),
            &json!(2),
            &json!({"name": "stibd.service", "activeState": "active", "subState": "running"})
        )
    );
    bed.root.run("systemctl stop stibd stibd.socket");
    assert_eq!(alice.try_run("stib run true --agent command -- sh").code, 3);
    assert_has(
        &alice.try_run("stib status").err,
        "stibd.service inactive (dead)",
    );
    // A call over the bus starts the service again.
    assert_eq!(call(&alice, "Status")["cards"], 2);
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn a_subscriber_that_leaves_the_bus_frees_its_connection() {
    let bed = TestBed::with_service("people.connections = 1");
    let alice = bed.person("alice");
    alice.run("python3 $SUPPORT/subscribe.py >~/signals 2>&1 & echo $! >~/subscriber");
    alice.until("grep subscribed ~/signals");
    alice.refused("cards list", "CONNECTION_LIMIT_REACHED");
    alice.run("kill $(cat ~/subscriber)");
    alice.until("stib cards list");
}
