//! The text of the waits under a card.

use jiff::Timestamp;

use super::board::Board;
use super::rows::{DisplayOptions, INDENT, MIN_WIDTH_FOR_ALIGNMENT, Row, one_line};
use crate::api::by_kind::{ActionsView, Activity, MonitorView, WatchView};
use crate::api::waits::WaitView;
use crate::cli::render::layout::duration;
use crate::cli::render::output::{ACTIVE, BAD, DIM, paint};
use crate::cli::render::{state, wait};
use crate::sources::github::actions::view::draw::framed;
use crate::sources::github::actions::view::rows;
use crate::sources::github::pulls::source::PullRequest;
use crate::sources::source::Source;

const MAX_PANEL_WIDTH: usize = 76;

pub struct WaitRows<'a> {
    pub board: &'a Board,
    pub options: DisplayOptions<'a>,
}

impl WaitRows<'_> {
    pub fn monitor(&self, monitor: &MonitorView) -> Row {
        let next = match (monitor.activity, monitor.next_run_at) {
            (Activity::Sleeping, Some(at)) if at <= self.options.now => "due".into(),
            (Activity::Sleeping, Some(at)) => format!("in {}", self.options.time_to(at)),
            (activity, _) => activity.to_string(),
        };
        let failure = monitor.last_run.iter().filter_map(|run| run.error.as_ref());
        let failure: String = failure
            .map(|why| paint(BAD, one_line(why)) + "  ")
            .collect();
        let every = duration(monitor.interval_ms);
        self.wait(
            format!("monitor {}", monitor.id),
            next,
            failure + &one_line(&monitor.description),
            format!("every {every}{}", self.expiry(monitor.expires_at)),
        )
    }

    pub fn watch(&self, watch: &WatchView) -> Row {
        // Prefer the target's state on the board: the daemon reports no change of the watching card
        // when only its target changes.
        let target = self.board.card(watch.target);
        let reported = || Some(watch.target_state?.to_string());
        let state = target.map(state::words).or_else(reported);
        let name = target.map_or(format!("card {}", watch.target), |card| {
            card.reference.clone()
        });
        let next = match watch.fires_at {
            Some(at) => format!("in {}", self.options.time_to(at)),
            None => "armed".into(),
        };
        let description = paint(DIM, one_line(&watch.description));
        let what = format!("until {name} is {}  {description}", watch.until);
        let state = state.unwrap_or("deleted".into());
        let right = format!("now {state}{}", self.expiry(watch.expires_at));
        self.wait(format!("watch {}", watch.id), next, what, right)
    }

    pub fn other_wait(&self, wait: &WaitView) -> Vec<Row> {
        let next = match wait.next_at {
            _ if wait.paused => "paused".into(),
            _ if wait.failing.is_some() => "failing".into(),
            Some(at) => format!("in {}", self.options.time_to(at)),
            None => "armed".into(),
        };
        let (mut what, mut status) = (one_line(&wait.description), one_line(&wait.status));
        // Where a pull request stands is shown also in a terminal with no room at the right edge.
        if wait.kind == PullRequest::VERB.kind && wait.failing.is_none() {
            what += &format!("  {}", paint(DIM, std::mem::take(&mut status)));
        }
        let row = self.wait(
            format!("{} {}", wait.kind, wait.id),
            next,
            what,
            status + &self.expiry(wait.expires_at),
        );
        let trouble = wait.failing.iter().map(|failing| {
            format!("{INDENT}{INDENT}{}", paint(BAD, one_line(&failing.trouble))).into()
        });
        [row].into_iter().chain(trouble).collect()
    }

    fn expiry(&self, at: Option<Timestamp>) -> String {
        let text = at.map(|at| format!(", expires in {}", self.options.time_to(at)));
        text.unwrap_or_default()
    }

    fn wait(&self, name: String, next: String, what: String, right: String) -> Row {
        let (name_width, next_width) = match self.options.width {
            MIN_WIDTH_FOR_ALIGNMENT.. => ("monitor 10".len(), "in 10m 00s".len()),
            _ => (0, 0),
        };
        let name = paint(DIM, format!("{name:name_width$}"));
        let next = paint(ACTIVE, format!("{next:next_width$}"));
        Row {
            text: format!("{INDENT}{name} {next}  {what}"),
            right: paint(DIM, right),
            keeps_right: false,
        }
    }

    pub fn actions(&self, watch: &ActionsView) -> Vec<Row> {
        let details = wait::actions_details(watch);
        let watches = self.board.cards.values().map(|one| one.armed.actions.len());
        let panel = rows::live(&details, watches.sum(), self.options.symbols);
        let width = self.options.width.saturating_sub(INDENT.len());
        let lines = framed(&panel, width.min(MAX_PANEL_WIDTH), self.options.now).into_iter();
        let mut lines: Vec<Row> = lines.map(|line| format!("{INDENT}{line}").into()).collect();
        lines[0].right = paint(DIM, &watch.watch_id);
        lines
    }
}
