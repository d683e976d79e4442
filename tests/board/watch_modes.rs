//! When each mode of a card watch fires, for each thing that can happen to its target.

use serde_json::Value;

use crate::support::shell::{assert_has, data_lines, notices, quote};
use crate::support::standalone::Standalone;

const MODES: [&str; 3] = ["stopped", "settled", "done"];
/// A grace period longer than any test, so a watch that fires with this setting has skipped it.
const LONG_GRACE: &str = "watches.handoff_grace = '1h'";

/// A running target, and a watcher for each mode.
struct WatchedTarget {
    stib: Standalone,
    target: i64,
    watchers: [i64; 3],
}

impl WatchedTarget {
    /// The target runs `code` once the test calls [`Self::go`].
    fn new(settings: &str, code: &str) -> Self {
        let stib = Standalone::with(settings);
        let target = stib.start_with(&format!("await go; {code}"), "--title Target");
        Self::with_watchers(stib, target)
    }

    fn with_watchers(stib: Standalone, target: i64) -> Self {
        let watchers = MODES.map(|mode| {
            let watcher = stib.idle_card();
            stib.watch(watcher, target, mode);
            watcher
        });
        Self {
            stib,
            target,
            watchers,
        }
    }

    fn go(&self) -> Value {
        self.stib.run("touch ~/go");
        self.stib
            .until_card(self.target, |card| card["state"] != "running")
    }

    /// Which watches are armed, and not about to fire.
    fn armed(&self) -> [bool; 3] {
        self.watchers.map(|watcher| {
            let waits = self.stib.stib(&format!("monitor list --card {watcher}"));
            let watch = waits["watches"].get(0);
            watch.is_some_and(|watch| watch["firesAt"].is_null())
        })
    }

    /// The only event that the watcher for `MODES[mode]` got, without the target's name.
    #[track_caller]
    fn event(&self, mode: usize) -> String {
        let watcher = self.watchers[mode];
        assert_eq!(self.stib.wait(watcher, "done")["reason"], "done");
        let follow_ups = self.stib.follow_ups(watcher).join("\n");
        let [event] = notices(&follow_ups)[..] else {
            panic!("{follow_ups}");
        };
        let name = format!("card #stib:{} \"Target\" ", self.target);
        event.strip_prefix(&name).unwrap().into()
    }

    #[track_caller]
    fn assert_all_events_have(&self, words: &str) {
        (0..3).for_each(|mode| assert_has(&self.event(mode), words));
    }
}

#[test]
fn each_mode_fires_when_the_target_has_come_that_far() {
    let watched = WatchedTarget::new("", "task built; echo pushed");
    let monitor = watched.stib.monitor(watched.target, "true", "");
    watched.go();
    assert_eq!(
        watched.event(0),
        "stopped: success — 1 background task still running, 1 wait armed, the card will resume"
    );
    let follow_up = &watched.stib.follow_ups(watched.watchers[0])[0];
    assert_eq!(data_lines(follow_up), ["pushed"]);
    assert_eq!(watched.armed(), [false, true, true]);

    watched.stib.run("touch ~/built");
    assert_eq!(
        watched.event(1),
        "settled: success — 1 wait armed, the card will resume on an event"
    );
    assert_eq!(watched.armed(), [false, false, true]);

    watched
        .stib
        .stib(&format!("monitor remove {}", monitor["id"]));
    assert_eq!(
        watched.event(2),
        "is done: success — nothing more is to come"
    );
}

#[test]
fn an_error_is_a_stop_too() {
    let watched = WatchedTarget::new("", "echo broken >&2; exit 3");
    watched.go();
    watched.assert_all_events_have(": error (");
    watched.assert_all_events_have("broken");
}

#[test]
fn a_target_that_needs_a_person_fires_every_mode_at_once() {
    for state in ["waiting_input", "waiting_plan"] {
        let report = format!("task built; report '{{\"state\": \"{state}\"}}'");
        let watched = WatchedTarget::new(LONG_GRACE, &report);
        watched.go();
        watched.assert_all_events_have(&format!("needs a person: {state} — "));
    }
}

#[test]
fn a_target_that_leaves_the_board_fires_every_mode_at_once() {
    for (verb, word) in [
        ("archive", "archived"),
        ("trash", "trashed"),
        ("delete", "deleted"),
    ] {
        let watched = WatchedTarget::new(LONG_GRACE, "");
        watched
            .stib
            .stib(&format!("cards {verb} {}", watched.target));
        watched.assert_all_events_have(&format!("was {word} — nothing more is to come"));
    }
}

#[test]
fn a_parked_target_fires_every_mode_at_once() {
    let watched = WatchedTarget::new(LONG_GRACE, "");
    watched.stib.stib(&format!("stop {}", watched.target));
    watched.assert_all_events_have("is parked: idle — it goes on only when a person acts");
}

#[test]
fn a_target_that_is_out_of_wakes_fires_every_mode_at_once() {
    let watched = WatchedTarget::new(&format!("{LONG_GRACE}\ndelivery.wakes_per_hour = 1"), "");
    watched.stib.monitor(watched.target, "seq 150", "--once");
    watched.go();
    watched.assert_all_events_have("is out of wakes: success — 50 events queued");
}

#[test]
fn a_passive_column_fires_a_plain_watch_at_once_and_the_others_after_the_background_work() {
    for is_moved in [true, false] {
        let watched = WatchedTarget::new(LONG_GRACE, "task built; touch ~/started; await never");
        let (stib, target) = (&watched.stib, watched.target);
        stib.stib("columns add Side");
        stib.stib(&format!("cards move {target} Side"));
        stib.run("touch ~/go");
        stib.until("test -e ~/started");
        let column = if is_moved {
            stib.stib(&format!("cards move {target} done"));
            "Done"
        } else {
            stib.stib("columns set side --passive");
            "Side"
        };
        let words = format!("is now in the passive column {column}: running");
        assert_has(&watched.event(0), &words);
        assert_eq!(watched.armed(), [false, true, true]);
        stib.run("touch ~/built");
        watched.assert_all_events_have(&words);
    }
}

#[test]
fn a_deferred_target_keeps_every_mode_armed() {
    let stib = Standalone::new();
    let target = stib.start_with("echo late", "--title Target --at 2h");
    let watched = WatchedTarget::with_watchers(stib, target);
    assert_eq!(watched.stib.card(target)["state"], "deferred");
    assert_eq!(watched.armed(), [true; 3]);
    watched.stib.stib(&format!("cards set {target} --at 0s"));
    watched.assert_all_events_have(": success");
}

#[test]
fn a_used_up_quota_keeps_every_mode_armed() {
    let watched = WatchedTarget::new("", "report '{\"state\": \"waiting_quota\"}'");
    assert_eq!(watched.go()["state"], "waiting_quota");
    assert_eq!(watched.armed(), [true; 3]);
    watched.stib.stib(&format!("send {} true", watched.target));
    watched.assert_all_events_have(": success");
}

#[test]
fn a_fresh_session_keeps_every_mode_armed() {
    let watched = WatchedTarget::new("", "report '{\"state\": \"waiting_fresh_session\"}'");
    let (stib, target) = (&watched.stib, watched.target);
    stib.write(
        &format!("~/on-resume.{target}"),
        "touch ~/fresh; await more",
    );
    stib.run("touch ~/go");
    stib.until("test -e ~/fresh");
    assert_eq!(watched.armed(), [true; 3]);
    stib.run("touch ~/more");
    watched.assert_all_events_have(": success");
}

#[test]
fn a_hand_off_to_the_next_column_keeps_every_mode_armed() {
    let watched = WatchedTarget::new("", "echo written");
    let (stib, prompt) = (
        &watched.stib,
        "touch ~/reviewing; await more; echo reviewed",
    );
    stib.stib(&format!("columns add Review --prompt {}", quote(prompt)));
    stib.stib("columns set Doing --hand-off");
    stib.run("touch ~/go");
    stib.until("test -e ~/reviewing");
    assert_eq!(watched.armed(), [true; 3]);
    stib.run("touch ~/more");
    watched.assert_all_events_have(": success");
    let follow_up = &stib.follow_ups(watched.watchers[0])[0];
    assert_eq!(data_lines(follow_up), ["reviewed"]);
}

#[test]
fn a_persons_message_within_the_grace_keeps_the_watches_from_firing() {
    let watched = WatchedTarget::new(LONG_GRACE, "");
    watched.go();
    assert_eq!(watched.armed(), [false; 3]);
    let message = format!("send {} 'await never'", watched.target);
    watched.stib.stib(&message);
    assert_eq!(watched.armed(), [true; 3]);
}

#[test]
fn a_follow_up_is_no_hand_off() {
    let watched = WatchedTarget::new("", "");
    let (stib, target) = (&watched.stib, watched.target);
    stib.write(&format!("~/on-follow-up.{target}"), "await more");
    stib.monitor(target, "echo news", "--once");
    stib.run("touch ~/go");
    assert_has(&watched.event(0), "stopped: success — 1 event queued");
    assert_has(&watched.event(1), "settled: success — 1 event queued");
    assert_eq!(watched.armed(), [false, false, true]);
    stib.run("touch ~/more");
    assert_eq!(
        watched.event(2),
        "is done: success — nothing more is to come"
    );
}
