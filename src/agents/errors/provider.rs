//! Classifies the error of a failed model request: quota, outage, login, full context or other.
//! Most agents pass on their provider's message and little else, so the message has to decide.

use super::reset_time::reset_time;
use crate::model::agent::{Cause, Ending};
use crate::sys::clock::wall_time;

/// Phrases of whole words, in the form that [`normalized_words`] gives. A `*` stands for a few
/// words.
type Phrases = &'static [&'static str];

/// The most words that a `*` stands for.
const GAP_WORDS: usize = 5;

/// Errors that have the words or the status of a limit, but that no waiting fixes.
const PERMANENT: Phrases = &["disk quota", "not available on * plan"];
/// Errors that name a quota, but mean a rate limit that passes within minutes.
const BRIEF_LIMIT: Phrases = &[
    "not your usage limit",
    "per minute",
    "per min",
    "per second",
    "e g check quota",
];
const QUOTA_SPENT: Phrases = &[
    "usage limit",
    "usage limits",
    "hit your * limit",
    "reached your * limit",
    "reached today s * limit",
    "hour limit",
    "daily * limit",
    "weekly * limit",
    "monthly * limit",
    "limit exhausted",
    "per day",
    "allowance",
    "quota",
    "exhausted your",
    "out of * usage",
    "extra usage",
    "out of budget",
    "spend limit",
    "spending limit",
    "billing * limit",
    "billing error",
    "credits",
    "credit balance",
    "available balance",
    "insufficient * balance",
    "insufficient funds",
    "payment required",
    // Z.ai may word its error in Chinese.
    "code 1308",
];
const CONTEXT_FULL: Phrases = &[
    "prompt * too long",
    "input * too long",
    "prompt exceeds",
    "request too large",
    "request entity too large",
    "body exceeds",
    "context length",
    "context window",
    "context size",
    "context limit",
    "context overflow",
    "context exceeds",
    "too large to compact",
    "token count * exceeds",
    "maximum prompt length",
    "input length",
    "reduce the length",
    "model token limit",
    "token limit exceeded",
    "too many tokens",
    // Cerebras says no more than this.
    "400 * no body",
];
const THROTTLED: Phrases = &[
    "rate limit",
    "rate limited",
    "rate limits",
    "ratelimit",
    "too many requests",
    "throttling",
    "throttled",
    "rate increased",
    "slow down",
    "resource * exhausted",
    "retry delay",
];
const OVERLOADED: Phrases = &[
    "overloaded",
    "server * busy",
    "servers * busy",
    "high demand",
    "high load",
    "capacity",
    "server error",
    "server had an error",
    "internal error",
    "type api error",
    "bad gateway",
    "service * unavailable",
    "temporarily unavailable",
    "usage unavailable",
    "user unavailable",
    "provider returned * error",
    "finish reason error",
    "stopped with error",
    "malformed response",
    "empty response",
    "model stream error",
    "upstream",
    "try * again later",
    "try your request again",
    "retry your request",
    "repeat the request",
    "retry after",
    "failure while generating",
];
const UNREACHABLE: Phrases = &[
    "connection * error",
    "connection * failed",
    "connection * refused",
    "connection * reset",
    "connection * lost",
    "connection * closed",
    "unable to connect",
    "cannot connect",
    "could not connect",
    "failed to connect",
    "network * error",
    "network * failed",
    "waiting for network",
    "unreachable",
    "fetch failed",
    "failed to fetch",
    "error sending request",
    "failed reason",
    "timeout",
    "timed out",
    "deadline exceeded",
    "terminated",
    "socket hang up",
    "other side closed",
    "websocket",
    "web socket",
    "stream * ended",
    "stream * closed",
    "stream * failed",
    "stream * disconnected",
    "stream * interrupted",
    "stream * canceled",
    "stream * cut short",
    "before it was complete",
    "did not get a response",
    "certificate",
    "getaddrinfo",
    "enotfound",
    "eai again",
    "econnrefused",
    "econnreset",
    "econnaborted",
    "etimedout",
    "enetunreach",
    "ehostunreach",
    "epipe",
];
const LOGIN: Phrases = &[
    "not logged in",
    "run login",
    "use login",
    "log in again",
    "login again",
    "sign in again",
    "signing in again",
    "re authenticate",
    "reauthenticate",
    "authentication * required",
    "authentication * failed",
    "authentication error",
    "failed to authenticate",
    "auth error",
    "unauthenticated",
    "not authenticated",
    "login required",
    "unauthorized",
    "no api key",
    "invalid * api key",
    "incorrect api key",
    "api key * invalid",
    "api key * not valid",
    "api key * missing",
    "api key * expired",
    "invalid * credentials",
    "load * credentials",
    "invalid bearer token",
    "security token",
    "token * expired",
    "token * revoked",
    "expired token",
    "refresh token",
    "refresh failed",
    "invalid grant",
];
/// A 403 with one of these phrases rejects the content, so it is no login problem.
const CONTENT_REFUSED: Phrases = &["moderation", "flagged", "content policy", "guardrail"];

/// Classifies an error by its message. `status` is the HTTP status, if the agent gives it
/// separately.
pub fn ending_of(reason: &str, status: Option<u64>) -> Ending {
    let words = normalized_words(reason);
    let says = |phrases| has_any(&words, phrases);
    let status = status.or_else(|| quoted_status(&words));
    let cause = match status {
        Some(401) => Cause::Login,
        Some(413) => return Ending::ContextFull(reason.into()),
        _ if says(PERMANENT) => return Ending::Error(reason.into()),
        // Google lists the limit of a minute beside that of a day when both are spent.
        _ if says(BRIEF_LIMIT) && !says(&["per day"]) => Cause::Overloaded,
        _ if status == Some(402) || says(QUOTA_SPENT) => Cause::Quota,
        Some(429) => Cause::Overloaded,
        _ if says(CONTEXT_FULL) && !says(THROTTLED) => return Ending::ContextFull(reason.into()),
        Some(500..) => Cause::Overloaded,
        Some(407 | 408) => Cause::Unreachable,
        Some(403) if !says(CONTENT_REFUSED) => Cause::Login,
        // Checked before the login, because renewing a login also fails without a network.
        None if says(UNREACHABLE) => Cause::Unreachable,
        _ if says(LOGIN) => Cause::Login,
        None if says(THROTTLED) || says(OVERLOADED) => Cause::Overloaded,
        _ => return Ending::Error(reason.into()),
    };
    waiting_for(cause, reason)
}

/// Like [`ending_of`], for an agent that also names the kind of error. The names below are those of
/// Claude Code, Codex and opencode.
pub fn ending_of_kind(kind: &str, reason: &str, status: Option<u64>) -> Ending {
    let by_words = ending_of(reason, status);
    let cause = match kind {
        "contextWindowExceeded" | "ContextOverflowError" => {
            return Ending::ContextFull(reason.into());
        }
        "model_not_found"
        | "max_output_tokens"
        | "modelNotFound"
        | "sessionBudgetExceeded"
        | "sandboxError"
        | "cyberPolicy"
        | "bioPolicy"
        | "misalignmentPolicyViolation"
        | "inferenceHookDenied"
        | "tooManyDenials" => return Ending::Error(reason.into()),
        "billing_error"
        | "usageLimitExceeded"
        | "apiKeySpendLimitExceeded"
        | "projectSpendLimitExceeded"
        | "organizationSpendLimitExceeded" => Cause::Quota,
        // The kinds below are broad, so a message that can be classified is more exact.
        _ if !matches!(by_words, Ending::Error(_)) => return by_words,
        "authentication_failed"
        | "oauth_org_not_allowed"
        | "verification_required"
        | "cloud_credential_error"
        | "gateway_signin_required"
        | "org_signin_ended"
        | "unauthorized"
        | "ProviderAuthError" => Cause::Login,
        "rate_limit"
        | "overloaded"
        | "server_error"
        | "rateLimitExceeded"
        | "serverOverloaded"
        | "internalServerError"
        | "flexUnavailable"
        | "policyCapacityUnavailable" => Cause::Overloaded,
        "remote_settings_required_unavailable"
        | "org_config_required_unavailable"
        | "httpConnectionFailed"
        | "responseStreamConnectionFailed"
        | "responseStreamDisconnected"
        | "responseTooManyFailedAttempts"
            if status.is_none_or(|status| status < 400) =>
        {
            Cause::Unreachable
        }
        _ => return by_words,
    };
    waiting_for(cause, reason)
}

fn waiting_for(cause: Cause, reason: &str) -> Ending {
    let resets_at = reset_time(reason, wall_time(), None);
    let reason = reason.into();
    match cause {
        Cause::Quota => Ending::Quota { reason, resets_at },
        cause => Ending::Outage { cause, reason },
    }
}

/// Whether `text` has one of `phrases`, whatever its case and punctuation.
pub fn mentions(text: &str, phrases: Phrases) -> bool {
    has_any(&normalized_words(text), phrases)
}

/// Splits `text` into lower-case words, without URLs. `rate_limit` and `RateLimit` are two words
/// each.
fn normalized_words(text: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    let mut is_address = false;
    for (at, character) in text.char_indices() {
        is_address &= !character.is_whitespace() && !"\"'\\,".contains(character);
        is_address |= text[at..].starts_with("://");
        if !character.is_alphanumeric() || (previous.is_lowercase() && character.is_uppercase()) {
            spaced.push(' ');
        }
        if character.is_alphanumeric() && !is_address {
            spaced.extend(character.to_lowercase());
        }
        previous = character;
    }
    spaced.split_whitespace().map(String::from).collect()
}

fn has_any(words: &[String], phrases: Phrases) -> bool {
    phrases.iter().any(|phrase| {
        let phrase: Vec<&str> = phrase.split(' ').collect();
        (0..words.len()).any(|at| starts_with(&words[at..], &phrase))
    })
}

fn starts_with(words: &[String], phrase: &[&str]) -> bool {
    match (phrase, words) {
        ([], _) => true,
        (["*", rest @ ..], _) => {
            (0..=GAP_WORDS.min(words.len())).any(|gap| starts_with(&words[gap..], rest))
        }
        ([wanted, rest @ ..], [word, others @ ..]) => wanted == word && starts_with(others, rest),
        (_, []) => false,
    }
}

/// The HTTP status in a message: a number that comes first, or follows a word such as "status". Any
/// other number may be a count.
fn quoted_status(words: &[String]) -> Option<u64> {
    let before = ["error"]
        .into_iter()
        .chain(words.iter().map(String::as_str));
    (before.zip(words))
        .filter(|(before, _)| ["error", "status", "code", "http"].contains(before))
        .filter_map(|(_, word)| word.parse().ok())
        .find(|status| (400..600).contains(status))
}
