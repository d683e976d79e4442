//! `stib setup service`, with the programs where `cargo install` puts them and no checkout.

use crate::support::shell::{Shell, assert_has, data_lines, until_file};
use crate::support::standalone::settings;
use crate::support::test_bed::{SOURCE_DIR, TestBed, host};

pub const CARGOS_PATH: &str = "PATH=~/.cargo/bin:$PATH";

fn with_programs(bed: &TestBed, name: &str) -> Shell {
    let person = bed.person(name).with_prelude(CARGOS_PATH);
    person.run("mkdir -p ~/.cargo && cp -r /mnt/host/programs ~/.cargo/bin");
    person
}

/// Starts a user's systemd, as a login does. It does not start again at boot.
fn log_in(bed: &TestBed, name: &str) {
    bed.root
        .run(&format!("systemctl start user@$(id -u {name})"));
}

/// Runs `change` while a turn and a job are under way, and checks that both go on with the next
/// daemon, whose launcher is `launcher`.
fn assert_work_goes_on(person: &Shell, change: &str, launcher: &str) -> String {
    let arm = "stib when time 1ms --description late";
    let card = person.start(&format!(
        "touch ~/begun.{launcher}; await {launcher}; {arm}"
    ));
    person.until(&format!("test -e ~/begun.{launcher}"));
    let job = format!(
        "echo ran >>~/runs.{launcher}; {}; echo built",
        until_file(launcher)
    );
    person.job(card, &job, "");

    let said = person.run(change);
    assert_eq!(person.stib("status")["launcher"], launcher);
    person.run(&format!("touch ~/{launcher}"));
    let heard = person.heard_when_done(card);
    assert_eq!(person.card(card)["state"], "success");
    assert_has(&heard, "\"late\":\n! it is ");
    assert_eq!(data_lines(&heard), ["built"]);
    assert_eq!(person.run(&format!("cat ~/runs.{launcher}")), "ran");
    said
}

/// From alice's first `stib run`, through a reboot with no command of hers, to `--undo`.
pub fn check_the_service_takes_over(bed: &TestBed, alice: &Shell) {
    log_in(bed, "alice");
    alice.write("~/.config/stib/stibd.toml", &settings(""));
    let waiting = alice.idle_card();
    let armed = alice.try_run(&format!("stib when file /tmp/report --card {waiting}"));
    assert_has(&armed.err, "stib setup service");

    let said = assert_work_goes_on(alice, "stib setup SERVICE", "user");
    assert_has(&said, "It has taken over the standalone daemon's cards");
    assert_has(&said, "It starts at boot");
    assert_eq!(alice.stib("status")["via"], "bus");
    assert_eq!(alice.stib("setup service")["changed"].to_string(), "[]");

    bed.reboot();
    bed.root.run("touch /tmp/report");
    alice.until(&format!("grep -a '/tmp/report exists' ~/inbox.{waiting}"));

    assert_work_goes_on(alice, "stib setup service --undo", "standalone");
    assert_eq!(
        alice.run("find ~ -name stibd.service -o -name stibd.socket -o -name '*Stib1*'"),
        ""
    );
}

fn check_on(suite: &str) {
    let bed = TestBed::bare(suite);
    check_the_service_takes_over(&bed, &with_programs(&bed, "alice"));
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_service_takes_over_from_a_standalone_daemon_on_systemd_252() {
    check_on("bookworm");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_service_takes_over_from_a_standalone_daemon_on_systemd_257() {
    check_on("trixie");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn what_would_keep_the_service_from_working_is_refused_and_the_daemon_stays() {
    let bed = TestBed::bare("bookworm");
    let bob = with_programs(&bed, "bob").with_prelude("export XDG_STATE_HOME=\"$HOME/100% mine\"");
    let settings = "~/.config/stib/stibd.toml";
    bob.write(settings, "");
    let card = bob.idle_card();
    let pid = bob.stib("status")["pid"].clone();
    assert_has(
        &bob.try_run("stib setup service").err,
        "Log in as this user",
    );

    log_in(&bed, "bob");
    assert_has(&bob.as_agent(card, "stib setup service"), "only a person");
    let sandboxed = bob.with_prelude("export SANDBOX_RUNTIME=1");
    sandboxed.refused("setup service --undo", "FORBIDDEN");
    let unit = "~/.config/systemd/user/stibd.service";
    for (change, cause) in [
        (format!("echo nonsense >{settings}"), "stibd.toml"),
        (
            format!("rm {settings}; systemctl --user mask stibd"),
            "a mask of your own",
        ),
        (
            format!("rm {unit}; echo '[Unit]' >{unit}"),
            "a mask of your own",
        ),
    ] {
        bob.run(&change);
        for verb in ["setup service", "setup service --undo"] {
            assert_has(&bob.refused(verb, "CONFIG_INVALID"), cause);
        }
    }
    assert_eq!(bob.run(&format!("cat {unit} && rm {unit}")), "[Unit]");
    let other_settings = bob.with_prelude("export XDG_CONFIG_HOME=~/other");
    assert_has(
        &other_settings.refused("setup service", "CONFIG_INVALID"),
        "XDG_CONFIG_HOME",
    );
    assert_eq!(bob.stib("status")["pid"], pid);
    assert_has(&bob.run("stib setup service --undo"), "is not installed");

    // The service finds the state by a variable that only this shell has.
    bob.write(settings, "delivery.window = '20ms'");
    bob.run("stib setup service");
    assert_eq!(bob.stib("status")["launcher"], "user");
    assert_eq!(bob.card(card)["id"], card);
    let other_state = bob.with_prelude("unset XDG_STATE_HOME");
    assert_has(
        &other_state.refused("setup service --undo", "CONFIG_INVALID"),
        "XDG_STATE_HOME",
    );
    bob.stib("daemon stop");
    assert_has(
        &other_state.refused("setup service", "CONFIG_INVALID"),
        "other folders",
    );
    let by_hand = "systemctl --user disable --now stibd stibd.socket";
    assert_work_goes_on(&bob, by_hand, "standalone");

    bed.install_service("");
    assert_has(&bob.run("stib setup service"), "nothing was installed");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_first_releases_units_are_replaced_unless_they_were_edited() {
    let bed = TestBed::bare("bookworm");
    let alice = with_programs(&bed, "alice");
    log_in(&bed, "alice");
    let unit = "~/.config/systemd/user/stibd.service";
    for (source, file) in [
        ("user/stibd.service", unit),
        ("user/stibd.socket", "~/.config/systemd/user/stibd.socket"),
        (
            "dbus-1/services/org.stib.Stib1.service",
            "~/.local/share/dbus-1/services/org.stib.Stib1.service",
        ),
    ] {
        let text = host().run(&format!(
            "git -C '{SOURCE_DIR}' show 19363ed:systemd/{source}"
        ));
        alice.write(
            file,
            &(text.replace("=stibd --", "=%h/.local/bin/stibd --") + "\n"),
        );
    }
    alice.run(&format!("echo '# Mine' >>{unit}"));
    assert_has(
        &alice.refused("setup service", "CONFIG_INVALID"),
        "of your own",
    );
    alice.run(&format!("sed -i '$d' {unit}"));
    assert_eq!(
        alice.stib("setup service")["changed"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    assert_eq!(alice.stib("status")["launcher"], "user");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn other_state_and_another_users_runtime_folder_are_not_mistaken_for_ones_own() {
    let bed = TestBed::bare("bookworm");
    let alice = with_programs(&bed, "alice");
    log_in(&bed, "alice");
    let card = alice.idle_card();
    let drop_in = "~/.config/systemd/user/stibd.service.d/mine.conf";
    alice.write(drop_in, "[Service]\nEnvironment=XDG_STATE_HOME=%h/other\n");
    assert_has(
        &alice.refused("setup service", "CONFIG_INVALID"),
        "has opened /home/alice/other/stib",
    );
    alice.run(&format!(
        "rm {drop_in} && systemctl --user daemon-reload && stib daemon restart"
    ));
    assert_eq!(alice.card(card)["id"], card);

    alice.run("systemctl --user disable --now stibd stibd.socket");
    let after_su = "export PATH=/mnt/host/programs:$PATH XDG_RUNTIME_DIR=/run/user/$(id -u alice)";
    let root = bed.root.with_prelude(after_su);
    root.run("cd /tmp && stib run true --agent command -- true");
    assert_eq!(root.run("find $XDG_RUNTIME_DIR/stib -type l"), "");
}
