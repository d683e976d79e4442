//! Asks GitHub about a pull request, and makes a snapshot of the answer.

mod checks;
mod pages;
pub mod queries;
mod remarks;
pub mod rights;
mod wire;

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::checks::Checks;
use super::options::Pull;
use super::snapshot::{Author, MergeState, Part, PullState, Removal, ReviewDecision, Snapshot};
use crate::model::text::shorten;
use crate::model::time::Moment;
use crate::sources::github::actions::runs::name;
use crate::sources::github::backend::Backend;
use crate::sources::github::client::Client;
use crate::sources::github::fault::Fault;
use crate::sources::github::graphql::Reply;
use checks::{FinishedJobs, Reported};
use pages::{PageCache, Pager};
use queries::Queries;

const PULL: &str = "/repository/pull";
/// The last commit that the pull request lists, and the branch's tip if that was asked for by its hash.
const LISTED_COMMIT: &str = "/repository/shown/list/nodes/0/commit";
const TIP_COMMIT: &str = "/repository/tip";
const REASON_CHARS: usize = 300;
/// For how long the list of commits is taken to lag, when it does not end with the head.
const LONGEST_LAG: Duration = Duration::from_secs(10 * 60);
/// For how long comments are not asked for, once they have made an answer too large.
const TOO_LARGE_PAUSE: Duration = Duration::from_secs(10 * 60);

/// The fields without which a poll has failed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Essentials {
    url: String,
    state: PullState,
    closed_at: Option<Timestamp>,
    is_draft: bool,
    head_ref_oid: String,
    base_ref_name: String,
    review_decision: Option<ReviewDecision>,
}

/// Reads one pull request, and keeps what one poll leaves for the next.
pub struct Reader {
    pub pull: Pull,
    queries: Queries,
    pages: PageCache,
    /// The branch's tip if the pull request did not list it at the last poll, and since when. Its checks are
    /// then asked of the base's repository, since the tip of a fork's branch has only the fork's.
    unlisted_tip: Option<(String, Moment)>,
    finished_jobs: FinishedJobs,
    /// When the comments last made the answer too large.
    too_large_at: Option<Moment>,
}

impl Reader {
    pub fn new(pull: Pull) -> Self {
        Self {
            pull,
            queries: Queries::default(),
            pages: PageCache::default(),
            unlisted_tip: None,
            finished_jobs: FinishedJobs::new(),
            too_large_at: None,
        }
    }

    pub fn read(&mut self, client: &mut Client<impl Backend>) -> Result<Snapshot, Fault> {
        let now = client.backend.now().steady;
        self.too_large_at.take_if(|at| now - *at >= TOO_LARGE_PAUSE);
        let variables = [
            ("number", json!(self.pull.number)),
            ("feedback", json!(self.too_large_at.is_none())),
            ("trails", json!(self.unlisted_tip.is_some())),
            ("tip", json!(self.unlisted_tip.as_ref().map(|(tip, _)| tip))),
        ];
        let reply = match self
            .queries
            .of_repo(client, &self.pull.repo, "Poll", &variables)
        {
            // A stranger's comments must not hide the checks and the merge.
            Err(Fault::TooLarge) if self.too_large_at.is_none() => {
                self.too_large_at = Some(now);
                return self.read(client);
            }
            reply => reply?,
        };
        let long_unlisted = self
            .unlisted_tip
            .as_ref()
            .filter(|(_, since)| now - *since >= LONGEST_LAG);
        let mut snapshot = read_state(&reply, long_unlisted.map(|(tip, _)| tip.as_str()))
            .ok_or_else(|| self.why_unread(&reply))?;
        snapshot.date = reply.date.unwrap_or(client.backend.now().wall);
        self.read_checks(client, &reply, &mut snapshot)?;
        self.read_feedback(client, &reply, &mut snapshot)?;
        Ok(snapshot)
    }

    /// The checks of another commit, such as one that the merge queue has tested.
    pub fn checks_of(
        &mut self,
        client: &mut Client<impl Backend>,
        sha: &str,
    ) -> Result<Checks, Fault> {
        let reply = self.queries.of_repo(
            client,
            &self.pull.repo,
            "CommitChecks",
            &[("sha", json!(sha))],
        )?;
        Ok(self.reported(client, &reply, TIP_COMMIT, sha)?.checks())
    }

    fn why_unread(&self, reply: &Reply) -> Fault {
        let Pull { repo, number } = self.pull.clone();
        match reply.fault() {
            Fault::Status(404, _) if reply.data["repository"].is_null() => Fault::Invisible(repo),
            Fault::Status(404, _) => Fault::Deleted(repo, format!("pull request {number}")),
            fault => fault,
        }
    }

    fn read_checks(
        &mut self,
        client: &mut Client<impl Backend>,
        reply: &Reply,
        snapshot: &mut Snapshot,
    ) -> Result<(), Fault> {
        let is_head = |place: &&str| at(reply, place)["oid"] == snapshot.head;
        let unlisted = self
            .unlisted_tip
            .take()
            .filter(|(tip, _)| *tip == snapshot.head);
        let unlisted = unlisted.unwrap_or((snapshot.head.clone(), client.backend.now().steady));
        self.unlisted_tip = (!is_head(&LISTED_COMMIT)).then_some(unlisted);
        let Some(place) = [LISTED_COMMIT, TIP_COMMIT]
            .into_iter()
            .find(is_head)
            .or(reply.is_refused(LISTED_COMMIT).then_some(TIP_COMMIT))
        else {
            return Ok(());
        };
        let reported = self.reported(client, reply, place, &snapshot.head)?;
        let base = &at(reply, PULL)["baseRef"];
        snapshot.checks = reported.checks();
        if snapshot.checks.is_complete {
            snapshot.missing_checks = reported.missing(base);
        } else {
            snapshot.refused.insert(Part::Checks);
        }
        let nearby = [&base["target"], &at(reply, place)["parents"]["nodes"][0]];
        snapshot.has_checks_nearby = nearby
            .iter()
            .any(|commit| commit["statusCheckRollup"].is_object());
        Ok(())
    }

    /// What has reported on the commit `sha`, which is at `place` in the reply unless it was refused.
    fn reported(
        &mut self,
        client: &mut Client<impl Backend>,
        reply: &Reply,
        place: &str,
        sha: &str,
    ) -> Result<Reported, Fault> {
        let (repo, mut commit) = (&self.pull.repo, at(reply, place).clone());
        let mut reported = Reported::default();
        if commit["oid"] == sha {
            let mut pager = Pager::new(client, &mut self.queries, &repo.host);
            self.pages
                .complete("checks", &mut commit, &mut pager, |pager, commit| {
                    pager.complete_checks(commit)
                })?;
            let is_refused =
                |field: &str| pager.was_refused || reply.is_refused(&format!("{place}/{field}"));
            reported = Reported::read(&commit, repo, is_refused);
        }
        reported.ask_actions_if_refused(client, repo, sha, &mut self.finished_jobs)?;
        Ok(reported)
    }

    fn read_feedback(
        &mut self,
        client: &mut Client<impl Backend>,
        reply: &Reply,
        snapshot: &mut Snapshot,
    ) -> Result<(), Fault> {
        let (answer, lists) = (
            &reply.data["repository"],
            ["comments", "reviews", "threads"],
        );
        let mut feedback = Value::from_iter(lists.map(|list| (list, answer[list].clone())));
        let mut pager = Pager::new(client, &mut self.queries, &self.pull.repo.host);
        self.pages
            .complete("feedback", &mut feedback, &mut pager, |pager, feedback| {
                pager.complete_feedback(feedback, &answer["pull"]["id"])
            })?;
        remarks::read(&feedback, snapshot);
        snapshot.rights = rights::of_reviewers(&answer["reviewers"]["list"]);
        Ok(())
    }
}

fn at<'a>(reply: &'a Reply, pointer: &str) -> &'a Value {
    reply.data.pointer(pointer).unwrap_or(&Value::Null)
}

/// All of a snapshot that takes no further request. `long_unlisted` is a tip that the list of
/// commits has lacked for [`LONGEST_LAG`].
fn read_state(reply: &Reply, long_unlisted: Option<&str>) -> Option<Snapshot> {
    let (answer, pull) = (&reply.data["repository"], at(reply, PULL));
    let essentials: Essentials = wire::parse(pull)?;
    let tip = &pull["headRef"]["target"];
    let head = tip["oid"].as_str().unwrap_or(&essentials.head_ref_oid);
    // Just after a push, the new head can come with the last commit's checks and merge state. The list of
    // commits then lags too. It goes by date, so after a reordering it may never end with the head.
    let listed = at(reply, LISTED_COMMIT)["oid"].as_str();
    let tip_commit = at(reply, TIP_COMMIT);
    let has_tip_checks = tip_commit["oid"] == head && tip_commit["statusCheckRollup"].is_object();
    let is_list_lagging = listed.is_some_and(|listed| listed != head)
        && !has_tip_checks
        && long_unlisted != Some(head);
    let is_trailing = essentials.head_ref_oid != head || is_list_lagging;
    let merge_state = wire::parse(&answer["merge"]["mergeStateStatus"]).filter(|_| !is_trailing);
    let has_conflict = match (answer["conflict"]["mergeable"].as_str(), merge_state) {
        _ if is_trailing => None,
        (Some("CONFLICTING"), _) | (_, Some(MergeState::Dirty)) => Some(true),
        (Some("MERGEABLE"), _) => Some(false),
        (None, Some(state)) if state != MergeState::Unknown => Some(false),
        _ => None,
    };
    let refused = [
        (
            Part::Branch,
            tip.is_null() && reply.is_refused("/repository/pull/headRef"),
        ),
        (
            Part::Mergeability,
            answer["merge"]["mergeStateStatus"].is_null(),
        ),
        (
            Part::ReviewDecision,
            reply.is_refused("/repository/pull/reviewDecision"),
        ),
        (
            Part::RequiredChecks,
            ["rules", "refUpdateRule"]
                .iter()
                .any(|field| reply.is_refused(&format!("{PULL}/baseRef/{field}"))),
        ),
        (Part::MergeQueue, reply.is_refused("/repository/removals")),
    ];
    Some(Snapshot {
        url: wire::url(&essentials.url),
        state: essentials.state,
        closed_at: essentials.closed_at,
        is_draft: essentials.is_draft,
        base: name(&essentials.base_ref_name),
        head: name(head),
        committed_at: wire::parse(&tip["committedDate"]),
        pusher: pusher(tip, &answer["forcePushes"]["list"]["nodes"][0], head),
        is_trailing,
        has_conflict,
        merge_state: merge_state.unwrap_or_default(),
        review_decision: essentials.review_decision,
        is_queued: pull["mergeQueueEntry"].is_object(),
        removal: removal(&answer["removals"]["list"]["nodes"][0]),
        refused: refused
            .into_iter()
            .filter_map(|(part, is_refused)| is_refused.then_some(part))
            .collect(),
        ..Snapshot::default()
    })
}

fn pusher(tip: &Value, force_push: &Value, head: &str) -> Option<Author> {
    if force_push["afterCommit"]["oid"] == head {
        return wire::author(&force_push["actor"]);
    }
    // GitHub itself commits what somebody does on its pages, such as updating the branch.
    let role = if tip["committedViaWeb"] == true {
        "author"
    } else {
        "committer"
    };
    wire::author(&tip[role]["user"])
}

fn removal(event: &Value) -> Option<Removal> {
    Some(Removal {
        id: wire::parse(&event["id"])?,
        at: wire::parse(&event["createdAt"])?,
        reason: shorten(event["reason"].as_str().unwrap_or_default(), REASON_CHARS),
        commit: wire::parse(&event["beforeCommit"]["oid"]),
    })
}
