//! Checking and reloading the daemon's settings, and the pruning of old logs and history.

use crate::support::shell::{assert_has, eventually};
use crate::support::standalone::{Standalone, settings};

const FILE: &str = "~/.config/stib/stibd.toml";

#[test]
fn a_hangup_applies_good_settings_and_keeps_the_old_after_bad_ones() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let monitor = stib.monitor(card, "true", "--interval 1s")["id"].clone();
    let add = format!("monitor add --card {card} --cmd true --interval 1h --allow-unsandboxed");
    let hang_up = format!("kill -HUP {}", stib.stib("status")["pid"]);
    for (text, logged) in [
        (settings("monitors.per_card = 1"), "reloaded"),
        ("\nnonsense".into(), "keeping the old settings.*line 2"),
    ] {
        stib.write(FILE, &text);
        stib.run(&hang_up);
        stib.until(&format!("grep '{logged}' ~/stibd.log"));
        stib.refused(&add, "MONITOR_LIMIT_REACHED");
        stib.await_fresh_run(&monitor);
    }
    assert_eq!(stib.try_run("grep failed ~/stibd.log").out, "");
}

#[test]
fn check_config_names_a_mistakes_line_and_warns_of_unknown_accounts() {
    let stib = Standalone::new();
    let check = |text: &str| {
        stib.write("~/new.toml", text);
        stib.try_run("stibd --check-config --config ~/new.toml")
    };
    let bad = check("[resources.monitor]\nmemory = 512\n");
    assert_eq!(bad.code, 78);
    assert_has(&bad.err, "line 2");
    let doubtful = check("accounts.only = ['root', '@no-such-group']");
    assert_eq!((doubtful.code, doubtful.out.lines().count()), (0, 2));
    assert_has(&doubtful.out, "@no-such-group");
    assert_eq!(stib.try_run("stibd --check-config --config ~/no").code, 78);
}

#[test]
fn the_packages_settings_file_is_valid_as_it_is_and_with_every_key_set() {
    let stib = Standalone::new();
    stib.run("stibd --print-default-config >~/plain.toml");
    assert_has(
        &stib.run("sed 's/^#\\b//' ~/plain.toml | tee ~/set.toml"),
        "\nwindow = \"10s\"\n",
    );
    stib.run(
        "stibd --check-config --config ~/plain.toml && stibd --check-config --config ~/set.toml",
    );
}

#[test]
fn a_standalone_daemon_is_on_no_bus_and_bus_is_refused_where_it_does_not_apply() {
    let stib = Standalone::new();
    assert_eq!(stib.stib("status")["via"], "socket");
    for (verb, code) in [("cards list", 3), ("stop 1", 2)] {
        let ran = stib.try_run(&format!("stib --bus {verb}"));
        assert_eq!(ran.code, code);
        assert_has(&ran.err, "eave out --bus");
    }
}

#[test]
fn the_old_logs_and_history_of_done_cards_are_pruned() {
    let stib = Standalone::new();
    let [done, waiting] = ["--once", ""].map(|option| {
        let card = stib.start("echo said");
        stib.monitor(card, "echo news", option);
        stib.await_follow_ups(card, 1);
        stib.until_quiet(card);
        card
    });
    let past = |card: i64| {
        let history = stib.stib(&format!("why {card}"))["history"].clone();
        let has_log = stib.run(&format!("stib logs {card}")).contains("said");
        (has_log, history.as_array().unwrap().len())
    };
    assert_eq!(past(done), (true, 1));

    stib.write(FILE, &settings("retention.logs = '1ms'"));
    eventually(|| {
        stib.run(&format!("kill -HUP {}", stib.stib("status")["pid"]));
        (past(done) == (false, 0)).then_some(()).ok_or(past(done))
    });
    assert_eq!(past(waiting), (true, 1));
}
