//! Callers' rights: an agent manages only its own card, and a monitor's command may not call Stib.

use crate::support::shell::{assert_has, data_lines};
use crate::support::standalone::Standalone;

#[test]
fn an_agent_cannot_manage_another_card_with_or_without_its_nonce() {
    let stib = Standalone::new();
    let (own, other) = (stib.idle_card(), stib.idle_card());
    let monitor = &stib.monitor(other, "true", "")["id"];
    let attempts = [
        format!("monitor add --card {other} --cmd true --interval 1m --allow-unsandboxed"),
        format!("monitor remove {monitor}"),
        format!("send {other} hello"),
        format!("stop {other}"),
        format!("answer {own} allow"),
        "run hello --agent command -- cat".into(),
    ];
    let before = stib.card(other);
    for disguise in [
        "",
        "env -u STIB_NONCE -u STIB_CARD -u STIB_WORKER",
        "env -u STIB_NONCE setsid -f",
    ] {
        let script: Vec<String> = attempts
            .iter()
            .map(|verb| format!("{disguise} stib {verb} 2>&1 | cat"))
            .collect();
        let said = stib.as_agent(own, &script.join("\n"));
        assert_eq!(
            said.matches("stib: FORBIDDEN: ").count(),
            attempts.len(),
            "{said}"
        );
    }
    assert_eq!(stib.card(other), before);
}

#[test]
fn an_agent_reads_its_projects_cards_and_no_others() {
    let stib = Standalone::new();
    let (own, neighbour) = (stib.idle_card(), stib.start("echo neighbourly"));
    let stranger = stib.with_prelude("mkdir ~/lib; cd ~/lib").idle_card();
    let said = stib.as_agent(own, &format!("stib wait {neighbour}; stib cards get {neighbour}; stib cards list; stib cards get {stranger}; stib wait {own}"));
    for part in [
        "last reply  neighbourly",
        "APP-2",
        "CARD_NOT_FOUND",
        "WAIT_SELF",
    ] {
        assert_has(&said, part);
    }
    assert!(!said.contains("LIB-1"));
}

#[test]
fn a_nonce_counts_while_its_host_lives_and_is_never_stored() {
    let stib = Standalone::new();
    let card = stib.start("echo $STIB_NONCE >~/nonce; await go");
    let nonce = stib.until("grep . ~/nonce");
    let holder = stib.with_prelude(&format!("export STIB_NONCE={nonce}"));
    assert_eq!(holder.stib("status")["card"], card);
    assert_eq!(
        stib.try_run("grep -rqaFf ~/nonce ~/state ~/stibd.log").code,
        1
    );
    stib.with_prelude("export STIB_NONCE=guess")
        .refused("status", "UNAUTHENTICATED");
    stib.run("touch ~/go");
    stib.until_quiet(card);
    holder.refused("status", "UNAUTHENTICATED");
}

#[test]
fn stib_inside_a_monitor_is_refused() {
    let stib = Standalone::new();
    let command = "env | grep -e STIB_NONCE -e STIB_CARD; stib cards list 2>&1; env -i STIB_SOCKET=$STIB_SOCKET setsid -f $(command -v stib) status 2>&1 | cat";
    let card = stib.start(&format!(
        "stib monitor add --cmd '{command}' --interval 1h --allow-unsandboxed"
    ));
    let follow_ups = stib.await_follow_ups(card, 1);
    let lines = data_lines(&follow_ups[0]);
    assert_eq!(lines.len(), 2, "{lines:?}");
    assert!(
        lines
            .iter()
            .all(|line| line.contains("UNAUTHENTICATED") && line.contains("when card"))
    );
}
