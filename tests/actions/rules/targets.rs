//! How a caller's arguments and the checkout resolve to one run or one commit.

use serde_json::{Value, json};
use stib::sources::github::actions::target::Input;

use crate::actions::virtual_time::{
    VirtualClient, check_out, git, on_main, on_run, run_watch, run_watch_with, target,
    virtual_client,
};
use crate::support::mocks::github::{ENTERPRISE_HOST, SHA, ends, run, runs, with};
use crate::support::shell::assert_has;

const ORIGIN: (&str, &str) = ("origin", "git@github.com:acme/widgets.git");
const URL: &str = "https://github.com/acme/widgets/actions/runs/101";

fn one_run() -> VirtualClient {
    virtual_client(json!({"runs": [run(101, "CI", ends(5, "success"))]}))
}

#[track_caller]
fn key(client: &mut VirtualClient, input: Value) -> String {
    target(client, &input).unwrap().key()
}

#[track_caller]
fn refused(client: &mut VirtualClient, input: Value, code: &str, cause: &str) {
    let problem = target(client, &input).unwrap_err();
    assert_eq!(problem.code, code, "{input}: {problem:?}");
    assert_has(&problem.message, cause);
}

#[test]
fn a_run_is_watched_alone() {
    let runs = [
        run(101, "CI", ends(5, "success")),
        run(102, "Other", ends(2, "failure")),
    ];
    let result = run_watch(on_run(), json!({"runs": runs}));
    assert_eq!(
        (result.end(), result.record.details.runs.len()),
        (("success", 6), 1)
    );
}

#[test]
fn a_url_gives_the_repository_and_a_jobs_page_gives_its_run() {
    let mut client = one_run();
    for input in [
        json!({"run": URL}),
        json!({"run": URL, "repo": "ACME/Widgets"}),
        json!({"run": "https://github.com/acme/widgets/runs/1011001"}),
        json!({"run": "https://github.com/acme/widgets/pull/7/checks?check_run_id=1011001"}),
    ] {
        assert_eq!(key(&mut client, input), "github.com/acme/widgets/runs/101");
    }
}

#[test]
fn a_repo_that_conflicts_with_the_url_is_refused() {
    let mut client = one_run();
    for repo in [
        "acme/gadgets".into(),
        format!("{ENTERPRISE_HOST}/acme/widgets"),
    ] {
        refused(
            &mut client,
            json!({"run": URL, "repo": repo}),
            "ACTIONS_REPO_CONFLICT",
            "the run's URL is in acme/widgets",
        );
    }
}

#[test]
fn what_is_malformed_is_refused_before_any_request() {
    let mut client = one_run();
    for (input, cause) in [
        (
            json!({"run": "https://github.com/acme/widgets/actions"}),
            "neither a run's id nor its URL",
        ),
        (json!({"run": "latest"}), "neither a run's id nor its URL"),
        (
            json!({"repo": "widgets", "branch": "main"}),
            "Write OWNER/REPO",
        ),
        (
            json!({"repo": "acme/..", "branch": "main"}),
            "Write OWNER/REPO",
        ),
        (
            json!({"repo": "acme/widgets", "commit": "main"}),
            "not a commit's hash",
        ),
        (
            json!({"repo": "acme/widgets", "branch": "../../issues"}),
            "cannot be a branch's name",
        ),
    ] {
        refused(&mut client, input, "ACTIONS_TARGET_INVALID", cause);
    }
    assert_eq!(client.backend.github.requests().len(), 0);
}

#[test]
fn only_a_host_that_gh_knows_is_asked() {
    let mut client = one_run();
    let on = |host: &str| json!({"run": URL.replace("github.com", host)});
    refused(
        &mut client,
        on("other.example"),
        "GH_HOST_UNKNOWN",
        "gh auth login --hostname other.example",
    );
    assert_eq!(client.backend.github.requests().len(), 0);
    assert_eq!(
        key(&mut client, on(ENTERPRISE_HOST)),
        format!("{ENTERPRISE_HOST}/acme/widgets/runs/101")
    );
}

#[test]
fn a_bare_repo_is_on_the_host_of_its_remote_only_if_that_is_a_github() {
    for (remote_host, host) in [
        ("forge.example", "github.com"),
        (ENTERPRISE_HOST, ENTERPRISE_HOST),
    ] {
        let mut client = one_run();
        let remote = format!("https://{remote_host}/acme/widgets");
        check_out(client.backend.folder(), "main", &[("origin", &remote)]);
        assert_eq!(
            key(&mut client, json!({"repo": "acme/widgets", "run": "101"})),
            format!("{host}/acme/widgets/runs/101")
        );
    }
}

#[test]
fn what_github_does_not_have_is_named() {
    let mut client = one_run();
    for (input, cause) in [
        (
            json!({"repo": "acme/widgets", "branch": "mian"}),
            "no branch \"mian\" in acme/widgets",
        ),
        (
            json!({"repo": "acme/widgets", "commit": "bbbbbbb"}),
            "no commit bbbbbbb",
        ),
        (json!({"repo": "acme/widgets", "run": "7"}), "no run 7"),
        (
            json!({"repo": "acme/gadgets", "branch": "main"}),
            "no repository acme/gadgets",
        ),
    ] {
        refused(&mut client, input, "ACTIONS_TARGET_NOT_FOUND", cause);
    }
}

#[test]
fn the_checkouts_head_is_used_on_a_branch_and_detached() {
    let mut client = one_run();
    let head = check_out(client.backend.folder(), "topic", &[ORIGIN]);
    let described = |client: &mut VirtualClient| target(client, &json!({})).unwrap().description();
    assert_eq!(
        described(&mut client),
        format!("acme/widgets topic@{}", &head[..7])
    );
    git(
        client.backend.folder(),
        &["checkout", "--quiet", "--detach"],
    );
    assert_eq!(
        described(&mut client),
        format!("acme/widgets {}", &head[..7])
    );
    assert_eq!(
        key(&mut client, json!({"repo": "Acme/Widgets"})),
        format!("github.com/acme/widgets@{head}")
    );
}

#[test]
fn no_program_runs_that_the_checkouts_settings_name() {
    let mut client = one_run();
    let folder = client.backend.folder().to_owned();
    check_out(&folder, "main", &[ORIGIN, ("lazy", ".")]);
    git(&folder, &["config", "remote.lazy.promisor", "true"]);
    git(
        &folder,
        &["config", "remote.lazy.uploadpack", "touch ran; false"],
    );
    std::fs::write(folder.join(".git/refs/heads/main"), SHA).unwrap();
    assert!(target(&mut client, &json!({})).is_err());
    assert!(!folder.join("ran").exists());
}

#[test]
fn one_commit_is_one_target_however_it_is_named() {
    let mut client = one_run();
    check_out(client.backend.folder(), "main", &[ORIGIN]);
    for input in [
        json!({"branch": "main"}),
        json!({"branch": "refs/heads/main", "tail": 3}),
        json!({"commit": "AAAAAAA"}),
        json!({"commit": SHA, "repo": "https://github.com/ACME/widgets.git"}),
    ] {
        assert_eq!(
            key(&mut client, input),
            format!("github.com/acme/widgets@{SHA}")
        );
    }
    assert_ne!(
        key(&mut client, json!({"branch": "main", "event": "push"})),
        key(&mut client, on_main())
    );
}

#[test]
fn another_repository_needs_a_branch_commit_or_run() {
    let mut client = one_run();
    check_out(
        client.backend.folder(),
        "main",
        &[("origin", "https://github.com/acme/gadgets")],
    );
    refused(
        &mut client,
        json!({"repo": "acme/widgets"}),
        "ACTIONS_TARGET_INVALID",
        "Add --branch, --commit or --run",
    );
}

#[test]
fn a_missing_checkout_remote_or_commit_is_named() {
    let mut client = one_run();
    let folder = client.backend.folder().to_owned();
    refused(
        &mut client,
        json!({}),
        "ACTIONS_NO_GITHUB_REMOTE",
        "not a git checkout",
    );
    git(&folder, &["init", "--quiet"]);
    refused(
        &mut client,
        json!({}),
        "ACTIONS_NO_GITHUB_REMOTE",
        "no GitHub remote.",
    );
    git(
        &folder,
        &[
            "remote",
            "add",
            "mirror",
            "https://secret@forge.example/acme/widgets",
        ],
    );
    refused(
        &mut client,
        json!({}),
        "ACTIONS_NO_GITHUB_REMOTE",
        "not logged in to forge.example.",
    );
    git(&folder, &["remote", "add", ORIGIN.0, ORIGIN.1]);
    refused(
        &mut client,
        json!({}),
        "ACTIONS_TARGET_NOT_FOUND",
        "no commit yet",
    );
}

#[test]
fn in_a_fork_each_remote_that_exists_is_asked() {
    let mut upstream = run(101, "CI", ends(5, "success"));
    upstream["head_repo"] = "visitor/widgets".into();
    let mut client = virtual_client(json!({"runs": [upstream]}));
    let remotes = [
        ("a-deleted-fork", "https://github.com/gone/widgets"),
        ("base", "https://github.com/acme/widgets"),
        ("origin", "https://github.com/visitor/widgets"),
    ];
    let head = check_out(client.backend.folder(), "main", &remotes);
    assert_eq!(
        key(&mut client, json!({})),
        format!("github.com/acme/widgets,github.com/visitor/widgets@{head}")
    );
    assert_eq!(
        key(&mut client, json!({"run": "101"})),
        "github.com/acme/widgets/runs/101"
    );

    let branch = json!({"branch": "main"});
    assert_has(
        &target(&mut client, &branch).unwrap().description(),
        "visitor/widgets main@",
    );
    git(
        client.backend.folder(),
        &["config", "branch.main.pushRemote", "base"],
    );
    assert_has(
        &target(&mut client, &branch).unwrap().description(),
        "acme/widgets main@",
    );
}

#[test]
fn a_remote_that_fails_is_named_and_gives_no_success() {
    let with_fault = |status: u16, path: &str| {
        let mut theirs = run(102, "CI", json!("success"));
        theirs["repo"] = "up/widgets".into();
        let client = virtual_client(json!({
            "runs": [run(101, "CI", json!("success")), theirs],
            "faults": [{"kind": "error", "status": status, "path": path}],
        }));
        check_out(
            client.backend.folder(),
            "main",
            &[ORIGIN, ("upstream", "https://github.com/up/widgets")],
        );
        client
    };
    for (input, cause) in [
        (json!({"commit": SHA}), "up/widgets: GitHub answered 451"),
        (json!({"run": "102"}), "--repo"),
    ] {
        refused(
            &mut with_fault(451, "up/widgets"),
            input,
            "GITHUB_REQUEST_FAILED",
            cause,
        );
    }
    let forbidden = || with_fault(403, "up/widgets/actions");
    let result = run_watch_with(forbidden(), json!({"commit": SHA}), None);
    assert_eq!(result.outcome(), "error");
    assert_has(&result.report, "up/widgets: GitHub answered 403");
    assert_has(&result.report, "--repo");
    assert_eq!(
        run_watch_with(forbidden(), on_main(), None).outcome(),
        "success"
    );
}

#[test]
fn a_workflow_is_named_by_its_name_or_its_file_in_any_case() {
    for workflow in [
        "unit TESTS",
        "unit-tests.yml",
        ".github/workflows/unit-tests.yml",
    ] {
        let runs = [
            run(101, "Unit tests", ends(5, "success")),
            run(102, "Other", ends(2, "failure")),
        ];
        let input = json!({"repo": "acme/widgets", "branch": "main", "workflow": workflow});
        assert_eq!(
            run_watch(input, json!({"runs": runs})).end(),
            ("success", 9)
        );
    }
}

#[test]
fn a_workflow_is_found_by_its_name_although_its_runs_have_their_own() {
    let titled = |id, name, state| with(run(id, name, state), "run_name", json!("Ship 1.2"));
    let scenario = runs([
        titled(101, "Deploy", ends(20, "failure")),
        titled(102, "Other", ends(90, "success")),
    ]);
    let input = with(on_main(), "workflow", json!("deploy"));
    let result = run_watch(input.clone(), scenario.clone());
    assert_eq!(
        (
            result.end(),
            result.world.github.request_times("/workflows")
        ),
        (("failure", 26), vec![0])
    );
    let faults = json!([{"kind": "html", "path": "/workflows$", "until": 40}]);
    assert_eq!(
        run_watch(input.clone(), with(scenario, "faults", faults)).outcome(),
        "failure"
    );

    let plain = runs([
        run(101, "Deploy", json!("success")),
        run(102, "Other", json!("failure")),
    ]);
    for status in [403, 500] {
        let faults = json!([{"kind": "error", "status": status, "path": "/workflows$"}]);
        let result = run_watch(input.clone(), with(plain.clone(), "faults", faults));
        assert_eq!(result.end(), ("success", 3));
    }
}

#[test]
fn a_remote_that_the_login_cannot_see_is_named() {
    let in_fork = |scenario: Value, upstream: &str| {
        let client = virtual_client(with(
            scenario,
            "runs",
            json!([run(101, "CI", json!("success"))]),
        ));
        let mirror = ("mirror", "https://forge.example/acme/widgets");
        check_out(
            client.backend.folder(),
            "main",
            &[ORIGIN, mirror, ("upstream", upstream)],
        );
        client
    };
    let hidden = "https://github.com/up/widgets";
    let refusing = json!({"faults": [{"kind": "error", "status": 403, "path": "up/widgets"}]});
    for (scenario, upstream, name) in [
        (json!({}), hidden, "up/widgets"),
        (refusing, hidden, "up/widgets"),
        (
            json!({"rate_limit": {"remaining": 0, "reset": 30}}),
            hidden,
            "up/widgets",
        ),
        (
            json!({}),
            "https://github.corp.example/up/widgets",
            "github.corp.example/up/widgets",
        ),
    ] {
        let result = run_watch_with(in_fork(scenario, upstream), json!({"commit": SHA}), None);
        assert_eq!(
            (result.outcome(), &result.json["details"]["unseenRemotes"]),
            ("success", &json!([name]))
        );
        assert_has(&result.report, &format!("login cannot see {name}, so"));
    }
    refused(
        &mut in_fork(json!({}), hidden),
        json!({"branch": "theirs"}),
        "ACTIONS_TARGET_NOT_FOUND",
        "Your login cannot see up/widgets",
    );
    let chosen = run_watch_with(in_fork(json!({}), hidden), on_main(), None);
    assert!(!chosen.report.contains("cannot see"));
}

#[test]
fn a_rate_limited_login_is_not_a_missing_one() {
    let scenario = json!({"rate_limit": {"remaining": 0, "reset": 300}, "runs": [run(101, "CI", ends(5, "success"))]});
    refused(
        &mut virtual_client(scenario.clone()),
        on_main(),
        "GITHUB_RATE_LIMITED",
        "for another 5m",
    );
    assert_eq!(run_watch(on_run(), scenario).outcome(), "success");
    let expired = json!({"faults": [{"kind": "error", "status": 401}]});
    refused(
        &mut virtual_client(expired),
        on_main(),
        "GH_NOT_LOGGED_IN",
        "gh auth login",
    );
}

#[test]
fn the_tail_is_fifteen_lines_and_at_most_two_hundred() {
    let lines = |tail| {
        Input {
            tail,
            ..Input::default()
        }
        .tail_lines()
    };
    assert_eq!(
        [None, Some(0), Some(200), Some(201)].map(lines),
        [15, 0, 200, 200]
    );
}
