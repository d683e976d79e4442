//! The steps that every verb that arms a wait shares.

use crate::agents;
use crate::api::calls::Call;
use crate::api::replies::Status;
use crate::api::waits::{Armed, EmitView, WaitSpec, Warned};
use crate::cli::arguments::WaitFlags;
use crate::cli::caller::identity::can_arm;
use crate::cli::outcome::{Outcome, Printed};
use crate::cli::render::layout::relative;
use crate::cli::render::output::{BOLD, note, paint};
use crate::cli::setup::adoption::find_for_arming;
use crate::client::caveat::caveat;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::config::credentials;
use crate::model::agent::AgentKind;
use crate::model::ids::CardId;
use crate::model::text::shorten;
use crate::sources::github::pulls::source::PullRequest;
use crate::sources::job::Job;
use crate::sources::log::{self, Log};
use crate::sources::source::Source;

pub const END_TURN: &str = "End your turn now.";
/// How much of an earlier emit's text is shown.
const EMIT_TEXT_CHARS: usize = 300;

/// Variables that `gh` may rely on in this shell. The daemon's watch does not get those that are
/// secrets, unless they are in the env file.
const GH_VARIABLES: [&str; 6] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "HTTPS_PROXY",
    "https_proxy",
];

/// A connection over which to arm a wait, and the daemon's status from just before.
pub struct ArmingClient {
    pub daemon: Daemon,
    pub status: Status,
}

impl ArmingClient {
    /// Connects to the daemon. If the caller is a session in a terminal, this gives it a card.
    pub fn begin() -> Result<Self, Failure> {
        let mut daemon = find_for_arming()?;
        let status = daemon.status()?;
        Ok(Self { daemon, status })
    }

    pub fn has_feature(&self, name: &str) -> bool {
        self.status.features.iter().any(|feature| feature == name)
    }

    /// Arms a wait with `ArmWait`.
    pub fn arm(card: Option<String>, wait: WaitSpec) -> Outcome {
        Self::arm_saying(card, wait, END_TURN)
    }

    /// As [`Self::arm`], with `next_step` as what an agent is told to do now if the wait is new.
    pub fn arm_saying(card: Option<String>, wait: WaitSpec, next_step: &str) -> Outcome {
        let (mut arming, is_restart) = (Self::begin()?, wait.restart);
        let armed: Armed = arming.daemon.call(&Call::ArmWait {
            card,
            wait: Box::new(wait),
        })?;
        if armed.armed {
            arming.warn_if_wait_may_pause(armed.wait.card);
        }
        let next_step = if armed.existing { END_TURN } else { next_step };
        let text = describe(&armed, is_restart, arming.status.card.map(|_| next_step));
        Ok(Printed::new(&armed.wait, text)
            .with("armed", armed.armed)
            .with("existing", armed.existing)
            .with("holds", armed.holds)
            .with("sameAs", armed.same_as)
            .with("lastEmit", armed.last_emit))
    }

    /// Warns, once for each card, if its waits will pause at a logout or a reboot.
    pub fn warn_if_wait_may_pause(&mut self, card: CardId) {
        let mark = Call::MarkWarned {
            card: Some(card.to_string()),
        };
        if let Some(caveat) = caveat(&self.status)
            && !self
                .daemon
                .call(&mark)
                .is_ok_and(|card: Warned| card.was_warned)
        {
            note(&caveat);
        }
        if !self.has_feature("waits") {
            note("the running stibd is older than its workers, which may fail. Restart it");
        }
    }

    /// The line that tells an agent to end its turn, finished by `when`. `None` for a person.
    pub fn end_turn_advice(&self, when: &str) -> Option<String> {
        let advice = |_| format!("End your turn now. Stib resumes this conversation {when}.");
        self.status.card.map(advice)
    }
}

/// Names the secrets of the caller's shell that its command will not get. Only a person is told. An
/// agent's secrets come from the env file, or were listed when its session became a card.
pub fn note_secrets_left_behind() {
    if !can_arm()
        && let Ok(file) = credentials::env_file()
        && let Some(advice) = credentials::advice(&file)
    {
        note(&advice);
    }
}

/// The advice for a caller whose `gh` may rely on secrets that a card's watch will not get.
pub fn lost_gh_variables() -> Result<Option<String>, Failure> {
    let missing = credentials::missing(&credentials::env_file().map_err(Failure::config)?);
    let lost = GH_VARIABLES
        .into_iter()
        .filter(|name| missing.iter().any(|secret| secret == name));
    let lost = Vec::from_iter(lost).join(" ");
    Ok((!lost.is_empty()).then(|| {
        format!(
            "the watch does not get this shell's {lost}. If gh needs that: stib env keep {lost}"
        )
    }))
}

/// Tells an agent whose session cannot arm a wait why its watch blocks.
pub fn note_why_watch_blocks() {
    if let Some(agent) = agents::marked_in_environment().map(AgentKind::name) {
        note(&format!(
            "this session is not set up for Stib, so the watch blocks. After `stib setup {agent}`, a new session can end its turn and be resumed"
        ));
    }
}

/// Refuses an option that only a card's watch has.
pub fn refuse_expiry_without_card(flags: &WaitFlags) -> Result<(), Failure> {
    match flags.expires_ms {
        Some(_) => Err(Failure::usage(
            "with no card the watch blocks, and has no --expires. Give --card REF, or run it under `timeout`",
        )),
        None => Ok(()),
    }
}

/// `next_step` is `None` for a person.
fn describe(reply: &Armed, is_restart: bool, next_step: Option<&str>) -> String {
    let is_agent = next_step.is_some();
    let Armed {
        wait,
        armed,
        existing,
        ..
    } = reply;
    if !armed {
        return format!(
            "Not armed: {}",
            reply.holds.as_deref().unwrap_or("it has ended already")
        );
    }
    let is_job = wait.kind == Job::VERB.kind;
    let name = paint(
        BOLD,
        format!("{} {}", if is_job { "job" } else { "wait" }, wait.id),
    );
    let whom = if is_agent {
        "you".into()
    } else {
        format!("card {}", wait.card)
    };
    let mut text = match (is_job, existing) {
        (false, false) => format!("Armed {name}"),
        (false, true) => format!("Already armed as {name}"),
        (true, false) if is_restart => {
            format!("Started {name}, in place of any job with this command")
        }
        (true, false) => format!("Started {name}"),
        (true, true) => format!(
            "Already running as {name}, since {} (--restart replaces it)",
            relative(wait.created_at)
        ),
    };
    if wait.server {
        return text + ". It is ready.";
    }
    text += &format!(": Stib wakes {whom} {}.", wait.condition);
    if wait.kind == Log::VERB.kind && wait.status == log::ABSENT {
        text += &format!(" That file {}.", wait.status);
    }
    if let Some(failing) = &wait.failing {
        text += &format!(" It is failing, and {}.", failing.trouble);
    }
    if let Some(other) = reply.same_as {
        text += &match wait.kind == PullRequest::VERB.kind {
            true => format!(" Wait {other} watches the same pull request."),
            false => format!(" Job {other} runs the same command."),
        };
        text += &format!(" To end that one: stib cancel {other}.");
    }
    let Some(EmitView {
        at,
        sender,
        text: said,
    }) = &reply.last_emit
    else {
        return text + &next_step.map(|step| format!(" {step}")).unwrap_or_default();
    };
    text += &format!(
        " It was last emitted {}, by {sender}. If that is the one: stib cancel {}.",
        relative(*at),
        wait.id
    );
    text += if is_agent {
        " If not, end your turn now."
    } else {
        ""
    };
    match said.is_empty() {
        true => text,
        false => format!("{text}\n| {}", shorten(said, EMIT_TEXT_CHARS)),
    }
}
