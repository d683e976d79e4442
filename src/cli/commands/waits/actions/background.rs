//! Actions watches on a card, which the daemon keeps.

use serde_json::{Value, json};

use super::screen;
use crate::api::by_kind::{ActionsArmed, ActionsList, ActionsSpec, ActionsView};
use crate::api::calls::Call;
use crate::cli::arguments::WaitFlags;
use crate::cli::caller::environment;
use crate::cli::commands::waits::arming::{ArmingClient, lost_gh_variables};
use crate::cli::commands::waits::foreground::Foreground;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::{lines, relative};
use crate::cli::render::output::{BOLD, DIM, note, paint};
use crate::cli::render::wait;
use crate::client::daemon::Daemon;

use crate::model::text::clean_line;
use crate::sources::github::actions::logs::log_report::{LogLimits, log_lines};
use crate::sources::github::actions::record::Details;
use crate::sources::github::actions::report;
use crate::sources::github::actions::target::Input;
use crate::sources::github::actions::view::draw::framed;
use crate::sources::github::actions::view::rows;
use crate::sources::github::actions::view::symbols::Symbols;
use crate::sys;
use crate::sys::clock::wall_time;

pub fn arm(flags: WaitFlags, input: Input) -> Outcome {
    let card = flags.on.card;
    let (target, directory) = {
        let mut foreground = Foreground::new(())?;
        (foreground.resolve(&input)?, foreground.directory.clone())
    };
    let lost_variables = lost_gh_variables()?;
    let watch = Box::new(ActionsSpec {
        target_key: target.key(),
        description: target.description(),
        target: json!(target),
        input: json!(input),
        directory,
        environment: environment::for_storing(),
        wait_description: flags.description,
        expires_ms: flags.expires_ms,
    });
    let mut arming = ArmingClient::begin()?;
    let ActionsArmed { watch, existing } =
        arming.daemon.call(&Call::WatchActions { card, watch })?;
    arming.warn_if_wait_may_pause(watch.card);
    lost_variables.iter().for_each(|advice| note(advice));
    let state = if existing {
        "is already watching"
    } else {
        "is watching"
    };
    let mut text = vec![format!(
        "{} {state} {}",
        paint(BOLD, &watch.watch_id),
        watch.description
    )];
    let details = Details::of(&target);
    text.extend(report::unseen_words(&details));
    text.extend(arming.end_turn_advice("with the verdict"));
    let mut printed = Printed::new(watch, lines(text)).with("existing", existing);
    if !details.unseen_remotes.is_empty() {
        printed.data["unseenRemotes"] = json!(details.unseen_remotes);
    }
    Ok(printed)
}

pub fn status(card: Option<String>, watch_id: Option<String>) -> Outcome {
    let is_single = watch_id.is_some();
    let list: ActionsList = Daemon::find()?.call(&Call::ActionsStatus { card, watch_id })?;
    let mut text: Vec<String> = list
        .active
        .iter()
        .flat_map(|watch| active(watch, list.active.len()))
        .collect();
    text.extend(
        list.settled
            .iter()
            .flat_map(|record| settled(record, is_single)),
    );
    if text.is_empty() {
        text.push("no Actions watch is active, and none has lately settled".into());
    }
    let mut printed = Printed::new(list, lines(text));
    if is_single && let Ok(record) = serde_json::from_value(printed.data["settled"][0].clone()) {
        printed.data["report"] = report::message(&record).into();
    }
    Ok(printed)
}

pub fn stop(card: Option<String>, watch_id: Option<String>, all: bool) -> Outcome {
    let list: ActionsList = Daemon::find()?.call(&Call::StopActions {
        card,
        watch_id,
        all: Some(all),
    })?;
    let stopped = list.settled.iter();
    let mut text: Vec<_> = stopped.flat_map(|record| settled(record, false)).collect();
    if text.is_empty() {
        text.push("no Actions watch was active".into());
    }
    Ok(Printed::new(list, lines(text)))
}

fn active(watch: &ActionsView, watches: usize) -> Vec<String> {
    let details = wait::actions_details(watch);
    let panel = rows::live(&details, watches, Symbols::for_terminal(&sys::variable));
    let heading = format!(
        "{} {}",
        paint(BOLD, &watch.watch_id),
        paint(DIM, format!("started {}", relative(watch.started_at)))
    );
    let mut text = [vec![heading], framed(&panel, screen::size().0, wall_time())].concat();
    // The frame cuts long lines, so the failure and its advice are repeated below it.
    text.extend(wait::actions_failure(watch));
    text.extend(report::unseen_words(&details));
    text
}

/// The lines for a finished watch. The record is read as plain JSON, because the daemon writes some
/// records itself, and those have only the common fields.
fn settled(record: &Value, with_logs: bool) -> Vec<String> {
    let field = |name: &str| clean_line(record[name].as_str().unwrap_or_default());
    let when = field("settledAt").parse().map(relative).unwrap_or_default();
    let mut text = vec![format!(
        "{} {} {}",
        paint(BOLD, field("watchId")),
        field("summary"),
        paint(DIM, format!("({when})"))
    )];
    if with_logs {
        let details: Details =
            serde_json::from_value(record["details"].clone()).unwrap_or_default();
        text.extend(
            [field("error")]
                .into_iter()
                .filter(|error| !error.is_empty())
                .chain(details.cause.clone())
                .chain(report::caveats(&details)),
        );
        text.extend(log_lines(&details, LogLimits::ALL));
    }
    text
}
