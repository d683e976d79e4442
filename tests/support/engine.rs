//! The daemon's engine with no process around it, on a clock that the test moves.

use jiff::Timestamp;
use serde_json::{Value, json};
use stib::api::replies::Mode;
use stib::daemon::engine::{CallId, Engine, Input, MachineInfo, Output, Peer};
use stib::model::ids::{CardId, Uid};
use stib::model::limits::Limits;
use stib::model::time::{Moment, Now};
use stib::store::Store;

pub struct VirtualDaemon {
    engine: Engine,
    pub now: Now,
    /// Every output so far, but for the replies.
    pub outputs: Vec<Output>,
}

impl VirtualDaemon {
    /// Starts a system service, as after a reboot.
    pub fn start(store: Store, wall: Timestamp) -> Self {
        let machine = MachineInfo {
            mode: Mode::System,
            user: Uid(900),
            boot: uuid::Uuid::new_v4().to_string(),
            socket: "/run/stib/stibd.sock".into(),
            random: 1,
            name_of: |uid| if uid.0 == 1000 { "alice" } else { "bob" }.into(),
            uid_of: |_| None,
            can_run_as: Box::new(|_| Ok(())),
            time_zones: stib::sys::wall_clock::time_zone,
            plan_source: stib::sources::plan,
        };
        let now = Now {
            steady: Moment(wall.as_millisecond()),
            wall,
        };
        let engine = Engine::new(store, Limits::default(), machine, now).unwrap();
        let mut daemon = Self {
            engine,
            now,
            outputs: Vec::new(),
        };
        daemon.take(Input::Tick);
        daemon
    }

    pub fn in_memory(wall: Timestamp) -> Self {
        let database = rusqlite::Connection::open_in_memory().unwrap();
        Self::start(Store::on_connection(database).unwrap(), wall)
    }

    /// Returns the reply, if the input is a call.
    pub fn take(&mut self, input: Input) -> Option<Value> {
        let mut replied = None;
        for output in self.engine.process(vec![input], self.now) {
            match output {
                Output::Reply(_, reply) => replied = Some(reply.unwrap()),
                other => self.outputs.push(other),
            }
        }
        replied
    }

    /// Makes a call as root, and returns its reply.
    pub fn ask(&mut self, method: &str, parameters: Value) -> Value {
        self.call(method, parameters).unwrap()
    }

    /// As [`Self::ask`], for a call whose reply may come later.
    pub fn call(&mut self, method: &str, parameters: Value) -> Option<Value> {
        let peer = Peer {
            uid: Uid::ROOT,
            ancestry: Some(Vec::new()),
            claim: Default::default(),
        };
        let call = serde_json::from_value(json!({"method": method, "parameters": parameters}));
        self.take(Input::Call(CallId(1), peer, call.unwrap()))
    }

    /// Lets the time pass at one stroke, as in a suspend.
    pub fn pass_seconds(&mut self, seconds: i64) {
        self.move_to(Moment(self.now.steady.0 + seconds * 1000));
    }

    pub fn run_to_deadline(&mut self) {
        self.move_to(self.engine.deadline().unwrap());
    }

    fn move_to(&mut self, steady: Moment) {
        self.now = Now {
            steady,
            wall: self.now.wall_at(steady),
        };
        self.take(Input::Tick);
    }

    /// Sets the wall clock forward or back.
    pub fn step_clock(&mut self, seconds: i64) {
        self.now.wall = self.now.wall_at(Moment(self.now.steady.0 + seconds * 1000));
        self.take(Input::Tick);
    }

    pub fn into_store(self) -> Store {
        self.engine.into_store()
    }

    /// The texts of a card's undelivered events.
    pub fn into_events(self, card: i64) -> Vec<String> {
        let events = self.into_store().oldest_events(CardId(card)).unwrap();
        events.into_iter().map(|event| event.text).collect()
    }
}
