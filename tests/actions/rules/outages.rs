//! How a card's watch goes through an outage, on virtual time.

use serde_json::{Value, json};
use stib::sources::github::actions::record::Progress;

use crate::actions::virtual_time::{
    WatchResult, card_client, on_main, on_run, run_watch_with, run_watch_with_restart,
};
use crate::support::mocks::github::{SHA, ends, run, runs, with};
use crate::support::shell::assert_has;

fn with_faults(faults: Value) -> Value {
    with(
        runs([run(101, "CI", ends(30, "success"))]),
        "faults",
        faults,
    )
}

fn on_card(input: Value, scenario: Value) -> WatchResult {
    run_watch_with(card_client(scenario), input, None)
}

/// The first second at which the watch reported that it needs a person.
fn needs_person_at(result: &WatchResult) -> Option<u64> {
    let told = result
        .world
        .shown
        .iter()
        .find(|(_, shown)| shown.needs_person);
    told.map(|(second, _)| *second)
}

#[test]
fn a_watch_retries_with_growing_pauses_and_clears_the_error_after_the_outage() {
    let result = on_card(
        on_run(),
        with_faults(json!([{"kind": "drop", "from": 2, "until": 1500}])),
    );
    assert_eq!(
        result.world.github.request_times("/runs/101")[2..],
        [3, 18, 48, 108, 228, 468, 768, 1068, 1368, 1668]
    );
    assert_eq!(
        (result.outcome(), needs_person_at(&result)),
        ("success", None)
    );
    let details = result.json["details"].as_object().unwrap();
    assert!(!details.contains_key("trouble") && !details.contains_key("failingSince"));
}

#[test]
fn every_outage_is_survived_and_only_one_that_needs_a_person_is_reported_at_once() {
    for (fault, told) in [
        (json!({"kind": "html"}), None),
        (json!({"kind": "secondary"}), None),
        (json!({"kind": "secondary", "retry_after": 3000}), None),
        (json!({"kind": "error", "status": 401}), Some(3)),
        (
            json!({"kind": "error", "status": 403, "message": "Protected by SAML"}),
            Some(3),
        ),
    ] {
        let lasting = with(with(fault.clone(), "from", json!(2)), "until", json!(4000));
        let result = on_card(on_main(), with_faults(json!([lasting])));
        assert_eq!(
            (result.outcome(), needs_person_at(&result)),
            ("success", told),
            "{fault}"
        );
    }
}

#[test]
fn an_outage_keeps_its_start_through_a_restart_and_a_boot_has_its_grace() {
    let scenario =
        with_faults(json!([{"kind": "drop", "path": "/runs$", "from": 2, "until": 1000}]));
    let [before, after] = run_watch_with_restart(
        json!({"repo": "acme/widgets", "commit": SHA}),
        scenario,
        (500, 501),
    );
    let since = |(_, shown): &(u64, Progress)| shown.details.failing_since.unwrap();
    assert_eq!(
        since(before.world.shown.last().unwrap()),
        since(&after.world.shown[0])
    );

    let mut client = card_client(with_faults(
        json!([{"kind": "error", "status": 401, "from": 2, "until": 100}]),
    ));
    client.backend.woke_at = Some(0);
    let result = run_watch_with(client, on_run(), None);
    assert_eq!(
        (result.end(), needs_person_at(&result)),
        (("success", 108), None)
    );
}

#[test]
fn an_outage_gives_no_false_verdict_when_it_ends() {
    let outage = |from: u32| json!([{"kind": "html", "from": from, "until": 3000}]);
    let never = on_card(
        on_main(),
        json!({"workflows": ["CI"], "faults": outage(80)}),
    );
    let polls = never.world.github.request_times("/actions/runs");
    let back = *polls.iter().find(|second| **second >= 3000).unwrap();
    assert_eq!(never.end(), ("no_runs", back + 90));
    let late = runs([run(101, "CI", json!({(back + 80).to_string(): "success"}))]);
    let result = on_card(on_main(), with(late, "faults", outage(80)));
    assert_eq!(result.outcome(), "success");

    let open = with(
        run(101, "CI", ends(5, "success")),
        "state",
        ends(3500, "success"),
    );
    for faults in [
        outage(590),
        json!([with(outage(590)[0].clone(), "path", json!("/jobs$"))]),
    ] {
        let result = on_card(on_run(), with(runs([open.clone()]), "faults", faults));
        assert_eq!(result.outcome(), "success");
    }
}

#[test]
fn a_run_that_is_deleted_ends_the_watch_but_a_passing_404_does_not() {
    let missing = |until: u32| json!([{"kind": "error", "status": 404, "path": "/runs/101", "from": 2, "until": until}]);
    let unlisted = with(
        run(101, "CI", json!("in_progress")),
        "listed",
        json!({"0": "yes", "2": "no"}),
    );
    for input in [on_run(), on_main()] {
        let result = on_card(
            input,
            with(runs([unlisted.clone()]), "faults", missing(9999)),
        );
        assert_eq!(
            (result.end(), needs_person_at(&result)),
            (("error", 228), None)
        );
        assert_has(&result.report, "acme/widgets no longer has run 101");
    }
    assert_eq!(
        on_card(on_run(), with_faults(missing(200))).outcome(),
        "success"
    );
}

#[test]
fn a_repository_that_vanishes_ends_the_watch_unless_another_account_is_to_blame() {
    let scenario = with_faults(json!([{"kind": "error", "status": 404, "from": 2, "until": 5000}]));
    let input = json!({"repo": "acme/widgets", "commit": SHA});
    let gone = on_card(input.clone(), scenario.clone());
    assert_eq!(
        (gone.end(), needs_person_at(&gone)),
        (("error", 1668), Some(3))
    );
    assert_has(
        &gone.report,
        "acme/widgets was deleted, or your login can no longer see it",
    );

    let mut client = card_client(scenario);
    client.backend.switched = 2..5000;
    let switched = run_watch_with(client, input, None);
    assert_eq!(
        (switched.outcome(), needs_person_at(&switched)),
        ("success", Some(3))
    );
    assert_has(
        switched.world.shown[1].1.details.trouble.as_ref().unwrap(),
        "gh auth switch",
    );
}

#[test]
fn a_locked_keyring_is_waited_out_and_never_taken_for_a_missing_repository() {
    for anonymous in [
        json!("public"),
        json!("private"),
        json!("unmetered"),
        Value::Null,
    ] {
        let mut client = card_client(with(with_faults(json!([])), "anonymous", anonymous));
        client.backend.locked = 2..4000;
        let result = run_watch_with(client, on_main(), None);
        assert_eq!(
            (result.outcome(), needs_person_at(&result)),
            ("success", Some(3))
        );
        assert!(result.at >= 4000);
        assert_has(
            result.world.shown[1].1.details.trouble.as_ref().unwrap(),
            "keyring",
        );
    }
}
