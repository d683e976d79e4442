//! `stib daemon`, with a standalone daemon. `system::install` covers the two services.

use rustix::process::Signal;

use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

#[test]
fn a_restart_keeps_the_turn_and_the_daemons_options() {
    let mut stib = Standalone::new();
    stib.end_daemon(Signal::TERM);
    stib.write("~/app/own.toml", "people.cards = 1");
    stib.run("stibd --state-dir ~/state --config own.toml >/dev/null 2>&1 &");
    stib.until("stib status");
    let card = stib.start("stib daemon stop 2>~/refused; await go; echo over");
    stib.until("grep -q 'only a person' ~/refused");

    let old = stib.stib("status")["pid"].clone();
    let new = stib.stib("daemon restart")["pid"].clone();
    assert_eq!(stib.count_alive(&format!("{old} {new}")), 1);
    assert_eq!(stib.stib("status")["pid"], new);
    stib.refused("run --agent command -- cat", "CARD_LIMIT_REACHED");
    stib.run("touch ~/go");
    assert_eq!(stib.wait(card, "done")["lastReply"], "over");

    assert_eq!(stib.stib("daemon stop")["pid"], new);
    assert_eq!(stib.count_alive(&new.to_string()), 0);
    assert_has(&stib.run("stib daemon stop"), "no daemon is running");
}
