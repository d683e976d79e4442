//! Which pull request a caller means.

use serde_json::{Value, json};

use super::virtual_time::{client, find};
use crate::actions::virtual_time::{VirtualClient, check_out, git, head};
use crate::support::mocks::github::GhVersion;

const BASE: &str = "https://github.com/acme/widgets.git";
const FORK: &str = "git@github.com:zoe/widgets.git";
const FOUND: &str = "acme/widgets#7";

/// The pull request, or else the error's code.
fn found(client: &mut VirtualClient, input: Value) -> String {
    find(client, &input).map_or_else(|problem| problem.code, |pull| pull.to_string())
}

#[test]
#[ignore = "needs real gh and GitHub's schema; run tests/real-system.sh"]
fn a_pull_request_is_named_as_people_write_it() {
    let mut client = client(
        &json!({"pull": {"branch": "123-@fix"}}),
        Some(GhVersion::New),
    );
    assert_eq!(found(&mut client, json!({})), "PR_NOT_FOUND");
    assert_eq!(
        found(&mut client, json!({"pull_request": "7"})),
        "PR_NOT_FOUND"
    );
    check_out(client.backend.folder(), "main", &[("origin", BASE)]);
    for (typed, outcome) in [
        ("#7", FOUND),
        ("123-@fix", FOUND),
        ("ACME:123-@fix", FOUND),
        ("Acme/Widgets#7", FOUND),
        (
            "HTTPS://www.github.com/Acme/widgets/pull/7/files?w=1#diff-1",
            FOUND,
        ),
        ("github.com/acme/widgets/pull/7#issuecomment-1", FOUND),
        (
            "https://git.corp.example/acme/widgets/pull/7",
            "git.corp.example/acme/widgets#7",
        ),
        (
            "https://unknown.example/acme/widgets/pull/7",
            "GH_HOST_UNKNOWN",
        ),
        ("https://github.com/acme/other/pull/7", "PR_NOT_FOUND"),
        ("8", "PR_NOT_FOUND"),
        ("zoe:123-@fix", "PR_NOT_FOUND"),
        ("@/etc/hostname", "PR_NOT_FOUND"),
        ("https://github.com/acme/widgets/issues/7", "WAIT_INVALID"),
        ("99999999999", "WAIT_INVALID"),
        ("0", "WAIT_INVALID"),
        ("two words", "WAIT_INVALID"),
    ] {
        assert_eq!(
            found(&mut client, json!({"pull_request": typed})),
            outcome,
            "{typed}"
        );
    }
    let other_repo = json!({"pull_request": "acme/widgets#7", "repo": "acme/other"});
    assert_eq!(found(&mut client, other_repo), "WAIT_INVALID");
    let message = find(&mut client, &json!({})).unwrap_err().message;
    assert!(
        message.contains("\"main\" in acme/widgets") && message.contains("gh pr create"),
        "{message}"
    );
    assert!(
        client
            .backend
            .github
            .requests()
            .iter()
            .all(|request| request["host"] != "unknown.example")
    );
}

#[test]
#[ignore = "needs GitHub's schema; run tests/real-system.sh"]
fn the_checkouts_branch_finds_its_own_pull_request_and_no_other() {
    let mut client = client(&json!({"pull": {"head_repo": "zoe/widgets"}}), None);
    let folder = client.backend.folder().to_owned();
    check_out(&folder, "feature", &[("origin", FORK)]);
    assert_eq!(
        found(&mut client, json!({})),
        FOUND,
        "through the fork's parent"
    );
    git(&folder, &["remote", "add", "upstream", BASE]);
    assert_eq!(found(&mut client, json!({"pull_request": "7"})), FOUND);

    git(&folder, &["checkout", "-q", "-b", "local"]);
    git(
        &folder,
        &["config", "branch.local.merge", "refs/pull/7/head"],
    );
    assert_eq!(found(&mut client, json!({})), FOUND);
    git(
        &folder,
        &["config", "branch.local.merge", "refs/heads/feature"],
    );
    assert_eq!(
        found(&mut client, json!({})),
        "PR_NOT_FOUND",
        "made from that branch"
    );
    let merged = json!({"pull": {"state": "MERGED"}, "pushes": [{"sha": head()}]});
    client.backend.github.replace_scenario(&merged);
    assert_eq!(
        found(&mut client, json!({})),
        FOUND,
        "pushed under another name"
    );

    git(&folder, &["checkout", "-q", "feature"]);
    assert_eq!(found(&mut client, json!({})), FOUND);
    git(&folder, &["commit", "-q", "--allow-empty", "-m", "More"]);
    assert_eq!(
        found(&mut client, json!({})),
        "PR_NOT_FOUND",
        "new work after the merge"
    );
}
