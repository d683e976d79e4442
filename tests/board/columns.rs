//! Projects, their columns, and how a card moves between them.

use serde_json::{Value, json};

use crate::support::shell::assert_has;
use crate::support::standalone::Standalone;

fn names(columns: &Value) -> Vec<&str> {
    let columns = columns.as_array().unwrap().iter();
    columns
        .map(|column| column["name"].as_str().unwrap())
        .collect()
}

#[test]
fn a_created_card_starts_when_it_enters_an_active_column_with_both_prompts() {
    let stib = Standalone::new();
    let created = stib.stib("cards create 'echo draft' --agent command -- sh");
    assert_eq!([&created["column"], &created["state"]], ["Backlog", "idle"]);
    stib.stib("columns set Doing --prompt 'echo column'");
    stib.stib("cards move app-1 ' DOING '");
    assert_eq!(stib.wait(1, "done")["lastReply"], "draft\ncolumn");
}

#[test]
fn a_card_is_handed_on_after_a_success_and_stays_after_an_error() {
    let stib = Standalone::new();
    stib.stib("projects create");
    stib.stib("columns add Review --prompt 'echo reviewed'");
    stib.stib("columns set Doing --hand-off");
    let passed = stib.wait(stib.start("true"), "done");
    assert_eq!(
        [&passed["column"], &passed["lastReply"]],
        ["Review", "reviewed"]
    );
    assert_eq!(stib.wait(stib.start("false"), "done")["column"], "Doing");
}

#[test]
fn columns_are_added_renamed_ordered_and_removed() {
    let stib = Standalone::new();
    stib.idle_card();
    stib.stib("columns add Review");
    stib.stib("columns add Icebox --passive");
    let columns = stib.stib("columns set review --name QA --position 1");
    assert_eq!(
        names(&columns),
        ["QA", "Backlog", "Doing", "Done", "Icebox"]
    );
    stib.refused("columns add qa", "ALREADY_EXISTS");
    stib.refused("columns remove Doing", "COLUMN_NOT_EMPTY");
    stib.refused("columns set QA --position 9", "INVALID_ARGUMENT");
    assert_has(
        &stib.refused("cards move 1 Nowhere", "COLUMN_NOT_FOUND"),
        "QA, Backlog, Doing, Done, Icebox",
    );
    let columns = stib.stib("columns remove icebox");
    assert_eq!(names(&columns), ["QA", "Backlog", "Doing", "Done"]);
    assert_eq!(stib.card(stib.idle_card())["column"], "QA");
}

#[test]
fn a_project_gets_a_key_of_its_own_which_can_change() {
    let stib = Standalone::new();
    stib.idle_card();
    let twin = stib.with_prelude("mkdir -p ~/twin/app; cd ~/twin/app");
    assert_eq!(stib.card(twin.idle_card())["ref"], "APP2-1");
    twin.refused("projects set --key app", "ALREADY_EXISTS");
    twin.refused("projects create", "ALREADY_EXISTS");
    twin.stib("projects set --key web");
    assert_eq!(stib.stib("cards get web-1")["id"], 2);
    assert_eq!(stib.stib("cards list --project WEB")[0]["id"], 2);
}

#[test]
fn a_shelved_card_is_listed_only_on_request_and_takes_no_message() {
    let stib = Standalone::new();
    let card = stib.start("await never");
    assert_eq!(stib.stib("cards archive 1")["live"], false);
    assert_eq!(stib.stib("cards list"), json!([]));
    assert_eq!(stib.stib("cards list --all")[0]["shelf"], "archived");
    assert_has(&stib.refused("send 1 true", "CARD_INACTIVE"), "restore 1");
    stib.stib("cards restore 1");
    assert_eq!(stib.as_agent(card, "echo back"), "back");
    assert_eq!(stib.stib("cards set 1 --title ' A\n b '")["title"], "A b");
}
