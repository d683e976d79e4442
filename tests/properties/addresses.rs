//! The URLs of runs and the addresses of remotes, in all their forms.

use stib::sources::github::address::{Repo, RunId, parse_run};

use super::parsers::references_and_times::address;
use crate::support::for_all::for_all;
use crate::support::strategies::{one_of, with_typos};

/// A regular expression for `OWNER/REPO`.
const NAME: &str = "r[abXY09_.-]{0,11}/r[abXY09_.-]{0,11}";

#[test]
fn every_form_of_a_remote_gives_its_repository() {
    let starts = [
        "https://github.com/",
        "https://user:token@github.com/",
        "http://WWW.GitHub.com/",
        "git@github.com:",
        "org-1@github.com:/",
        "github.com:",
        "ssh://git@github.com:22/",
        "ssh://git@ssh.github.com:443/",
        "git://github.com/",
        "git+ssh://git@github.com/",
    ];
    let ends = ["", "/", ".git", ".git/"];
    for_all(
        300,
        (one_of(&starts), NAME, one_of(&ends)),
        |(start, name, end)| {
            let url = format!("{start}{name}{end}");
            let host = "github.com".into();
            assert_eq!(Repo::from_remote_url(&url), Some(Repo { host, name }));
        },
    );
    for url in [
        "/srv/git/a",
        "../a/b",
        "./x:a/b",
        "file:///a/b",
        "https://github.com/a",
        "https://forge.example/a/b/c",
        "-oProxy:a/b",
    ] {
        assert_eq!(Repo::from_remote_url(url), None, "{url}");
    }
}

#[test]
fn every_page_of_a_run_gives_the_run() {
    let pages = [
        "",
        "/",
        "/attempts/2",
        "/job/55?pr=7",
        "/jobs/3",
        "/workflow",
        "/usage",
        "/job/55#step:3:10",
        "?check_suite_focus=true",
        "#summary-1",
    ];
    let starts = ["https://github.com", "HTTPS://www.GITHUB.com", "github.com"];
    let parts = (one_of(&starts), NAME, 1_u64.., one_of(&pages));
    for_all(300, parts, |(start, name, id, page)| {
        let (repo, run) = parse_run(&format!("{start}/{name}/actions/runs/{id}{page}")).unwrap();
        assert_eq!(
            repo.unwrap().key(),
            format!("github.com/{}", name.to_lowercase())
        );
        assert_eq!(run, RunId::Run(id));
    });
    let (repo, _) = parse_run("https://github.com@other.example/a/b/actions/runs/1").unwrap();
    assert_eq!(repo.unwrap().host, "other.example");
    for typed in [
        "",
        "0",
        "-1",
        "1.5",
        "ftp://github.com/a/b/actions/runs/1",
        "github.com/a/b/actions/runs/1x",
        "https://",
    ] {
        assert_eq!(parse_run(typed), None, "{typed}");
    }
}

#[test]
fn no_mistyped_address_gives_a_name_that_could_change_a_request() {
    let mut accepted = 0;
    let meant = one_of(&[
        "https://github.com/acme/widgets/actions/runs/101",
        "https://github.com/acme/widgets/pull/7",
        "git@github.com:acme/w.git",
        "a/w",
    ]);
    for_all(3000, with_typos(meant), |typed| {
        accepted += usize::from(address(&typed));
    });
    assert!(accepted > 300);
}
