//! Where a card goes on when its worktree is deleted, or its repository moves.

use crate::support::mocks::webhook::Webhook;
use crate::support::shell::{assert_has, data_lines};
use crate::support::standalone::Standalone;

fn repository() -> Standalone {
    let stib = Standalone::new();
    stib.run("git init -q && git -c user.name=test -c user.email=test@example.org commit -q --allow-empty -m first");
    stib
}

#[test]
fn a_card_whose_worktree_was_deleted_stops_until_it_is_back() {
    let stib = repository();
    stib.run("git worktree add -q ~/linked; mkdir ~/linked/sub");
    let own = stib.start_with("true", "--worktree");
    let linked = stib.with_prelude("cd ~/linked/sub").start("true");
    let say = |card: i64| {
        stib.stib(&format!("send {card} 'touch edited; pwd'"));
        stib.wait(card, "done")
    };
    stib.wait(linked, "done");
    stib.run("rmdir ~/linked/sub");
    assert_eq!(
        say(linked)["lastReply"],
        stib.home.join("linked").to_str().unwrap()
    );

    let worktree = stib.wait(own, "done")["worktree"]["path"].clone();
    stib.run(&format!("rm -r {worktree} ~/linked"));
    assert_has(say(linked)["error"].as_str().unwrap(), "linked was deleted");
    let stopped = say(own);
    stib.run("! test -e edited");
    let advice = stopped["error"]
        .as_str()
        .unwrap()
        .split('`')
        .nth(1)
        .unwrap();
    stib.run(advice);
    assert_eq!(say(own)["lastReply"], worktree);
}

#[test]
fn a_waiting_card_whose_worktree_was_deleted_is_parked_and_runs_nothing_elsewhere() {
    let stib = repository();
    let card = stib.start_with("true", "--worktree");
    let worktree = stib.wait(card, "done")["worktree"]["path"].clone();
    let inside = stib.with_prelude(&format!("cd {worktree}"));
    inside.monitor(card, "pwd >>~/places", "--interval 1s");
    stib.run(&format!("rm -r {worktree}"));
    let parked = stib.wait(card, "done");
    assert_eq!(parked["reason"], "parked");
    assert_has(parked["error"].as_str().unwrap(), "was deleted");
    assert_eq!(stib.run("sort -u ~/places"), worktree);
}

#[test]
fn a_monitor_of_another_worktree_goes_on_in_the_repository_and_its_owner_is_told_once() {
    let stib = repository();
    let (webhook, card) = (Webhook::of(&stib), stib.idle_card());
    stib.run("git worktree add -q ~/other");
    stib.stib(&format!("cards attach-worktree {card} ~/other"));
    let inside = stib.with_prelude("cd ~/other");
    let id = &inside.monitor(card, "pwd >~/place", "--interval 1s")["id"];
    stib.run("rm -r ~/other");
    (0..2).for_each(|_| stib.await_fresh_run(id));
    stib.until("grep -x ~/app ~/place");
    assert_eq!(webhook.notified(&stib), [(card, "wait_failing".into())]);
}

#[test]
fn after_a_new_path_a_card_stays_in_its_folder_and_follows_once_that_is_gone() {
    let stib = repository();
    stib.run("mkdir sub; cp -r ~/app ~/moved");
    let inside = stib.with_prelude("cd sub");
    let card = inside.start("true");
    stib.write("~/on-follow-up.1", "pwd");
    let id = &inside.monitor(card, "pwd", "--interval 1s --on-change")["id"];
    stib.stib("projects set APP --path ~/moved");
    stib.await_fresh_run(id);
    let armed = "stib monitor add --cmd true --interval 1h --allow-unsandboxed";
    assert_has(&stib.as_agent(card, armed), "first run: success");
    stib.until_quiet(card);
    assert!(stib.follow_ups(card).is_empty());

    stib.run("cd; mv app gone");
    let moved = stib.home.join("moved/sub");
    let moved = moved.to_str().unwrap();
    stib.until(&format!("grep -aqx '| {moved}' ~/inbox.1"));
    assert_eq!(
        data_lines(&stib.follow_ups(card).concat()).last(),
        Some(&moved)
    );
    assert_eq!(stib.until_quiet(card)["lastReply"], moved);
}
