//! What each mode of a watch does with each thing that can befall its target.

use serde_json::Value;

use crate::support::shell::{assert_has, data_lines, notices, quote};
use crate::support::standalone::Standalone;

const MODES: [&str; 3] = ["stopped", "settled", "done"];
/// No test waits this out, so what fires under it has fired at once.
const LONG_GRACE: &str = "watches.handoff_grace = '1h'";

/// A running target, and a watcher for each mode.
struct Scene {
    stib: Standalone,
    target: i64,
    watchers: [i64; 3],
}

impl Scene {
    /// The target runs `code` once the test calls [`Self::go`].
    fn new(settings: &str, code: &str) -> Self {
        let stib = Standalone::with(settings);
        let target = stib.start_with(&format!("await go; {code}"), "--title Target");
        Self::around(stib, target)
    }

    fn around(stib: Standalone, target: i64) -> Self {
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

    /// The one event of a mode's watcher, after the target's name.
    #[track_caller]
    fn news(&self, mode: usize) -> String {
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
    fn assert_all_hear(&self, words: &str) {
        (0..3).for_each(|mode| assert_has(&self.news(mode), words));
    }
}

#[test]
fn each_mode_fires_when_the_target_has_come_that_far() {
    let scene = Scene::new("", "task built; echo pushed");
    let monitor = scene.stib.monitor(scene.target, "true", "");
    scene.go();
    assert_eq!(
        scene.news(0),
        "stopped: success — 1 background task still running, 1 wait armed, the card will resume"
    );
    let follow_up = &scene.stib.follow_ups(scene.watchers[0])[0];
    assert_eq!(data_lines(follow_up), ["pushed"]);
    assert_eq!(scene.armed(), [false, true, true]);

    scene.stib.run("touch ~/built");
    assert_eq!(
        scene.news(1),
        "settled: success — 1 wait armed, the card will resume on an event"
    );
    assert_eq!(scene.armed(), [false, false, true]);

    scene
        .stib
        .stib(&format!("monitor remove {}", monitor["id"]));
    assert_eq!(scene.news(2), "is done: success — nothing more is to come");
}

#[test]
fn an_error_is_a_stop_too() {
    let scene = Scene::new("", "echo broken >&2; exit 3");
    scene.go();
    scene.assert_all_hear(": error (");
    scene.assert_all_hear("broken");
}

#[test]
fn a_target_that_needs_a_person_fires_every_mode_at_once() {
    for state in ["waiting_input", "waiting_plan"] {
        let report = format!("task built; report '{{\"state\": \"{state}\"}}'");
        let scene = Scene::new(LONG_GRACE, &report);
        scene.go();
        scene.assert_all_hear(&format!("needs a person: {state} — "));
    }
}

#[test]
fn a_target_that_leaves_the_board_fires_every_mode_at_once() {
    for (verb, word) in [
        ("archive", "archived"),
        ("trash", "trashed"),
        ("delete", "deleted"),
    ] {
        let scene = Scene::new(LONG_GRACE, "");
        scene.stib.stib(&format!("cards {verb} {}", scene.target));
        scene.assert_all_hear(&format!("was {word} — nothing more is to come"));
    }
}

#[test]
fn a_parked_target_fires_every_mode_at_once() {
    let scene = Scene::new(LONG_GRACE, "");
    scene.stib.stib(&format!("stop {}", scene.target));
    scene.assert_all_hear("is parked: idle — it goes on only when a person acts");
}

#[test]
fn a_target_that_is_out_of_wakes_fires_every_mode_at_once() {
    let scene = Scene::new(&format!("{LONG_GRACE}\ndelivery.wakes_per_hour = 1"), "");
    scene.stib.monitor(scene.target, "seq 150", "--once");
    scene.go();
    scene.assert_all_hear("is out of wakes: success — 50 events queued");
}

#[test]
fn a_passive_column_fires_a_plain_watch_at_once_and_the_others_after_the_background_work() {
    for is_moved in [true, false] {
        let scene = Scene::new(LONG_GRACE, "task built; touch ~/started; await never");
        let (stib, target) = (&scene.stib, scene.target);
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
        assert_has(&scene.news(0), &words);
        assert_eq!(scene.armed(), [false, true, true]);
        stib.run("touch ~/built");
        scene.assert_all_hear(&words);
    }
}

#[test]
fn a_deferred_target_keeps_every_mode_armed() {
    let stib = Standalone::new();
    let target = stib.start_with("echo late", "--title Target --at 2h");
    let scene = Scene::around(stib, target);
    assert_eq!(scene.stib.card(target)["state"], "deferred");
    assert_eq!(scene.armed(), [true; 3]);
    scene.stib.stib(&format!("cards set {target} --at 0s"));
    scene.assert_all_hear(": success");
}

#[test]
fn a_spent_quota_keeps_every_mode_armed() {
    let scene = Scene::new("", "report '{\"state\": \"waiting_quota\"}'");
    assert_eq!(scene.go()["state"], "waiting_quota");
    assert_eq!(scene.armed(), [true; 3]);
    scene.stib.stib(&format!("send {} true", scene.target));
    scene.assert_all_hear(": success");
}

#[test]
fn a_fresh_session_keeps_every_mode_armed() {
    let scene = Scene::new("", "report '{\"state\": \"waiting_fresh_session\"}'");
    let (stib, target) = (&scene.stib, scene.target);
    stib.write(
        &format!("~/on-resume.{target}"),
        "touch ~/fresh; await more",
    );
    stib.run("touch ~/go");
    stib.until("test -e ~/fresh");
    assert_eq!(scene.armed(), [true; 3]);
    stib.run("touch ~/more");
    scene.assert_all_hear(": success");
}

#[test]
fn a_hand_off_to_the_next_column_keeps_every_mode_armed() {
    let scene = Scene::new("", "echo written");
    let (stib, prompt) = (&scene.stib, "touch ~/reviewing; await more; echo reviewed");
    stib.stib(&format!("columns add Review --prompt {}", quote(prompt)));
    stib.stib("columns set Doing --hand-off");
    stib.run("touch ~/go");
    stib.until("test -e ~/reviewing");
    assert_eq!(scene.armed(), [true; 3]);
    stib.run("touch ~/more");
    scene.assert_all_hear(": success");
    let follow_up = &stib.follow_ups(scene.watchers[0])[0];
    assert_eq!(data_lines(follow_up), ["reviewed"]);
}

#[test]
fn a_persons_message_within_the_grace_takes_the_news_back() {
    let scene = Scene::new(LONG_GRACE, "");
    scene.go();
    assert_eq!(scene.armed(), [false; 3]);
    let message = format!("send {} 'await never'", scene.target);
    scene.stib.stib(&message);
    assert_eq!(scene.armed(), [true; 3]);
}

#[test]
fn a_follow_up_is_no_hand_off() {
    let scene = Scene::new("", "");
    let (stib, target) = (&scene.stib, scene.target);
    stib.write(&format!("~/on-follow-up.{target}"), "await more");
    stib.monitor(target, "echo news", "--once");
    stib.run("touch ~/go");
    assert_has(&scene.news(0), "stopped: success — 1 event queued");
    assert_has(&scene.news(1), "settled: success — 1 event queued");
    assert_eq!(scene.armed(), [false, false, true]);
    stib.run("touch ~/more");
    assert_eq!(scene.news(2), "is done: success — nothing more is to come");
}
