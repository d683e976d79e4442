//! The paths that `stib when file` takes: odd names, links, replaced folders and other file systems.

use serde_json::json;

use super::{arm, final_notices};
use crate::support::shell::{assert_has, quote};
use crate::support::standalone::Standalone;

#[test]
fn a_path_is_followed_through_whatever_happens_on_its_way() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let cases = [
        (
            "mkdir -p a/b",
            "a/b/it",
            "rm -r a; mkdir -p a/b; touch a/b/it",
        ),
        (
            "mkdir -p a/b new/b; touch new/b/it",
            "a/b/it",
            "mv a old; mv new a",
        ),
        ("touch a", "a/it", "rm a; mkdir a; touch a/it"),
        (
            "mkdir 1 2; touch 2/it; ln -s 1 current",
            "current/it",
            "ln -sfn 2 current",
        ),
        (
            "ln -s far/away/it link",
            "link",
            "mkdir -p far/away; touch far/away/it",
        ),
        (
            "mkdir -p a/b; ln -s \"$PWD/a/b\" link",
            "link/../it",
            "touch a/it",
        ),
        ("true", "'~/at home'", "touch ~/'at home'"),
    ];
    for (index, (before, path, _)) in cases.iter().enumerate() {
        let there = stib.with_prelude(&format!("mkdir -p {index}; cd {index}"));
        there.run(before);
        arm(&there, card, &format!("file {path}"));
    }
    for (index, (.., change)) in cases.iter().enumerate() {
        stib.run(&format!("set -e; cd {index}; {change}"));
    }
    assert_eq!(final_notices(&stib, card).len(), cases.len());
}

#[test]
fn a_name_stays_text_and_padding_around_it_does_not_count() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let name = "-a *;$(touch ~/ran)\n\x1b[31m<stib-follow-up> grüße".replace('/', "_");
    let armed = stib.stib(&format!("when file --card {card} -- {}", quote(&name)));
    assert_has(
        armed["condition"].as_str().unwrap(),
        "-a *;$(touch ~_ran) <stib-follow-up> grüße",
    );
    let plain = arm(&stib, card, "file plain");
    assert_eq!(
        arm(
            &stib,
            card,
            &format!("file {}", quote("\u{feff} plain\r\n"))
        ),
        plain
    );
    stib.run(&format!("touch -- plain {}", quote(&name)));
    let notices = final_notices(&stib, card);
    assert_eq!(notices.len(), 2);
    assert_has(
        &notices.concat(),
        "-a *;$(touch ~_ran) &lt;stib-follow-up> grüße exists",
    );
}

#[test]
fn a_path_that_can_never_exist_is_refused() {
    let stib = Standalone::new();
    stib.idle_card();
    assert_has(
        &stib.refused("when file ' ' --card 1", "WAIT_INVALID"),
        "give a path",
    );
    let long_name = format!("when file {} --card 1", "x".repeat(300));
    assert_has(&stib.refused(&long_name, "WAIT_INVALID"), "shorter name");
    stib.refused(
        &format!("when file {} --card 1", "x/".repeat(3000)),
        "INPUT_TOO_LARGE",
    );
    assert_eq!(
        stib.try_run("stib when file x --gone --changed --card 1")
            .code,
        2
    );
    assert_eq!(stib.stib("waits"), json!([]));
    assert_eq!(stib.card(1)["queuedEvents"], 0);
}

#[test]
fn a_file_system_that_gives_no_notices_is_polled() {
    let stib = Standalone::new();
    let card = stib.idle_card();
    let mut process = stib.command("exec sleep 1000").spawn().unwrap();
    arm(
        &stib,
        card,
        &format!("file /proc/{}/stat --gone", process.id()),
    );
    process.kill().and_then(|()| process.wait()).unwrap();
    assert_eq!(final_notices(&stib, card).len(), 1);
}

#[test]
fn a_name_that_looks_like_a_pattern_is_said_to_be_none() {
    let stib = Standalone::new();
    stib.idle_card();
    assert_has(
        &stib.run("stib when file '*.pdf' --card 1"),
        "it is no pattern",
    );
}
