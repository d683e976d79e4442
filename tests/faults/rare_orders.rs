//! Orders of events that the simulation meets too seldom to guard against them.

use serde_json::{Value, json};
use stib::api::workers::{Down, Role, Up};
use stib::daemon::engine::{Input, Output};
use stib::model::agent::HostOrder;
use stib::model::card::progress::host::WorkerExit;
use stib::model::ids::{ProcessId, WorkerId};
use stib::model::limits::Limits;
use stib::model::time::DAY;

use crate::support::engine::VirtualDaemon;
use crate::support::shell::assert_has;

const REPEAT: &str = "This is a repeat";

/// A host that has connected, and has been given a turn.
struct Host {
    worker: WorkerId,
    turn: u64,
    text: String,
}

fn start_card(daemon: &mut VirtualDaemon) -> Value {
    let agent = json!({"name": "claude", "kind": "claude", "program": "claude"});
    daemon.ask(
        "Run",
        json!({"prompt": "the task", "agent": agent, "place": {"directory": "/app"}}),
    )["card"]
        .clone()
}

fn daemon_with_card() -> (VirtualDaemon, Host) {
    let mut daemon = VirtualDaemon::in_memory("2027-01-15T08:00:00Z".parse().unwrap());
    start_card(&mut daemon);
    let host = Host::connect(&mut daemon);
    (daemon, host)
}

impl Host {
    /// Connects the host or relay that was launched last.
    fn connect(daemon: &mut VirtualDaemon) -> Self {
        let worker = daemon
            .outputs
            .drain(..)
            .rev()
            .find_map(|output| match output {
                Output::Launch(label) if matches!(label.role, Role::Host | Role::Relay) => {
                    Some(label.worker)
                }
                _ => None,
            });
        let worker = worker.unwrap();
        let process = ProcessId {
            pid: 2,
            start_ticks: worker.0,
        };
        daemon.take(Input::Connected {
            worker,
            process,
            nonce_hash: String::new(),
        });
        let host = daemon.outputs.drain(..).find_map(|output| match output {
            Output::Send(_, Down::Order(HostOrder::Turn { number, text, .. })) => Some(Self {
                worker,
                turn: number,
                text,
            }),
            _ => None,
        });
        host.unwrap()
    }

    /// Reports the end of `turn`, or with `None` of a turn that the agent began by itself.
    fn end(
        &self,
        daemon: &mut VirtualDaemon,
        turn: Option<u64>,
        ending: Value,
        mut snapshot: Value,
    ) {
        snapshot["ended"] = json!([{"serial": 1, "turn": turn, "ending": ending, "reply": ""}]);
        snapshot["accepted"] = turn.unwrap_or(0).into();
        daemon.take(Input::Message(
            self.worker,
            Up::Snapshot(serde_json::from_value(snapshot).unwrap()),
        ));
    }

    fn exit(self, daemon: &mut VirtualDaemon) {
        daemon.take(Input::Gone(self.worker, WorkerExit::Exited));
    }
}

#[test]
fn a_card_that_waits_for_its_quota_keeps_its_slot_while_background_work_could_resume_it() {
    let (mut daemon, host) = daemon_with_card();
    let background = json!({"background": {"tasks": [{"id": "t1", "description": "build"}]}});
    host.end(
        &mut daemon,
        Some(host.turn),
        json!({"quota": {"reason": "spent"}}),
        background,
    );
    assert_eq!(
        daemon.ask("GetCard", json!({"card": "1"}))["card"]["state"],
        "waiting_quota"
    );
    for _ in 1..Limits::default().agents.concurrent {
        assert_eq!(start_card(&mut daemon)["state"], "running");
    }
    assert_eq!(start_card(&mut daemon)["state"], "deferred");
}

#[test]
fn a_turn_that_crosses_with_the_agents_own_full_context_comes_after_the_briefing() {
    let (mut daemon, host) = daemon_with_card();
    host.end(
        &mut daemon,
        None,
        json!({"context_full": "too long"}),
        json!({"model_answered": true}),
    );
    host.exit(&mut daemon);
    let text = Host::connect(&mut daemon).text;
    assert!(
        text.starts_with("<stib-resume") && text.ends_with("</stib-resume>"),
        "{text}"
    );
}

#[test]
fn a_persons_message_is_not_sent_twice_after_an_outage_in_a_fresh_session() {
    let (mut daemon, host) = daemon_with_card();
    host.end(
        &mut daemon,
        Some(host.turn),
        json!({"context_full": "too long"}),
        json!({"model_answered": true}),
    );
    host.exit(&mut daemon);
    // The fresh session dies before its model has answered.
    Host::connect(&mut daemon).exit(&mut daemon);
    daemon.ask("Send", json!({"card": "1", "text": "the message"}));
    let host = Host::connect(&mut daemon);
    assert!(host.text.ends_with("the message"), "{}", host.text);

    let outage = json!({"outage": {"cause": "overloaded", "reason": "529"}});
    host.end(&mut daemon, Some(host.turn), outage, json!({}));
    host.exit(&mut daemon);
    daemon.pass_seconds(60);
    let text = Host::connect(&mut daemon).text;
    assert!(text.ends_with("</stib-resume>"), "{text}");
}

/// A card whose first turn is over, and whose timer fires in a second.
fn daemon_with_timer() -> VirtualDaemon {
    let (mut daemon, host) = daemon_with_card();
    host.end(
        &mut daemon,
        Some(host.turn),
        json!("success"),
        json!({"conversation": "c"}),
    );
    host.exit(&mut daemon);
    let wait = json!({"kind": "time", "options": {"time": "1s"}});
    daemon.ask("ArmWait", json!({"card": "1", "wait": wait}));
    daemon
}

/// Connects the host or relay that gets the next follow-up, which it does not confirm.
fn offer_follow_up(daemon: &mut VirtualDaemon) -> Host {
    (0..2).for_each(|_| daemon.pass_seconds(60));
    Host::connect(daemon)
}

#[test]
fn a_follow_up_that_a_host_may_have_taken_comes_to_a_new_terminal_as_a_repeat() {
    let mut daemon = daemon_with_timer();
    let offered = offer_follow_up(&mut daemon);
    assert!(!offered.text.contains(REPEAT));
    // The reply comes only once the host is gone.
    daemon.call("OpenSession", json!({"conversation": "c"}));
    offered.exit(&mut daemon);
    assert_has(&offer_follow_up(&mut daemon).text, REPEAT);
}

#[test]
fn a_follow_up_that_a_terminal_may_have_taken_comes_after_a_reboot_as_a_repeat() {
    let mut daemon = daemon_with_timer();
    daemon.ask("OpenSession", json!({"conversation": "c"}));
    assert!(!offer_follow_up(&mut daemon).text.contains(REPEAT));
    let wall = daemon.now.wall;
    let mut daemon = VirtualDaemon::start(daemon.into_store(), wall);
    assert_has(&offer_follow_up(&mut daemon).text, REPEAT);
}

#[test]
fn each_of_many_cards_is_resumed_after_a_start() {
    let wall: jiff::Timestamp = "2027-01-15T08:00:00Z".parse().unwrap();
    let mut daemon = VirtualDaemon::in_memory(wall);
    let agent = json!({"name": "claude", "kind": "claude", "program": "claude"});
    let cards = (1..=150).map(|card| card.to_string());
    for card in cards.clone() {
        daemon.ask(
            "Run",
            json!({"agent": agent, "place": {"directory": "/app"}}),
        );
        let wait = json!({"kind": "event", "options": {"name": "news"}});
        daemon.ask("ArmWait", json!({"card": card, "wait": wait}));
    }
    daemon.ask("Emit", json!({"project": "APP", "name": "news"}));

    // With the clock set back, a card that is not resumed would collect events for a day.
    let mut daemon = VirtualDaemon::start(daemon.into_store(), wall - DAY);
    (0..2).for_each(|_| daemon.run_to_deadline());
    for card in cards.rev() {
        let held = &daemon.ask("Why", json!({"card": card}))["held"];
        assert_eq!(held["until"], "2027-01-14T08:00:10Z", "card {card}");
    }
}
