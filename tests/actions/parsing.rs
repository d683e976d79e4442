//! URLs, remotes and the output of `gh`, in all their forms.

use std::io::Write;

use stib::actions::address::{Repo, RunId, encode, parse_run};
use stib::actions::gh::Beheader;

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
                Repo::of_remote(&url),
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
        assert_eq!(Repo::of_remote(url), None, "{url}");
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
fn no_mangled_url_gives_a_name_that_could_change_a_request() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut accepted = 0;
    for _ in 0..3000 {
        let mut url: Vec<char> = "https://github.com/acme/widgets/actions/runs/101"
            .chars()
            .collect();
        for _ in 0..random.usize(1..4) {
            url.insert(
                random.usize(..url.len()),
                random
                    .choice("/.:@#?%{} -é\n[".chars().collect::<Vec<_>>())
                    .unwrap(),
            );
        }
        if let Some((Some(repo), _)) = parse_run(&String::from_iter(url)) {
            accepted += 1;
            assert_eq!(
                (encode(&repo.key()), repo.key().matches('/').count()),
                (repo.key(), 2)
            );
            assert!(!repo.host.starts_with('-') && !repo.name.split('/').any(|part| part == ".."));
        }
    }
    assert!(accepted > 50);
}

#[test]
fn the_head_and_the_body_come_apart_wherever_the_pipe_cuts() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..300 {
        let sent: Vec<u8> = (0..random.usize(..80))
            .map(|_| random.choice(*b"\r\n\xffH:").unwrap())
            .collect();
        let output = [
            b"HTTP/2.0 200 OK\nEtag: W/\"a:b\"\r\nX-Ratelimit-Reset: 7\r\n\r\n",
            &sent[..],
        ]
        .concat();
        let mut body = Vec::new();
        let mut beheader = Beheader::new(&mut body);
        output
            .chunks(random.usize(1..30))
            .for_each(|piece| beheader.write_all(piece).unwrap());
        let head = beheader.head().unwrap();
        assert_eq!(
            (head.status, head.header("etag"), body),
            (200, Some("W/\"a:b\""), sent)
        );
    }
    for broken in [
        "",
        "HTTP/2.0 200 OK\nEtag: x\r\n",
        "welcome\n\n",
        "HTTP/2.0 OK\n\r\n",
    ] {
        let mut body = Vec::new();
        let mut beheader = Beheader::new(&mut body);
        beheader.write_all(broken.as_bytes()).unwrap();
        assert_eq!(beheader.head(), None, "{broken}");
    }
}
