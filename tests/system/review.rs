//! `diff`, `merge` and `clean` among several users.

use serde_json::{Value, json};

use crate::support::shell::assert_has;
use crate::support::test_bed::TestBed;

#[test]
#[ignore = "needs the test bed; run tests/real-system.sh"]
fn git_runs_only_for_a_cards_owner() {
    let bed = TestBed::with_service("");
    let (alice, bob) = (bed.person("alice"), bed.person("bob"));
    alice.run(
        "git config --global user.name alice; git config --global user.email alice@example.org
         git init -q && git commit -q --allow-empty -m First",
    );
    alice.wait(alice.start_with("seq 3 >new", "--worktree"), "done");
    alice.run("chmod -R a+rX ~; stib projects add-member bob; stib cards share 1 bob");
    alice.stib("merge 1 --commit");

    for other in [&bob, &bed.root] {
        let other = other.with_prelude("cd /home/alice/app");
        for verb in ["diff 1", "merge 1"] {
            assert_has(&other.refused(verb, "FORBIDDEN"), "belongs to alice");
        }
        assert_eq!(other.stib("clean")["removed"], json!([]));
        assert_eq!(other.stib("inbox")["finished"], json!([]));
    }
    let seen = &bob.stib("top")["cards"][0];
    assert_eq!(
        (&seen["card"]["id"], &seen["lines"]),
        (&json!(1), &Value::Null)
    );
    assert_eq!(alice.stib("top")["cards"][0]["lines"]["isMerged"], true);
    assert_eq!(alice.stib("clean")["removed"][0]["id"], 1);
}
