//! Snapshots of the live view, in each set of symbols.

use jiff::Timestamp;
use serde_json::{Value, json};
use stib::sources::github::actions::record::Details;
use stib::sources::github::actions::view::Panel;
use stib::sources::github::actions::view::draw::framed;
use stib::sources::github::actions::view::rows::{self, Logs};
use stib::sources::github::actions::view::symbols::{ASCII, NERD, Symbols, UNICODE};
use unicode_width::UnicodeWidthStr;

use crate::actions::virtual_time::{on_main, run_watch, run_watch_with, virtual_client};
use crate::support::mocks::github::{SHA, ends, failing_run};

/// The details that a watch of `runs` has at second 20.
fn details_at_second_20(runs: Value) -> Details {
    let mut client = virtual_client(json!({"runs": runs}));
    client.backend.stop_at = 20;
    run_watch_with(client, on_main(), None).record.details
}

fn job(name: &str, count: u32, state: Value) -> Value {
    json!({"name": name, "count": count, "state": state})
}

fn running(id: u64, name: &str, jobs: &[Value]) -> Value {
    json!({"id": id, "name": name, "state": "in_progress", "jobs": jobs})
}

/// Moves the panel's clocks to start at zero, and draws it 83 s later.
fn draw(mut panel: Panel, width: usize) -> String {
    panel
        .rows
        .iter_mut()
        .for_each(|row| row.since_ms = row.since_ms.map(|_| 0));
    let lines = framed(&panel, width, Timestamp::from_second(83).unwrap());
    let plain: Vec<String> = lines
        .iter()
        .map(|line| anstream::adapter::strip_str(line).to_string())
        .collect();
    assert!(plain.iter().all(|line| line.width() == width), "{plain:#?}");
    plain.join("\n")
}

fn draw_in_each_symbol_set(
    width: usize,
    panels: impl Fn(&'static Symbols) -> Vec<Panel>,
) -> String {
    let sets = [&UNICODE, &NERD, &ASCII].map(|symbols| {
        panels(symbols)
            .into_iter()
            .map(|panel| draw(panel, width))
            .collect::<Vec<_>>()
            .join("\n")
    });
    assert!(sets[2].is_ascii());
    sets.join("\n\n")
}

fn draw_single_watch(details: &Details, width: usize) -> String {
    draw_in_each_symbol_set(width, |symbols| vec![rows::live(details, 1, symbols)])
}

fn runs_in_mixed_states() -> Details {
    let jobs = [
        job("lint {n}", 4, ends(5, "success")),
        job("unit", 1, ends(9, "failure")),
        job("package", 1, json!("queued")),
        job(
            "end-to-end tests on a long list of browsers",
            1,
            json!("in_progress"),
        ),
    ];
    let docs = json!({"id": 101, "name": "Docs", "state": ends(7, "success"), "jobs": [job("build", 1, ends(7, "success"))]});
    let deploy = json!({"id": 103, "name": "Deploy", "state": "waiting", "jobs": [job("release", 1, json!("waiting"))]});
    details_at_second_20(json!([docs, running(102, "CI", &jobs), deploy]))
}

#[test]
fn what_moves_comes_first_and_passed_jobs_are_folded() {
    insta::assert_snapshot!(draw_single_watch(&runs_in_mixed_states(), 72));
}

#[test]
fn forty_columns() {
    insta::assert_snapshot!(draw_single_watch(&runs_in_mixed_states(), 40));
}

#[test]
fn watches_share_twelve_job_lines_with_at_least_three_each() {
    let jobs = [
        job("shard {n}", 20, json!("in_progress")),
        job("late", 1, ends(9, "failure")),
    ];
    let details = details_at_second_20(json!([running(101, "CI", &jobs)]));
    let job_lines = |watches| {
        rows::live(&details, watches, &UNICODE)
            .rows
            .iter()
            .filter(|row| row.depth == 1 && !row.mark.is_empty())
            .count()
    };
    assert_eq!([1, 2, 3, 4, 5].map(job_lines), [12, 6, 4, 3, 3]);
    insta::assert_snapshot!(draw_in_each_symbol_set(56, |symbols| vec![
        rows::live(
            &details, 3, symbols
        );
        3
    ]));
}

#[test]
fn overflow_is_counted_for_workflows_and_for_jobs() {
    let jobs = [
        job("shard {n}", 6, json!("in_progress")),
        job("done {n}", 2, ends(5, "success")),
    ];
    let runs: Vec<Value> = (1..=5)
        .map(|number| running(100 + number, &format!("Workflow {number}"), &jobs))
        .collect();
    insta::assert_snapshot!(draw_single_watch(&details_at_second_20(json!(runs)), 56));
}

#[test]
fn wide_characters_keep_the_frame_straight() {
    let jobs = [
        job(
            "単体テストを全部の環境で実行する長い名前",
            1,
            json!("in_progress"),
        ),
        job("🚀 de\u{301}ploy 👩‍💻 ❤️", 1, json!("queued")),
    ];
    let details = details_at_second_20(json!([running(101, "ビルド", &jobs)]));
    for width in 16..60 {
        draw_single_watch(&details, width);
    }
    insta::assert_snapshot!(draw_single_watch(&details, 41));
}

#[test]
fn escape_sequences_in_a_name_never_reach_the_terminal() {
    let names = [
        "\x1b[2J\x1b]0;title\x07un\x1b[31mit\r\nnext\u{202e}",
        "as gh ^[[2Jspells it",
    ];
    let details = details_at_second_20(json!([running(
        101,
        "C\x1b[HI",
        &names.map(|name| job(name, 1, json!("in_progress")))
    )]));
    let raw = framed(
        &rows::live(&details, 1, &UNICODE),
        56,
        Timestamp::UNIX_EPOCH,
    )
    .concat();
    let without_colours = regex::Regex::new("\x1b\\[[0-9]+m")
        .unwrap()
        .replace_all(&raw, "");
    assert!(
        !without_colours.contains(char::is_control) && !raw.contains("\x1b[31m"),
        "{raw:?}"
    );
    insta::assert_snapshot!(draw_single_watch(&details, 56));
}

#[test]
fn the_final_card_has_five_log_lines_or_the_whole_tail() {
    let mut record = run_watch(on_main(), json!({"runs": [failing_run(SHA)]})).record;
    record.artifact_path = Some("/logs".into());
    let forms = [Logs::None, Logs::Collapsed, Logs::Expanded];
    insta::assert_snapshot!(draw_in_each_symbol_set(72, |symbols| forms
        .map(|logs| rows::settled(&record, logs, symbols))
        .into()));
}

#[test]
fn the_spinner_goes_by_the_wall_clock_and_only_while_something_runs() {
    let waiting = Details::default();
    for (symbols, frames) in [
        (&UNICODE, "⠋ ⠙ ⠹ ⠸ ⠼ ⠴ ⠦ ⠧ ⠇ ⠏ ⠋"),
        (&ASCII, "[|] [/] [-] [\\] [|]"),
    ] {
        for (index, frame) in (0..).zip(frames.split(' ')) {
            for millisecond in [index * 125, index * 125 + 124] {
                let lines = framed(
                    &rows::live(&waiting, 1, symbols),
                    40,
                    Timestamp::from_millisecond(millisecond).unwrap(),
                );
                assert!(lines[1].contains(frame), "{lines:?}");
            }
        }
    }
    let queued = details_at_second_20(json!([{"id": 101, "state": "queued"}]));
    assert_eq!(
        [&waiting, &queued].map(|details| rows::live(details, 1, &UNICODE).is_moving()),
        [true, false]
    );
}

#[test]
fn the_symbols_are_chosen_by_the_first_variable_that_names_a_set() {
    let logos = |variables: &str| {
        let lookup = |name: &str| {
            variables
                .split(' ')
                .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        [
            Symbols::for_terminal(&lookup).logo,
            Symbols::for_pi(&lookup).logo,
        ]
    };
    assert_eq!(logos(""), ["⎇", "⎇"]);
    assert_eq!(logos("TERM=dumb PI_SYMBOL_PRESET=fancy"), ["gh", "gh"]);
    assert_eq!(logos("TERM=dumb PI_SYMBOL_PRESET=Unicode"), ["⎇", "⎇"]);
    assert_eq!(
        logos("STIB_SYMBOLS=ascii PI_GITHUB_ACTIONS_WATCH_SYMBOLS=nerd PI_SYMBOL_PRESET=unicode"),
        ["gh", "\u{ea84}"]
    );
}
