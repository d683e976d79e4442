//! A lead agent that starts cards of its own.

use crate::board::card_checkouts::repository;
use crate::support::mocks::webhook::Webhook;
use crate::support::shell::{Shell, assert_has, data_lines, notices};
use crate::support::standalone::Standalone;

fn lead(stib: &Shell) -> i64 {
    stib.start_with("true", "--can-delegate")
}

#[test]
fn a_lead_learns_of_five_results_also_after_a_question_and_a_stop() {
    let stib = repository("");
    let webhook = Webhook::of(&stib);
    stib.write(
        "~/lead.sh",
        r#"for work in 'echo one' 'echo two' 'echo three' 'await never' \
            "report '{\"state\": \"waiting_input\"}'"; do
            id=$(stib run "await go; pwd >>~/places; $work" --worktree | sed -n '1s/card \([0-9]*\).*/\1/p')
            stib monitor watch-card "$id" --until done
        done"#,
    );
    stib.write(
        "~/on-follow-up.1",
        "case $message in *'needs a person'*) stib monitor watch-card 6 --until done; esac",
    );
    let lead = stib.start_with(". ~/lead.sh", "--can-delegate");
    assert_eq!(stib.until_quiet(lead)["waits"], 5);

    stib.run("touch ~/go");
    stib.until("test $(sort -u ~/places | grep -c /worktrees/) = 5");
    stib.stib("stop 5");
    stib.until_stib("monitor list --card 1", |waits| {
        let watches = waits["watches"].as_array().unwrap();
        watches.len() == 1 && watches[0]["id"] == 6
    });
    stib.stib("answer 6 echo five");
    stib.wait(lead, "done");

    let heard = stib.follow_ups(lead).concat();
    let mut events: Vec<String> = notices(&heard)
        .iter()
        .map(|event| {
            let (card, rest) = event.split_once(" \"").unwrap();
            let news = rest.rsplit_once("\" ").unwrap().1;
            format!("{card} {}", news.split(" — ").next().unwrap())
        })
        .collect();
    events.sort();
    assert_eq!(
        events,
        [
            "card #stib:2 is done: success",
            "card #stib:3 is done: success",
            "card #stib:4 is done: success",
            "card #stib:5 is parked: idle",
            "card #stib:6 is done: success",
            "card #stib:6 needs a person: waiting_input",
        ]
    );
    let mut replies = data_lines(&heard);
    replies.sort();
    assert_eq!(replies, ["five", "one", "three", "two"]);
    // The `success` is for the run that the person's own answer started.
    let mut notified = webhook.notified(&stib);
    notified.retain(|(card, _)| *card != lead);
    assert_eq!(
        notified,
        [(6, "needs_answer".into()), (6, "success".into())]
    );
}

#[test]
fn only_a_card_that_may_delegate_starts_others_and_those_get_nothing_more() {
    let stib = Standalone::new();
    let plain = stib.idle_card();
    assert_has(&stib.as_agent(plain, "stib run true"), "FORBIDDEN");
    stib.stib("cards set 1 --can-delegate");
    for more in [
        "--allow-monitors",
        "--can-delegate",
        "--agent command -- sh",
    ] {
        let said = stib.as_agent(plain, &format!("stib run true {more}"));
        assert_has(&said, "FORBIDDEN");
    }
    stib.as_agent(plain, "stib run 'stib run true 2>&1'");
    let delegated = stib.wait(2, "done");
    assert_eq!(delegated["lead"], plain);
    assert_has(delegated["lastReply"].as_str().unwrap(), "FORBIDDEN");
    stib.refused("cards set 2 --can-delegate", "FORBIDDEN");
}

#[test]
fn a_lead_directs_only_its_own_cards_and_cannot_undo_a_persons_stop() {
    let stib = Standalone::new();
    let (lead, other) = (lead(&stib), stib.idle_card());
    stib.as_agent(
        lead,
        "stib run 'await never'; stib stop 3; stib send 3 'echo again'",
    );
    assert_eq!(stib.wait(3, "done")["lastReply"], "again");
    for verb in [format!("send {other} true"), format!("stop {other}")] {
        assert_has(&stib.as_agent(lead, &format!("stib {verb}")), "FORBIDDEN");
    }
    stib.stib("stop 3");
    assert_has(&stib.as_agent(lead, "stib send 3 true"), "CARD_PARKED");
}

#[test]
fn a_seventeenth_unfinished_card_is_refused() {
    let stib = Standalone::new();
    let lead = lead(&stib);
    let said = stib.as_agent(lead, "for _ in $(seq 17); do stib run true --at 2h; done");
    assert_eq!(said.matches("DELEGATION_LIMIT_REACHED").count(), 1);
    assert_eq!(stib.stib("status")["cards"], 17);
    stib.stib("cards archive 2");
    assert_has(&stib.as_agent(lead, "stib run true"), "card 18");
}

#[test]
fn a_delegated_cards_wakes_count_against_its_lead() {
    let stib = Standalone::with("delivery.wakes_per_hour = 2");
    let lead = lead(&stib);
    stib.as_agent(lead, "for _ in 1 2 3; do stib run 'echo ran'; done");
    assert_eq!(stib.wait(3, "done")["lastReply"], "ran");
    assert_eq!(stib.wait(4, "done")["reason"], "out_of_wakes");
    stib.stib("send 1 true");
    assert_eq!(stib.wait(4, "done")["lastReply"], "ran");
}

#[test]
fn only_a_persons_answer_ends_a_wait_for_a_person_and_it_is_delivered_first() {
    let stib = Standalone::new();
    let lead = lead(&stib);
    stib.write("~/ask.sh", r#"report '{"state": "waiting_plan"}'"#);
    stib.as_agent(lead, "stib run '. ~/ask.sh'");
    stib.until_card(2, |card| card["state"] == "waiting_plan");
    stib.as_agent(lead, "stib send 2 'echo lead >>~/said'");
    stib.stib("send 2 --automation 'echo script >>~/said'");
    assert_eq!(stib.card(2)["state"], "waiting_plan");
    assert_has(&stib.run("stib why 2"), "2 messages");
    stib.stib("answer 2 'echo person >>~/said'");
    stib.wait(2, "done");
    assert_eq!(stib.run("cat ~/said"), "person\nlead\nscript");
}
