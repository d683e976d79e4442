//! The service's state folder and sockets, when they are damaged or deleted.

use crate::support::shell::{Shell, assert_has};
use crate::support::test_bed::TestBed;

/// Starts a card whose turn lasts until the file `~/go` exists.
fn start_turn(person: &Shell) -> i64 {
    let card = person.start("touch ~/begun; await go");
    person.until("test -e ~/begun");
    card
}

fn finish_turn(person: &Shell, card: i64) {
    person.run("touch ~/go");
    assert_eq!(person.wait(card, "done")["state"], "success");
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_system_services_sockets_come_back_and_a_turn_goes_on() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let card = start_turn(&alice);
    for gone in ["/workers/stibd.sock", "/stibd.sock", "/workers", ""] {
        bed.root.run(&format!("rm -r /run/stib{gone}"));
        bed.root.until(
            "cd /run/stib && test -S stibd.sock -a -S spawn.sock -a -S workers/stibd.sock &&
            systemctl is-active stibd",
        );
        assert_eq!(alice.wait(alice.start("true"), "done")["state"], "success");
    }
    finish_turn(&alice, card);
    bed.assert_no_failed_unit();
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_user_services_socket_comes_back_and_starts_it_again() {
    let bed = TestBed::bare("bookworm");
    bed.linger("alice");
    let alice = bed.person("alice");
    alice.run("/mnt/host/systemd/install.sh user /mnt/host/programs");
    let card = start_turn(&alice);
    let pid = alice.stib("status")["pid"].clone();
    alice.run("rm -r $XDG_RUNTIME_DIR/stib");
    assert_eq!(alice.stib("status")["pid"], pid);

    // The restart of the socket's unit may cancel this restart, so its failure is ignored.
    alice.try_run("systemctl --user restart stibd");
    alice.until("systemctl --user is-active stibd && test -S $XDG_RUNTIME_DIR/stib/stibd.sock");
    alice.run("systemctl --user stop stibd");
    assert_eq!(alice.stib("status")["launcher"], "user");
    finish_turn(&alice, card);
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn the_system_service_keeps_deleted_state_and_tells_callers_of_a_loss() {
    let bed = TestBed::with_service("");
    let alice = bed.person("alice");
    let (turn, card) = (start_turn(&alice), alice.idle_card());
    for (waits, gone) in (1..).zip(["/stib.db*", ""]) {
        bed.root.run(&format!("rm -r /var/lib/stib{gone}"));
        bed.root.until("test -e /var/lib/stib/stib.db");
        alice.monitor(card, &format!("true {waits}"), "");
        bed.root.run("systemctl restart stibd");
        assert_eq!(alice.card(card)["waits"], waits);
    }
    finish_turn(&alice, turn);

    bed.root
        .run("stib backup /root/copy; systemctl stop stibd; : >/var/lib/stib/stib.db");
    let refused = alice.try_run("stib cards list");
    assert_eq!(refused.code, 3);
    assert_has(&refused.err, "stib.db is empty");
    bed.root
        .until("systemctl show -p ExecMainStatus stibd | grep =78");
    bed.root.run("mv /root/copy /var/lib/stib/stib.db");
    assert_has(&alice.try_run("stib cards list").err, "chown");
    bed.root.run("chown stib /var/lib/stib/stib.db");
    assert_eq!(alice.card(card)["waits"], 2);
}

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn varlinkctl_finds_both_interfaces() {
    let bed = TestBed::with_service_on("trixie", "");
    let alice = bed
        .person("alice")
        .with_prelude("socket=/run/stib/stibd.sock");
    assert_has(&alice.run("varlinkctl info $socket"), "stibd");
    assert_eq!(
        alice.run("varlinkctl list-interfaces $socket | sort"),
        "org.stib.Stib1\norg.varlink.service"
    );
    // Listing the methods makes varlinkctl parse both descriptions.
    let methods = alice.run("varlinkctl list-methods $socket");
    assert_has(&methods, "org.stib.Stib1.GetCard");
    assert_has(&methods, "org.varlink.service.GetInterfaceDescription");
    let own = alice.run("varlinkctl introspect $socket org.varlink.service");
    assert_has(&own, "error InvalidParameter");
    assert_has(
        &alice.run("varlinkctl call $socket org.stib.Stib1.Status {}"),
        "alice",
    );
    let unknown = alice.try_run("varlinkctl call $socket org.example.Nothing {}");
    assert_ne!(unknown.code, 0);
    assert_has(&unknown.err, "InterfaceNotFound");
}
