//! Orders of events that the simulation meets too seldom to guard against them.

use serde_json::{Value, json};
use stib::api::workers::{Down, Role, Up};
use stib::daemon::engine::{Input, Output};
use stib::model::agent::HostOrder;
use stib::model::card::progress::host::WorkerExit;
use stib::model::ids::{ProcessId, WorkerId};
use stib::model::limits::Limits;

use crate::support::engine::VirtualDaemon;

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
    /// Connects the host that was launched last.
    fn connect(daemon: &mut VirtualDaemon) -> Self {
        let worker = daemon
            .outputs
            .drain(..)
            .rev()
            .find_map(|output| match output {
                Output::Launch(label) if label.role == Role::Host => Some(label.worker),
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
