//! GitHub's REST conventions: conditional requests, pages and rate limits.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::address::Repo;
use super::settings::Settings;
use super::world::{Fault, Head, Media, Request, World};
use crate::model::text::shorten;
use crate::model::time::{HOUR, Moment};

const ANSWER_BYTES: usize = 16 * 1024 * 1024;
const MESSAGE_BYTES: usize = 4096;
/// GitHub lists at most 1,000 runs of a commit. This only ends a server's endless links.
const PAGES: usize = 50;
/// The times in a rate limit's headers are rounded to it.
const SECOND: Duration = Duration::from_secs(1);

/// What GitHub last said at each address. Asking whether that still holds costs no quota.
pub type Answers = BTreeMap<String, Answer>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    etag: Option<String>,
    body: String,
    has_next: bool,
    pub asked_at: Moment,
}

pub struct Client<W> {
    pub world: W,
    pub settings: Settings,
    pub answers: Answers,
    /// When each rate-limited host may be asked again.
    limits: BTreeMap<String, Moment>,
}

impl<W: World> Client<W> {
    pub fn new(world: W, settings: Settings) -> Self {
        Self {
            world,
            settings,
            answers: Answers::new(),
            limits: BTreeMap::new(),
        }
    }

    /// `path` is what follows the repository's own.
    pub fn json<T: DeserializeOwned>(&mut self, repo: &Repo, path: &str) -> Result<T, Fault> {
        decode(&self.ask(repo, path, Media::Json)?.body)
    }

    /// Each page has its own ETag, since an unchanged first page says nothing about the second.
    pub fn pages<T: DeserializeOwned>(&mut self, repo: &Repo, path: &str) -> Result<Vec<T>, Fault> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut pages = Vec::new();
        for page in 1..=PAGES {
            let answer = self.ask(
                repo,
                &format!("{path}{joint}per_page=100&page={page}"),
                Media::Json,
            )?;
            pages.push(decode(&answer.body)?);
            if !answer.has_next {
                return Ok(pages);
            }
        }
        Err(Fault::Transport(format!(
            "a list has more than {PAGES} pages"
        )))
    }

    /// The whole hash of the commit whose hash starts with `prefix`.
    pub fn commit(&mut self, repo: &Repo, prefix: &str) -> Result<String, Fault> {
        let answer = self.ask(repo, &format!("/commits/{prefix}"), Media::Sha)?;
        Ok(answer.body.trim().to_owned())
    }

    pub fn download_log(
        &mut self,
        repo: &Repo,
        job: u64,
        log: &mut dyn Write,
    ) -> Result<(), Fault> {
        let request = Request {
            host: &repo.host,
            path: &repo.api_path(&format!("/actions/jobs/{job}/logs")),
            media: Media::Log,
            etag: None,
            timeout: self.settings.log_timeout,
        };
        self.exchange(&request, log, MESSAGE_BYTES).map(drop)
    }

    fn ask(&mut self, repo: &Repo, path: &str, media: Media) -> Result<Answer, Fault> {
        let path = repo.api_path(path);
        let address = format!("{}/{path}", repo.host);
        let held = self.answers.get(&address).cloned();
        let request = Request {
            host: &repo.host,
            path: &path,
            media,
            etag: held.as_ref().and_then(|held| held.etag.as_deref()),
            timeout: self.settings.request_timeout,
        };
        let (head, body) = self.exchange(&request, &mut io::sink(), ANSWER_BYTES)?;
        let asked_at = self.world.now().steady;
        let answer = match held {
            Some(held) if head.status == 304 => Answer { asked_at, ..held },
            _ => Answer {
                etag: head.header("etag").map(String::from),
                body: String::from_utf8_lossy(&body).into(),
                has_next: head
                    .header("link")
                    .is_some_and(|links| links.contains("rel=\"next\"")),
                asked_at,
            },
        };
        self.answers.insert(address, answer.clone());
        Ok(answer)
    }

    /// Streams the body to `sink`, and also returns its first `kept` bytes.
    fn exchange(
        &mut self,
        request: &Request,
        sink: &mut dyn Write,
        kept: usize,
    ) -> Result<(Head, Vec<u8>), Fault> {
        let now = self.world.now().steady;
        if let Some(until) = self.limits.get(request.host).filter(|until| **until > now) {
            return Err(Fault::RateLimited(Some(*until - now)));
        }
        let mut body = KeepStart {
            start: Vec::new(),
            kept,
            sink,
        };
        let head = self.world.get(request, &mut body)?;
        let Some(fault) = refusal(request.host, &head, &body.start) else {
            return Ok((head, body.start));
        };
        if let Fault::RateLimited(Some(wait)) = fault {
            self.limits
                .insert(request.host.into(), self.world.now().steady + wait);
        }
        Err(fault)
    }
}

fn decode<T: DeserializeOwned>(body: &str) -> Result<T, Fault> {
    serde_json::from_str(body).map_err(|error| {
        Fault::Transport(format!(
            "unexpected JSON: {}",
            shorten(&error.to_string(), 200)
        ))
    })
}

fn refusal(host: &str, head: &Head, body: &[u8]) -> Option<Fault> {
    #[derive(Deserialize)]
    struct Explanation {
        message: String,
    }
    if matches!(head.status, 200 | 304) {
        return None;
    }
    let phrase = || {
        http::StatusCode::from_u16(head.status)
            .ok()?
            .canonical_reason()
    };
    let message = match serde_json::from_slice::<Explanation>(body) {
        Ok(explanation) => shorten(&explanation.message, 300),
        Err(_) => phrase().unwrap_or("no reason given").into(),
    };
    let wait = limit_lasts(head);
    Some(match head.status {
        401 => Fault::NoLogin(host.into()),
        429 => Fault::RateLimited(wait),
        403 if wait.is_some() || message.to_lowercase().contains("rate limit") => {
            Fault::RateLimited(wait)
        }
        status => Fault::Status(status, message),
    })
}

/// Measured on GitHub's clock, which this machine's may not agree with.
fn limit_lasts(head: &Head) -> Option<Duration> {
    let number = |name| head.header(name)?.parse::<i64>().ok();
    let until_reset = || {
        let date = DateTimeParser::new()
            .parse_timestamp(head.header("date")?)
            .ok()?;
        let reset =
            number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0))?;
        Some(reset.saturating_sub(date.as_second()))
    };
    let seconds = number("retry-after").or_else(until_reset)?;
    Some(Duration::from_secs(seconds.max(0).unsigned_abs()).min(HOUR) + SECOND)
}

struct KeepStart<'a> {
    start: Vec<u8>,
    kept: usize,
    sink: &'a mut dyn Write,
}

impl Write for KeepStart<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.kept - self.start.len();
        self.start
            .extend_from_slice(&bytes[..bytes.len().min(room)]);
        self.sink.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
