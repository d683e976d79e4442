//! Reads an answer's status and headers for why it cannot be used.

use std::time::Duration;

use serde::Deserialize;

use super::backend::Head;
use super::fault::Fault;
use super::gh_output::leading_json;
use crate::model::text::shorten;
use crate::model::time::HOUR;

/// The first wait that GitHub asks for under a rate limit that does not say when it ends.
pub const UNSTATED_LIMIT: Duration = Duration::from_secs(60);
/// The hourly quota of requests that carry no token. Any login has at least 1,000.
pub const ANONYMOUS_QUOTA: u64 = 60;
/// Added to a wait, since the times in a rate limit's headers are rounded to seconds.
const SECOND: Duration = Duration::from_secs(1);

/// The fault that an answer reports, or `None` if the answer can be used.
pub fn refusal(host: &str, head: &Head, body: &[u8]) -> Option<Fault> {
    #[derive(Deserialize)]
    struct Explanation {
        message: String,
    }
    // When gh cannot read its token, it asks without one and does not say so.
    if head.header("x-ratelimit-limit").map(str::parse) == Some(Ok(ANONYMOUS_QUOTA)) {
        return Some(Fault::Anonymous(host.into()));
    }
    if matches!(head.status, 200 | 304) {
        return None;
    }
    let phrase = || {
        http::StatusCode::from_u16(head.status)
            .ok()?
            .canonical_reason()
    };
    let message = match leading_json::<Explanation>(body) {
        Ok(explanation) => shorten(&explanation.message, 300),
        Err(_) => phrase().unwrap_or("no reason given").into(),
    };
    let says = |words: [&str; 2]| {
        let message = message.to_lowercase();
        words.iter().any(|words| message.contains(words))
    };
    let (limit, stated) = (rate_limit(head), limit_lasts(head));
    Some(match head.status {
        401 if says(["requires authentication", "must authenticate"]) => {
            Fault::Anonymous(host.into())
        }
        401 => Fault::NoLogin(host.into()),
        429 => limit,
        403 if stated.is_some() || says(["rate limit", "abuse detection"]) => limit,
        status => Fault::Status(status, message),
    })
}

/// The fault for an answer that says that a rate limit is spent.
pub fn rate_limit(head: &Head) -> Fault {
    let stated = limit_lasts(head);
    Fault::RateLimited {
        wait: stated.unwrap_or(UNSTATED_LIMIT),
        is_stated: stated.is_some(),
    }
}

/// Whether the headers show that a token was sent. A server without rate limits may answer the same
/// with and without one.
pub fn shows_login(head: &Head) -> bool {
    ["x-ratelimit-limit", "x-oauth-scopes"]
        .iter()
        .any(|name| head.header(name).is_some())
}

/// How long a rate limit lasts, measured on GitHub's clock, which the local one may not agree with.
fn limit_lasts(head: &Head) -> Option<Duration> {
    let number = |name| head.header(name)?.parse::<i64>().ok();
    let until_reset = || {
        let date = head.date()?;
        let reset =
            number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
        Some(reset.saturating_sub(date.as_second()))
    };
    let seconds = number("retry-after").or_else(until_reset)?;
    Some(Duration::from_secs(seconds.max(0).unsigned_abs()).min(HOUR) + SECOND)
}
