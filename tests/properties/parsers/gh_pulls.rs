//! Whatever `gh` prints, a pull request watch gives bounded and harmless messages.

use serde_json::json;
use stib::model::wait::source::EVENT_BYTES;
use stib::sources::github::client::Client;
use stib::sources::github::pulls::blocking::Blocking;
use stib::sources::github::pulls::options::{Input, Options, Pull};
use stib::sources::github::pulls::settings::Settings;
use stib::sources::github::pulls::watch::Poller;

use super::assert_no_control_characters;
use super::gh_actions::repo;
use super::github::{ScriptedGh, in_turn, logs_in};

pub fn check(input: &[u8]) {
    let (folder, settings) = (tempfile::tempdir().unwrap(), Settings::default());
    let mut outputs = in_turn(input);
    let gh = ScriptedGh::new(&mut outputs);
    let mut client = Client::new(gh, settings.actions.request_timeout);
    let pull = Pull {
        repo: repo(),
        number: 7,
    };
    let options = Options::new(&pull, &Input::default());
    let mut blocking = Blocking::new(Poller::new(pull, settings, logs_in(&folder)), options);
    while let Ok((messages, end)) = blocking.next(&mut client) {
        for message in messages {
            assert!(message.text.len() <= EVENT_BYTES);
            message
                .text
                .split('\n')
                .for_each(assert_no_control_characters);
        }
        if end.is_some() {
            return;
        }
        // The memory is stored after each poll, and read back at a restart.
        if let Some(watch) = &mut blocking.watch {
            watch.memory = serde_json::from_value(json!(watch.memory)).unwrap();
        }
    }
}
