//! The lines that explain a failure, and the whole logs.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use serde_json::json;
use stib::model::time::DAY;
use stib::model::wait::source::{EVENT_BYTES, RECORD_BYTES};
use stib::sources::github::actions::logs::excerpt::Excerpt;
use stib::sources::github::actions::logs::location::LogLocation;
use stib::sources::github::actions::runs::Step;

use crate::actions::virtual_time::{on_run, run_watch, run_watch_with, virtual_client};
use crate::support::mocks::github::{SHA, ends, failing_run, run};
use crate::support::shell::assert_has;

const EXIT: &str = "##[error]Process completed with exit code 1.";
const EXIT_SHOWN: &str = "Error: Process completed with exit code 1.";

fn stamped(lines: &[(u32, &str)]) -> String {
    lines
        .iter()
        .map(|(second, text)| format!("2026-01-01T00:00:{second:02}.1234567Z {text}\n"))
        .collect()
}

/// The last lines of `log` for a job whose failed step ran from second 10 to second 20.
fn excerpt(log: &str) -> Vec<String> {
    let time = |second| format!("2026-01-01T00:00:{second}Z").parse().ok();
    let mut excerpt = Excerpt::new(Some(&Step {
        name: "Test".into(),
        started_at: time(10),
        completed_at: time(20),
    }));
    excerpt.feed(log.as_bytes());
    excerpt.finish()
}

#[test]
fn the_lines_end_at_the_failed_steps_error_and_not_at_another() {
    let log = stamped(&[
        (5, EXIT),
        (15, "##[error]first"),
        (19, "boom"),
        (20, EXIT),
        (20, "uploading"),
        (20, EXIT),
        (30, EXIT),
    ]);
    assert_eq!(
        excerpt(&log),
        [EXIT_SHOWN, "Error: first", "boom", EXIT_SHOWN]
    );
}

#[test]
fn the_error_of_a_step_that_follows_at_once_is_left_out() {
    for (second, error, shown) in [
        (20, "##[error]no file", "Error: no file"),
        (19, EXIT, EXIT_SHOWN),
    ] {
        let log = stamped(&[
            (12, "##[error]early"),
            (15, "##[group]Run an inner step"),
            (second, error),
            (20, "##[group]Run actions/upload-artifact@v4"),
            (20, "##[error]nothing to upload"),
        ]);
        assert_eq!(excerpt(&log), ["Error: early", "Run an inner step", shown]);
    }
}

#[test]
fn a_step_that_fails_within_a_second_is_not_taken_for_the_next() {
    let time = "2026-01-01T00:00:20Z".parse().ok();
    let mut excerpt = Excerpt::new(Some(&Step {
        name: "Test".into(),
        started_at: time,
        completed_at: time,
    }));
    let lines = [
        "##[error]tolerated",
        "##[group]Run a",
        "##[error]real",
        "##[group]Run b",
        "##[error]later",
    ];
    excerpt.feed(stamped(&lines.map(|line| (20, line))).as_bytes());
    assert_eq!(
        excerpt.finish(),
        ["Error: tolerated", "Run a", "Error: real"]
    );
}

#[test]
fn with_no_error_the_lines_end_with_the_step_or_before_the_clean_up() {
    let log = stamped(&[(5, EXIT), (19, "killed"), (25, "a later step")]);
    assert_eq!(excerpt(&log), [EXIT_SHOWN, "killed"]);
    assert_eq!(
        excerpt(&stamped(&[
            (19, "killed"),
            (20, "Post job cleanup."),
            (20, "git")
        ])),
        ["killed"]
    );
}

#[test]
fn an_error_of_several_lines_is_kept_whole() {
    let log = stamped(&[
        (20, "##[error]wanted 3\n  got 4"),
        (20, "more"),
        (20, "Post job cleanup."),
    ]);
    assert_eq!(excerpt(&log), ["Error: wanted 3", "  got 4"]);
}

#[test]
fn line_ends_boms_colours_and_progress_bars_make_no_difference() {
    let clean = stamped(&[(12, "Run tests"), (15, "100%"), (20, EXIT)]);
    let noisy = stamped(&[
        (12, "##[group]Run \x1b[36;1mtests\x1b[0m"),
        (12, "##[endgroup]"),
        (15, "10%\r60%\r100%"),
        (20, EXIT),
    ]);
    assert_eq!(
        excerpt(&format!(
            "\u{feff}{}",
            noisy.replace('\n', "\r\n").trim_end()
        )),
        excerpt(&clean)
    );
}

#[test]
fn the_report_has_the_step_the_url_the_tail_and_a_private_whole_log() {
    let result = run_watch(
        json!({"repo": "acme/widgets", "run": "101", "tail": 3}),
        json!({"runs": [failing_run(SHA)]}),
    );
    let folder = result.record.artifact_path.unwrap();
    let file = folder.join("unit-1011003.log");
    let expected = format!(
        "CI / unit failed in step \"Run tests\"\nhttps://github.com/acme/widgets/actions/runs/101/job/1011003\n\
         Whole log: {}\n    gear 29 slipped\n    gear 30 slipped\n    {EXIT_SHOWN}",
        file.display()
    );
    assert!(result.report.ends_with(&expected), "{}", result.report);
    assert_eq!(
        [&folder, &file].map(|path| fs::metadata(path).unwrap().permissions().mode() & 0o777),
        [0o700, 0o600]
    );
    assert_has(
        &fs::read_to_string(file).unwrap(),
        "Cleaning up orphan processes",
    );
    assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
}

#[test]
fn a_log_that_cannot_be_saved_still_gives_its_lines() {
    let client = virtual_client(json!({"runs": [failing_run(SHA)]}));
    fs::write(client.backend.folder().join("state"), "a file in the way").unwrap();
    let result = run_watch_with(client, on_run(), None);
    assert_eq!(
        (result.outcome(), &result.record.artifact_path),
        ("failure", &None)
    );
    assert_has(&result.report, "gear 30 slipped");
    assert_has(&result.report, "could not be saved");
}

#[test]
fn a_log_is_asked_for_again_after_half_of_it_or_a_short_rate_limit() {
    for fault in [
        json!({"kind": "truncate", "path": "log.txt", "until": 12}),
        json!({"kind": "secondary", "path": "/logs", "until": 60, "retry_after": 60}),
    ] {
        let result = run_watch(
            on_run(),
            json!({"runs": [run(101, "CI", ends(5, "failure"))], "faults": [fault]}),
        );
        assert_has(&result.report, "belt slipped");
        assert_eq!(
            fs::read_dir(result.record.artifact_path.unwrap())
                .unwrap()
                .count(),
            1
        );
    }
}

#[test]
fn a_job_that_ran_out_of_time_explains_its_run() {
    let result = run_watch(
        on_run(),
        json!({"runs": [run(101, "CI", ends(5, "cancelled"))]}),
    );
    assert_has(
        &result.report,
        "CI / unit was cancelled in step \"Run tests\"",
    );
    assert_has(&result.report, "belt slipped");
}

#[test]
fn a_broken_matrix_still_fits_in_one_event_and_one_record() {
    let jobs = json!([{"name": "../shard {n}", "count": 60, "state": ends(5, "failure"), "log": vec!["x".repeat(150); 200]}]);
    let scenario = json!({"runs": [{"id": 101, "state": ends(5, "failure"), "jobs": jobs}]});
    let result = run_watch(
        json!({"repo": "acme/widgets", "run": "101", "tail": 200}),
        scenario,
    );
    assert!(result.report.len() <= EVENT_BYTES && result.json.to_string().len() <= RECORD_BYTES);
    for part in [
        "failure (60 jobs failed)",
        EXIT_SHOWN,
        "/shard-1-1011001.log",
        "more jobs: ",
        "../shard 60",
    ] {
        assert_has(&result.report, part);
    }
    assert_eq!(
        (
            result.record.details.failed_logs.len(),
            result.world.github.request_times("/logs").len()
        ),
        (60, 50)
    );
}

#[test]
fn old_logs_are_removed_when_new_ones_come() {
    let state = tempfile::tempdir().unwrap();
    let home = LogLocation::Persistent {
        state: state.path().into(),
        keep: DAY,
    };
    let [old, recent] = [(); 2].map(|()| home.new_folder().unwrap().keep());
    File::open(&old)
        .unwrap()
        .set_modified(SystemTime::now() - 2 * DAY)
        .unwrap();
    home.new_folder().unwrap();
    assert_eq!((old.exists(), recent.exists()), (false, true));
}
