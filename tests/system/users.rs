//! Several Unix users on one system service.

use serde_json::json;

use crate::support::shell::{assert_has, data_lines};
use crate::support::test_bed::TestBed;

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn commands_and_agents_run_as_the_cards_owner_in_scopes_of_their_own() {
    let bed = TestBed::with_service("");
    bed.root.run("groupadd crew && usermod -aG crew alice");
    let alice = bed.person("alice");
    let card = alice.idle_card();
    let who = "echo $(id -un) $(id -Gn) $HOME $(grep -o 'stib-[a-z]*-1-' /proc/self/cgroup | sort -u) $(grep -c '^CapEff:.0*$' /proc/self/status)";
    assert_eq!(
        alice.as_agent(card, who),
        "alice alice crew /home/alice stib-agent-1- 1"
    );

    // Root may arm a wait on the card, and still it is not root's command.
    bed.root
        .with_prelude("cd /home/alice/app")
        .monitor(card, &format!("{who} >/dev/stdout"), "");
    let follow_up = &alice.await_follow_ups(card, 1)[0];
    assert_eq!(
        data_lines(follow_up),
        ["alice alice crew /home/alice stib-monitor-1- 1"]
    );
    assert_eq!(bed.root.run("ps -o user= -C stibd"), "stib");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn nothing_runs_as_root_or_as_an_account_that_is_not_a_persons() {
    let bed = TestBed::with_service("");
    let run = "run true --agent command -- sh";
    assert_has(
        &bed.root.refused(run, "ACCOUNT_NOT_PERMITTED"),
        "the superuser",
    );
    let daemon = bed.root.with_prelude(
        "stib() { setpriv --reuid stib --regid stib --clear-groups env HOME=/none stib \"$@\"; }",
    );
    assert_has(
        &daemon.refused(run, "ACCOUNT_NOT_PERMITTED"),
        "a system account",
    );

    // Only the spawner can see an expiry.
    let bob = bed.person("bob");
    bed.root.run("usermod --expiredate 2001-01-01 bob");
    let card = bob.wait(bob.start("touch ~/ran"), "stopped");
    assert_has(card["error"].as_str().unwrap(), "an expired account");
    bob.run("test ! -e ~/ran");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn one_user_neither_sees_nor_touches_anothers_card() {
    let bed = TestBed::with_service("");
    let (alice, bob) = (bed.person("alice"), bed.person("bob"));
    let card = alice.idle_card();
    alice.monitor(card, "true", "");
    let before = alice.stib(&format!("why {card}"));

    assert_eq!(bob.stib("cards list"), json!([]));
    for verb in [
        "cards get 1",
        "logs 1",
        "why APP-1",
        "wait 1",
        "send 1 hello",
        "answer 1 allow",
        "stop 1",
        "monitor list --card 1",
        "monitor add --card 1 --cmd true --interval 1h --allow-unsandboxed",
    ] {
        bob.refused(verb, "CARD_NOT_FOUND");
    }
    bob.refused("monitor show 1", "MONITOR_NOT_FOUND");
    bob.refused("monitor remove 1", "MONITOR_NOT_FOUND");
    let in_hers = bob.with_prelude("cd /home/alice/app");
    assert_has(
        &in_hers.refused("run --agent command -- sh", "NOT_A_MEMBER"),
        "Ask alice",
    );
    assert_ne!(bob.try_run("ls /var/lib/stib").code, 0);
    assert_eq!(alice.stib(&format!("why {card}"))["card"], before["card"]);

    // A nonce counts only from its owner's uid.
    alice.stib(&format!(
        "send {card} 'echo $STIB_NONCE >/tmp/nonce; await end'"
    ));
    let with_nonce = format!("export STIB_NONCE={}", bob.until("grep . /tmp/nonce"));
    bob.with_prelude(&with_nonce)
        .refused("monitor list", "UNAUTHENTICATED");
    assert_eq!(alice.with_prelude(&with_nonce).stib("status")["card"], card);
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn an_emit_reaches_only_the_cards_that_its_sender_could_write_to() {
    let bed = TestBed::with_service("");
    let (alice, bob) = (bed.person("alice"), bed.person("bob"));
    let card = alice.idle_card();
    alice.stib("when event go --card 1");
    bob.refused("emit go --project APP", "PROJECT_NOT_FOUND");
    alice.stib("projects add-member bob");
    for stranger in [&bob, &bed.root] {
        assert_eq!(stranger.stib("emit go unheard --project APP")["heard"], 0);
    }
    assert!(alice.stib("when event go --once --card 1")["lastEmit"].is_null());

    alice.stib("cards share 1 bob");
    assert_eq!(bob.stib("emit go --project APP")["heard"], 2);
    assert!(
        !alice
            .await_heard(card, "! go, from bob")
            .contains("unheard")
    );
}
