//! The URLs of runs and the addresses of remotes, in all their forms.

use stib::sources::github::address::{Repo, RunId, encode, parse_run};

use crate::support::random::{for_seeds, with_typos};

fn word(random: &mut fastrand::Rng) -> String {
    let rest: String = (0..random.usize(..12))
        .map(|_| random.choice(*b"abXY09-_.").unwrap() as char)
        .collect();
    format!("r{rest}")
}

#[test]
fn every_form_of_a_remote_gives_its_repository() {
    let mut random = fastrand::Rng::with_seed(1);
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
    for start in starts {
        for end in ["", "/", ".git", ".git/"] {
            let name = format!("{}/{}", word(&mut random), word(&mut random));
            let url = format!("{start}{name}{end}");
            assert_eq!(
                Repo::from_remote_url(&url),
                Some(Repo {
                    host: "github.com".into(),
                    name
                }),
                "{url}"
            );
        }
    }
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
    let mut random = fastrand::Rng::with_seed(2);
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
    for start in ["https://github.com", "HTTPS://www.GITHUB.com", "github.com"] {
        for page in pages {
            let (name, id) = (
                format!("{}/{}", word(&mut random), word(&mut random)),
                random.u64(1..),
            );
            let url = format!("{start}/{name}/actions/runs/{id}{page}");
            let (repo, run) = parse_run(&url).unwrap();
            assert_eq!(
                (repo.unwrap().key(), run),
                (
                    format!("github.com/{}", name.to_lowercase()),
                    RunId::Run(id)
                ),
                "{url}"
            );
        }
    }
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
    for_seeds(2000, |random| {
        let url = with_typos(random, "https://github.com/acme/widgets/actions/runs/101");
        let repos = [
            parse_run(&url).and_then(|(repo, _)| repo),
            Repo::from_remote_url(&with_typos(random, "git@github.com:acme/w.git")),
            Repo::parse(&with_typos(random, "a/w"), "github.com"),
        ];
        for repo in repos.into_iter().flatten() {
            accepted += 1;
            assert_eq!(
                (encode(&repo.key()), repo.key().matches('/').count()),
                (repo.key(), 2)
            );
            assert!(!repo.host.starts_with('-') && !repo.name.split('/').any(|part| part == ".."));
        }
    });
    assert!(accepted > 500);
}
