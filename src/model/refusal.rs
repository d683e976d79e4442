//! Every reason for which the daemon refuses a call: its code, and a message with the next step.

use std::path::PathBuf;

use super::card::state::{Shelf, State, Until};
use super::ids::{CardId, WaitId};
use super::wait::family::Family;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "a monitor's command cannot use Stib. To wait for another card, have the agent run this \
         instead: stib when card REF"
    )]
    InsideMonitor,
    #[error("of Stib's verbs, a job may use only `stib emit`. Have the agent run this command")]
    InsideJob,
    #[error(
        "STIB_NONCE is not that of an agent that is running as you. If you are not an agent that \
         Stib started, unset STIB_NONCE"
    )]
    NonceUnknown,
    #[error(
        "the daemon cannot see the calling process, so it cannot tell whose it is. Call from the \
         daemon's PID namespace; if /proc is mounted with hidepid, add the daemon to its group"
    )]
    CallerUnseen,
    #[error(
        "this command comes from Codex, and does not say from which thread. Leave CODEX_THREAD_ID \
         as it is, and have the person run `stib setup codex`"
    )]
    CodexThreadUnnamed,
    #[error(
        "this session has armed no wait, and cannot change another card's. A person can, from a \
         plain terminal"
    )]
    SessionHasNoCard,
    #[error("this daemon serves only the user who started it. Unset STIB_SOCKET to use your own")]
    NotThisDaemonsUser,
    #[error("{0}")]
    AccountNotPermitted(String),
    #[error("an agent manages only its own card, {}. Leave out --card, or ask a person", .0.tag())]
    SelfScope(CardId),
    #[error("only a person can {0}. Say in your reply what you need, and end your turn")]
    PersonOnly(&'static str),
    #[error("only the owner of card {} can do this. Ask {owner} to, or to share it: stib cards share {card} USER", .card.tag())]
    NotOwner { card: CardId, owner: String },
    #[error("only its owner says who shares a card. Ask {0}")]
    OnlyOwnerShares(String),
    #[error("only {creator} says who the members of {key} are. Ask them")]
    OnlyCreatorSetsMembers { creator: String, key: String },
    #[error(
        "this folder is the project {key}, and you are not a member. Ask {owner} to add you: stib projects add-member USER"
    )]
    NotMember { key: String, owner: String },
    #[error("name the card with --card REF; `stib cards list` shows yours")]
    CardRequired,
    #[error("\"{0}\" is not a card reference. Write for example 905, '#905', id:905 or STIB-12")]
    ReferenceInvalid(String),
    #[error("there is no card {0} in your projects. `stib cards list` shows them")]
    CardNotFound(String),
    #[error("you are in no project with the key {0}. `stib projects list` shows yours")]
    ProjectNotFound(String),
    #[error(
        "you have {0} connections to the daemon open, which is the limit. Close some, and try again"
    )]
    ConnectionLimit(usize),
    #[error(
        "you have {0} cards, which is the limit. Delete some, or ask the admin to raise people.cards"
    )]
    CardLimit(usize),
    #[error(
        "your cards hold more than {0} bytes of undelivered events. Let them be delivered, or \
         remove their monitors; `stib why REF` shows what holds them"
    )]
    StorageLimit(usize),
    #[error(
        "the {what} is longer than {limit} {unit}. Shorten it, or put it in a file and name that"
    )]
    TooLong {
        what: &'static str,
        limit: usize,
        unit: &'static str,
    },
    #[error("{0}")]
    Invalid(String),
    #[error("{0} messages already wait for this card. Wait for its turn to end, or `stib stop` it")]
    MessageLimit(usize),
    #[error("card {} asks nothing: it is {state}. To give it a message, use `stib send`", .card.tag())]
    NothingToAnswer { card: CardId, state: State },
    #[error("{0}")]
    AnswerInvalid(String),
    #[error("the conversation is open in a terminal. Answer there")]
    AnswerInTerminal,
    #[error("the agent now asks something else. `stib cards get {0}` shows it")]
    RequestChanged(CardId),
    #[error("the conversation is open in a terminal. Close it first")]
    OpenInTerminal,
    #[error("card {0} has no start to move: it is {1}. Use `stib send`")]
    NoStartToMove(CardId, State),
    #[error("Stib learns the state of {0} by itself. `stib report` is for the `command` agent")]
    ReportUnsupported(String),
    #[error("only a card's own agent can report its state. Call this from the agent's script")]
    ReportNotFromAgent,
    #[error(
        "{agent} reports no {figure}, so Stib could not hold it to that limit. Leave out {flag}"
    )]
    LimitWithoutFigure {
        agent: String,
        figure: &'static str,
        flag: &'static str,
    },
    #[error("a card has at most {0} worktrees. Take one off with --detach")]
    WorktreeLimit(usize),
    #[error("a card cannot wait for itself. End your turn instead")]
    WaitSelf,
    #[error(
        "a {}'s command runs outside the agent's sandbox, with all of its owner's \
         permissions. If that is intended, add --allow-unsandboxed", .0.noun()
    )]
    UnsandboxedAckRequired(Family),
    #[error("the job did not start: {0}")]
    JobStartFailed(String),
    #[error(
        "there is no log of a job {0}. `stib waits` shows the jobs that run, and a job's event has its id"
    )]
    JobLogNotFound(WaitId),
    #[error("the interval must be from {min} to {max}, not {given}. Try --interval {nearest}")]
    IntervalInvalid {
        given: String,
        min: String,
        max: String,
        nearest: String,
    },
    #[error(
        "{} is outside the card's repository and worktrees, once links are resolved. Run this \
         from inside {}", .directory.display(), .home.display()
    )]
    CwdOutsideCard { directory: PathBuf, home: PathBuf },
    #[error("this card has {} {}, which is the limit. End one with `{} ID`; `stib waits` shows them", .1, .0.plural(), .0.ending_verb())]
    WaitLimit(Family, usize),
    #[error("{0}")]
    WaitInvalid(String),
    #[error("this card is {situation}, so nothing can wake it. A person can change that: {remedy}")]
    CardUnwakeable {
        family: Family,
        situation: String,
        remedy: String,
    },
    #[error(
        "--match is not a usable regular expression. Correct it, or escape its special characters: {0}"
    )]
    PatternInvalid(String),
    #[error("there is no {} {}; it may have ended. `{}` shows what is armed", .0.noun(), .1, .0.listing_command())]
    WaitNotFound(Family, WaitId),
    #[error("{id} is no {}. To end this {}: {}", .wanted.noun(), .actual.noun(), .actual.ending_command(*.id))]
    WaitOfOtherKind {
        id: WaitId,
        wanted: Family,
        actual: Family,
    },
    #[error("a card cannot watch itself. Name another; `stib cards list` shows them")]
    WatchSelf,
    #[error("there is no card {0} in this card's project. `stib cards list` shows them")]
    WatchTargetNotFound(String),
    #[error("card {} is not running: it is {state}. {advice}. `stib cards get {card}` shows its last reply", .card.tag())]
    WatchTargetNotRunning {
        card: CardId,
        state: State,
        advice: &'static str,
    },
    #[error(
        "watch {0} is on that card already, until it is {1}. To change it, first run: stib monitor unwatch {0}"
    )]
    WatchAlreadyArmed(WaitId, Until),
    #[error("card {} waits, itself or through others, for this one to be done, so neither would ever be. Use --until settled", .0.tag())]
    WatchCycle(CardId),
    #[error(
        "{0} of the cards that you started are not yet done, which is the limit. Wait for them with `stib when card`, and end your turn"
    )]
    DelegationLimit(usize),
    #[error(
        "a delegated card cannot delegate in turn. Start a card of your own with --can-delegate"
    )]
    NestedDelegation,
    #[error(
        "a card that you start gets your agent and permissions, and cannot delegate. Leave out \
         --agent, agent arguments, --allow-monitors and --can-delegate"
    )]
    DelegatedSetupDiffers,
    #[error("{0}")]
    Forbidden(String),
    #[error("card {} is {}. Bring it back first: stib cards restore {}", .0.tag(), .1, .0)]
    CardShelved(CardId, Shelf),
    #[error("a person stopped card {}, and only a person's message starts it again. Ask them", .0.tag())]
    CardParked(CardId),
    #[error("there is no column {name}. Choose one of: {known}")]
    ColumnNotFound { name: String, known: String },
    #[error(
        "the column {0} has cards, which may be archived or trashed ones. Move or delete them first; `stib cards list --all` shows them"
    )]
    ColumnNotEmpty(String),
    #[error("the project has no {0} column. Add one: stib columns add NAME --{0}")]
    NoColumnOfKind(&'static str),
    #[error("a project has at most {0} columns. Remove one first")]
    ColumnLimit(usize),
    #[error("there is a column called {0}. Choose another name")]
    ColumnExists(String),
    #[error("the key {0} is taken. Choose another")]
    KeyTaken(String),
    #[error("that folder is your project {0} already. Use that one")]
    FolderIsProject(String),
    #[error("this folder is not in the project {key}. Run this from inside {}", .path.display())]
    FolderOutsideProject { key: String, path: PathBuf },
    #[error("{0}")]
    AlreadyExists(String),
    #[error("there is no user {0} on this machine. Give a login name")]
    UserNotFound(String),
    #[error("{0} is not a member of the project. `stib projects list` shows who is")]
    MemberNotFound(String),
    #[error("a project has at most {0} members. Remove one first")]
    MemberLimit(usize),
    #[error("a project keeps its last member. Add another first")]
    LastMember,
    #[error("{0} has no project agent. Make one: stib projects agent start")]
    ProjectAgentNotFound(String),
    #[error("{key} has a project agent. Talk to it: stib send {agent} TEXT")]
    ProjectAgentExists { key: String, agent: CardId },
    #[error("the project agent lives in a passive column. Choose one of those")]
    ProjectAgentInActiveColumn,
    #[error("you are in {0} projects, which is the limit. Ask the admin to raise people.projects")]
    ProjectLimit(usize),
    #[error("only root manages accounts. Run this with sudo")]
    AccountsNeedRoot,
    #[error("only the system service has accounts. Use `stib cards delete` on your own daemon")]
    AccountsNeedSystemService,
    #[error(
        "no removed account has the name or id {0}. Give an id that `stib accounts list` shows"
    )]
    RemovedAccountNotFound(String),
    #[error(
        "several removed accounts have the name {0}. Give an id that `stib accounts list` shows"
    )]
    RemovedAccountAmbiguous(String),
    #[error(
        "{0} has nothing in Stib to set aside. `stib accounts list` shows what is set aside already"
    )]
    NothingToSetAside(String),
    #[error("the daemon cannot start a worker as you: {0}")]
    WorkerFailed(String),
    #[error(
        "the daemon cannot start a worker as you: too many of yours are busy. Try again shortly"
    )]
    TooManyWorkers,
    #[error("Stib cannot use its database, and nothing was changed: {0}")]
    StorageFailed(String),
    #[error(
        "Stib cannot use its database, and nothing was changed: the disk is nearly full. Free some \
         space, and try again"
    )]
    DiskFull,
    #[error(
        "stibd cannot start, because of its settings or its database. `systemctl{0} status stibd` says why"
    )]
    CannotStart(&'static str),
}

impl Refusal {
    pub fn code(&self) -> &'static str {
        match self {
            Self::InsideMonitor | Self::InsideJob | Self::NonceUnknown | Self::CallerUnseen => {
                "UNAUTHENTICATED"
            }
            Self::NotThisDaemonsUser
            | Self::SelfScope(_)
            | Self::PersonOnly(_)
            | Self::Forbidden(_)
            | Self::NotOwner { .. }
            | Self::OnlyOwnerShares(_)
            | Self::OnlyCreatorSetsMembers { .. }
            | Self::CodexThreadUnnamed
            | Self::SessionHasNoCard
            | Self::ReportNotFromAgent
            | Self::NestedDelegation
            | Self::DelegatedSetupDiffers
            | Self::AccountsNeedRoot
            | Self::AccountsNeedSystemService => "FORBIDDEN",
            Self::AccountNotPermitted(_) => "ACCOUNT_NOT_PERMITTED",
            Self::NotMember { .. } | Self::MemberNotFound(_) => "NOT_A_MEMBER",
            Self::CardRequired => "CARD_REQUIRED",
            Self::ReferenceInvalid(_) => "CARD_REF_INVALID",
            Self::CardNotFound(_) => "CARD_NOT_FOUND",
            Self::ProjectNotFound(_) => "PROJECT_NOT_FOUND",
            Self::ConnectionLimit(_) => "CONNECTION_LIMIT_REACHED",
            Self::CardLimit(_) => "CARD_LIMIT_REACHED",
            Self::StorageLimit(_) => "STORAGE_LIMIT_REACHED",
            Self::TooLong { .. } => "INPUT_TOO_LARGE",
            Self::Invalid(_)
            | Self::OpenInTerminal
            | Self::NoStartToMove(..)
            | Self::ReportUnsupported(_)
            | Self::WorktreeLimit(_)
            | Self::NoColumnOfKind(_)
            | Self::ColumnLimit(_)
            | Self::FolderOutsideProject { .. }
            | Self::MemberLimit(_)
            | Self::LastMember
            | Self::ProjectAgentInActiveColumn
            | Self::RemovedAccountNotFound(_)
            | Self::RemovedAccountAmbiguous(_)
            | Self::NothingToSetAside(_) => "INVALID_ARGUMENT",
            Self::MessageLimit(_) => "MESSAGE_LIMIT_REACHED",
            Self::NothingToAnswer { .. } => "NOTHING_TO_ANSWER",
            Self::AnswerInvalid(_) | Self::AnswerInTerminal | Self::RequestChanged(_) => {
                "ANSWER_INVALID"
            }
            Self::LimitWithoutFigure { .. } => "LIMIT_UNSUPPORTED",
            Self::WaitSelf => "WAIT_SELF",
            Self::UnsandboxedAckRequired(_) => "MONITOR_UNSANDBOXED_ACK_REQUIRED",
            Self::JobStartFailed(_) => "JOB_START_FAILED",
            Self::JobLogNotFound(_) => "WAIT_NOT_FOUND",
            Self::IntervalInvalid { .. } => "MONITOR_INTERVAL_INVALID",
            Self::CwdOutsideCard { .. } => "MONITOR_CWD_OUTSIDE_CARD",
            Self::WaitLimit(family, _) => match family {
                Family::Monitor => "MONITOR_LIMIT_REACHED",
                Family::CardWatch => "CARD_WATCH_LIMIT_REACHED",
                Family::Actions => "ACTIONS_WATCH_LIMIT_REACHED",
                Family::When | Family::Job | Family::PullRequest => "WAIT_LIMIT_REACHED",
            },
            Self::WaitInvalid(_) => "WAIT_INVALID",
            Self::CardUnwakeable { family, .. } => match family {
                Family::Monitor => "MONITOR_CARD_INACTIVE",
                Family::CardWatch => "CARD_WATCH_CARD_INACTIVE",
                Family::Actions => "ACTIONS_WATCH_CARD_INACTIVE",
                Family::When | Family::Job | Family::PullRequest => "WAIT_CARD_INACTIVE",
            },
            Self::PatternInvalid(_) => "MONITOR_MATCH_INVALID",
            Self::WaitNotFound(wanted, _) | Self::WaitOfOtherKind { wanted, .. } => match wanted {
                Family::Monitor => "MONITOR_NOT_FOUND",
                Family::CardWatch => "CARD_WATCH_NOT_FOUND",
                Family::Actions => "ACTIONS_WATCH_NOT_FOUND",
                Family::When | Family::Job | Family::PullRequest => "WAIT_NOT_FOUND",
            },
            Self::WatchSelf => "CARD_WATCH_SELF",
            Self::WatchTargetNotFound(_) => "CARD_WATCH_TARGET_NOT_FOUND",
            Self::WatchTargetNotRunning { .. } => "CARD_WATCH_TARGET_NOT_RUNNING",
            Self::WatchAlreadyArmed(..) => "CARD_WATCH_ALREADY_ARMED",
            Self::WatchCycle(_) => "CARD_WATCH_CYCLE",
            Self::DelegationLimit(_) => "DELEGATION_LIMIT_REACHED",
            Self::CardShelved(..) => "CARD_INACTIVE",
            Self::CardParked(_) => "CARD_PARKED",
            Self::ColumnNotFound { .. } => "COLUMN_NOT_FOUND",
            Self::ColumnNotEmpty(_) => "COLUMN_NOT_EMPTY",
            Self::AlreadyExists(_)
            | Self::ColumnExists(_)
            | Self::KeyTaken(_)
            | Self::FolderIsProject(_)
            | Self::ProjectAgentExists { .. } => "ALREADY_EXISTS",
            Self::UserNotFound(_) => "USER_NOT_FOUND",
            Self::ProjectAgentNotFound(_) => "PROJECT_AGENT_NOT_FOUND",
            Self::ProjectLimit(_) => "PROJECT_LIMIT_REACHED",
            Self::WorkerFailed(_) | Self::TooManyWorkers => "WORKER_FAILED",
            Self::StorageFailed(_) | Self::DiskFull => "STORAGE_FAILED",
            Self::CannotStart(_) => "DAEMON_UNREACHABLE",
        }
    }

    /// The card's state, for the refusals that report it in their JSON.
    pub fn state(&self) -> Option<State> {
        match self {
            Self::NothingToAnswer { state, .. } | Self::WatchTargetNotRunning { state, .. } => {
                Some(*state)
            }
            _ => None,
        }
    }

    /// Refuses `text` if it is longer than `limit` bytes.
    pub fn check_length(what: &'static str, text: &str, limit: usize) -> Result<(), Self> {
        let unit = "bytes";
        if text.len() > limit {
            return Err(Self::TooLong { what, limit, unit });
        }
        Ok(())
    }
}
