//! GitHub's conventions: conditional requests, pages and rate limits.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::address::Repo;
use super::backend::{Backend, Head, Media, Query, Request};
use super::fault::Fault;
use super::gh_output::leading_json;
use super::graphql::Reply;
use super::refusal::{UNSTATED_LIMIT, rate_limit, refusal, shows_login};
use crate::model::text::shorten;
use crate::model::time::Moment;

const ANSWER_BYTES: usize = 16 * 1024 * 1024;
const MESSAGE_BYTES: usize = 4096;
/// GitHub lists at most 1,000 runs of a commit. This limit only guards against endless `next`
/// links.
const MAX_PAGES: usize = 50;
const LONGEST_UNSTATED_LIMIT: Duration = Duration::from_secs(16 * 60);
/// An API path that needs a login.
pub const USER: &str = "user";
pub const WHOLE_SHA: usize = 40;

/// GitHub's last answer at each address. Revalidating one by its ETag costs no quota.
pub type Answers = BTreeMap<String, Answer>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    etag: Option<String>,
    body: String,
    has_next: bool,
    pub asked_at: Moment,
}

pub struct Client<B> {
    pub backend: B,
    request_timeout: Duration,
    pub answers: Answers,
    /// The last rate limit on each quota.
    limits: BTreeMap<Quota, Limit>,
}

/// Each host has one quota for REST and one for GraphQL.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Quota {
    host: String,
    is_graph: bool,
}

impl Quota {
    fn of(request: &Request) -> Self {
        Self {
            host: request.host.into(),
            is_graph: matches!(request.media, Media::Graph(_)),
        }
    }
}

struct Limit {
    until: Moment,
    wait: Duration,
}

impl<B: Backend> Client<B> {
    pub fn new(backend: B, request_timeout: Duration) -> Self {
        Self {
            backend,
            request_timeout,
            answers: Answers::new(),
            limits: BTreeMap::new(),
        }
    }

    /// Fetches JSON from `path`, which is relative to the repository's API path.
    pub fn json<T: DeserializeOwned>(&mut self, repo: &Repo, path: &str) -> Result<T, Fault> {
        decode(&self.ask(repo, path, Media::Json)?.body)
    }

    /// Fetches every page of a list. Each page has its own ETag, since an unchanged first page says
    /// nothing about the second.
    pub fn pages<T: DeserializeOwned>(&mut self, repo: &Repo, path: &str) -> Result<Vec<T>, Fault> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let mut pages = Vec::new();
        for page in 1..=MAX_PAGES {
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
            "a list has more than {MAX_PAGES} pages"
        )))
    }

    /// The whole hash of the commit whose hash starts with `prefix`.
    pub fn commit(&mut self, repo: &Repo, prefix: &str) -> Result<String, Fault> {
        let answer = self.ask(repo, &format!("/commits/{prefix}"), Media::Sha)?;
        // A wrapper around gh may print more after the hash.
        Ok(answer.body.trim().chars().take(WHOLE_SHA).collect())
    }

    /// Streams the plain text at `path` to `log`, without caching it.
    pub fn download_log(
        &mut self,
        repo: &Repo,
        path: &str,
        timeout: Duration,
        log: &mut dyn Write,
    ) -> Result<(), Fault> {
        let request = Request {
            host: &repo.host,
            path: &repo.api_path(path),
            media: Media::Log,
            etag: None,
            timeout,
        };
        self.exchange(&request, log, MESSAGE_BYTES).map(drop)
    }

    /// Runs a GraphQL query. Its errors are in the reply, since data may come with them.
    pub fn query(&mut self, host: &str, query: Query) -> Result<Reply, Fault> {
        let request = Request {
            host,
            // With a slash in front, gh would take an enterprise server's REST path.
            path: "graphql",
            media: Media::Graph(query),
            etag: None,
            timeout: self.request_timeout,
        };
        let (head, body) = self.exchange(&request, &mut io::sink(), ANSWER_BYTES)?;
        if body.len() == ANSWER_BYTES {
            return Err(Fault::TooLarge);
        }
        let reply = Reply {
            date: head.date(),
            bytes: body.len(),
            ..decode(&String::from_utf8_lossy(&body))?
        };
        match reply.is_rate_limited() {
            true => Err(self.hold_back(&request, rate_limit(&head))),
            false => Ok(reply),
        }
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
            timeout: self.request_timeout,
        };
        let (head, body) = self.exchange(&request, &mut io::sink(), ANSWER_BYTES)?;
        let asked_at = self.backend.now().steady;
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
        let now = self.backend.now().steady;
        if let Some(limit) = self
            .limits
            .get(&Quota::of(request))
            .filter(|limit| limit.until > now)
        {
            return Err(Fault::RateLimited {
                wait: limit.until - now,
                is_stated: true,
            });
        }
        let mut body = KeepStart {
            start: Vec::new(),
            kept,
            sink,
        };
        let head = self.backend.get(request, &mut body)?;
        match refusal(request.host, &head, &body.start) {
            None => Ok((head, body.start)),

            // A log's 404 may come from the storage, which knows no logins.
            Some(fault @ Fault::Status(404, _))
                if request.media != Media::Log && request.path != USER && !shows_login(&head) =>
            {
                Err(self.missing_login(request.host).unwrap_or(fault))
            }
            Some(fault) => Err(self.hold_back(request, fault)),
        }
    }

    /// If `fault` is a rate limit, pauses the requests on its quota, and returns it with the pause. A
    /// limit that states no end and is hit again at once gets twice the pause each time.
    fn hold_back(&mut self, request: &Request, fault: Fault) -> Fault {
        let Fault::RateLimited { wait, is_stated } = fault else {
            return fault;
        };
        let (now, quota) = (self.backend.now().steady, Quota::of(request));
        let last = self.limits.get(&quota);
        let wait = match last.filter(|last| !is_stated && now - last.until < UNSTATED_LIMIT) {
            Some(last) => (2 * last.wait).clamp(wait, LONGEST_UNSTATED_LIMIT),
            None => wait,
        };
        let until = now + wait;
        self.limits.insert(quota, Limit { until, wait });
        Fault::RateLimited { wait, is_stated }
    }

    /// After a 404, checks whether the login is missing, which makes a private repository look
    /// absent.
    fn missing_login(&mut self, host: &str) -> Option<Fault> {
        let request = Request {
            host,
            path: USER,
            media: Media::Json,
            etag: None,
            timeout: self.request_timeout,
        };
        let fault = self
            .exchange(&request, &mut io::sink(), MESSAGE_BYTES)
            .err();
        fault.filter(|fault| !matches!(fault, Fault::Status(400..500, _)))
    }
}

fn decode<T: DeserializeOwned>(body: &str) -> Result<T, Fault> {
    leading_json(body.as_bytes()).map_err(|error| {
        Fault::Transport(format!(
            "unexpected JSON: {}",
            shorten(&error.to_string(), 200)
        ))
    })
}

/// A writer that passes everything to `sink`, and keeps the first `kept` bytes.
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
