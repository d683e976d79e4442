//! Back-pressure on a flooding agent loses no output. This needs no test bed.

use rustix::process::Signal;

use crate::support::standalone::Standalone;

#[test]
fn a_flooding_agent_loses_no_line_to_back_pressure_a_reload_or_a_restart() {
    let mut person = Standalone::new();
    let flood = "n=0; until [ -e ~/enough ]; do seq $((n + 1)) $((n + 2000)); n=$((n + 2000)); echo $n >~/n; done";
    let card = person.start(flood);
    let await_more = |person: &Standalone| {
        let printed = person.until("grep . ~/n");
        person.until(&format!("test $(cat ~/n) -gt $(({printed} + 20000))"));
    };
    await_more(&person);
    person.run(&format!("kill -HUP {}", person.stib("status")["pid"]));
    await_more(&person);
    person.end_daemon(Signal::TERM);
    person.run("touch ~/enough");
    person.start_daemon();
    assert_eq!(person.wait(card, "stopped")["state"], "success");
    let entries = person.stib(&format!("logs {card}"));
    let replies = entries
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["kind"] == "reply");
    let lines = replies.flat_map(|it| it["text"].as_str().unwrap().lines());
    let printed: u32 = person.run("cat ~/n").parse().unwrap();
    assert!(
        lines
            .map(|line| line.parse::<u32>().unwrap())
            .eq(1..=printed)
    );
}
