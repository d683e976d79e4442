//! Dispatches each method of the public interface to its handler.

pub mod access;
pub mod accounts;
pub mod board;
pub mod by_kind;
pub mod conversation;
pub mod emit;
pub mod held;
pub mod held_replies;
pub mod new_cards;
pub mod outcome;
pub mod projects;
pub mod sessions;
pub mod triggers;
pub mod waits;

use serde_json::json;

use super::{CallId, Engine, Peer};
use crate::api::calls::Call;
use crate::api::replies::{CardDetail, OneCard, Status, Tasks};
use crate::model::access::Caller;
use crate::model::board::project::Project;
use crate::model::card::{Card, Shelf};
use crate::model::environment::Environment;
use crate::model::ids::Uid;
use crate::model::refusal::Refusal;
use new_cards::Purpose;
use outcome::{Reply, reply};

const FEATURES: &[&str] = &[
    "monitors",
    "card_watches",
    "actions_watches",
    "board",
    "sessions",
    "waits",
    "jobs",
    "pull_requests",
    "usage",
];

impl Engine {
    pub(super) fn call(&mut self, call: CallId, peer: &Peer, method: Call) -> Reply {
        let (caller, job) = match (self.calling_job(peer)?, &method) {
            (Some((as_its_agent, job)), Call::Emit { .. }) => (as_its_agent, Some(job)),
            (Some(_), _) => return Err(Refusal::InsideJob.into()),
            (None, _) => (self.identify(peer)?, None),
        };
        if let Some(reply) = sessions::for_session_without_card(caller, peer, &method) {
            return reply;
        }
        let is = |flag: Option<bool>| flag == Some(true);
        match method {
            Call::Status {} => self.status(caller, peer.uid),
            Call::Changes { cursor } => Ok(self
                .feed
                .follow(call, caller, cursor, &self.store)?
                .map(|changes| json!(changes))),
            Call::Probe { environment } => self.probe(call, caller, environment),

            Call::Run(run) => self.reply_with_new(caller, *run, Purpose::Run),
            Call::CreateCard(run) => self.reply_with_new(caller, *run, Purpose::Later),
            Call::CreateProjectAgent(run) => {
                self.reply_with_new(caller, *run, Purpose::ProjectAgent)
            }
            Call::OpenSession(session) => self.open_session(call, peer, *session),
            Call::Send {
                card,
                text,
                automation,
            } => self.send(caller, &card, text, is(automation)),
            Call::Answer {
                card,
                words,
                request,
            } => self.answer_request(caller, &card, &words, request.as_deref()),
            Call::Stop { card } => self.stop(call, caller, &card),
            Call::Report(report) => self.report(caller, report),
            Call::Logs {
                card,
                cursor,
                follow,
            } => self.logs(
                call,
                caller,
                card.as_deref(),
                (cursor.unwrap_or(0), is(follow)),
            ),
            Call::Wait { card, until } => self.wait(call, caller, &card, until.unwrap_or_default()),
            Call::Why { card } => {
                let (stored, project) = self.access(caller).visible(card.as_deref())?;
                reply(self.views().why(&stored.card, &project)?)
            }

            Call::GetCard { card } => {
                let (stored, project) = self.access(caller).visible(card.as_deref())?;
                let agent = caller
                    .may_manage(&stored.card)
                    .ok()
                    .map(|()| stored.card.setup.agent.clone());
                let card = self.views().card(&stored.card, &project);
                let environment =
                    (caller.own_card() == Some(card.id)).then_some(stored.card.setup.environment);
                reply(CardDetail {
                    card,
                    agent,
                    environment,
                })
            }
            Call::ListCards {
                project,
                after,
                all,
            } => self.list_cards(caller, project.as_deref(), after, is(all)),
            Call::ListTasks { card } => {
                let card = self.access(caller).visible_card(card.as_deref())?;
                let tasks = card.progress.background.tasks;
                reply(Tasks { tasks })
            }
            Call::MoveCard { card, column } => self.move_card(call, caller, &card, &column),
            Call::ArchiveCard { card } => self.shelve_card(call, caller, &card, Shelf::Archived),
            Call::TrashCard { card } => self.shelve_card(call, caller, &card, Shelf::Trashed),
            Call::RestoreCard { card } => self.restore_card(caller, &card),
            Call::DeleteCard { card } => self.delete_card(call, caller, &card),
            Call::SetCard { card, settings } => self.set_card(caller, &card, settings),
            Call::ShareCard { card, user, revoke } => {
                self.share_card(caller, &card, &user, !is(revoke))
            }
            Call::AttachWorktree {
                card,
                directory,
                detach,
            } => self.attach_worktree(caller, &card, directory, !is(detach)),

            Call::ListProjects {} => self.list_projects(caller, peer.uid),
            Call::CreateProject { key, place } => {
                self.create_project(caller, key.as_deref(), &place)
            }
            Call::SetProject { project, key, path } => {
                self.set_project(caller, &project, key.as_deref(), path)
            }
            Call::AcceptProject { project } => self.accept_project(caller, &project),
            Call::AddMember { project, user } => self.add_member(caller, &project, &user),
            Call::RemoveMember { project, user } => self.remove_member(caller, &project, &user),
            Call::ResetProjectAgent { project } => self.reset_project_agent(call, caller, &project),
            Call::AddColumn { project, settings } => self.add_column(caller, &project, settings),
            Call::SetColumn {
                project,
                column,
                settings,
            } => self.set_column(caller, &project, &column, settings),
            Call::RemoveColumn { project, column } => self.remove_column(caller, &project, &column),

            Call::ListRemovedAccounts {} => self.list_removed_accounts(caller),
            Call::RemoveAccount { user } => self.remove_account(caller, &user),
            Call::RestoreAccount { account, user } => self.restore_account(caller, &account, &user),
            Call::PurgeAccount { account } => self.purge_account(caller, &account),

            Call::ArmWait { card, wait } => self.arm_wait(call, caller, card.as_deref(), *wait),
            Call::GetWaits { card, after } => self.get_waits(caller, card.as_deref(), after),
            Call::GetWait { card, id } => self.get_wait(caller, card.as_deref(), id),
            Call::CancelWaits { card, ids, all } => {
                self.cancel_waits(call, caller, card.as_deref(), (ids, is(all)))
            }
            Call::GetJob { card, id } => self.get_job(caller, card.as_deref(), id),
            Call::Emit {
                project,
                name,
                text,
            } => self.emit(
                (caller, job),
                project.as_deref(),
                &name,
                &text.unwrap_or_default(),
            ),
            Call::MarkWarned { card } => self.mark_warned(caller, card.as_deref()),
            Call::ListWaits { card } => reply(
                self.views()
                    .waits_by_kind(&self.access(caller).visible_card(card.as_deref())?)?,
            ),
            Call::AddMonitor { card, monitor } => {
                self.add_monitor(call, caller, card.as_deref(), *monitor)
            }
            Call::ShowMonitor { card, id } => self.show_monitor(caller, card.as_deref(), id),
            Call::RemoveMonitor { card, id } => {
                self.remove_monitor(call, caller, card.as_deref(), id)
            }
            Call::WatchCard {
                card,
                target,
                watch,
            } => self.watch_card(caller, card.as_deref(), &target, watch),
            Call::Unwatch { card, id } => self.unwatch(caller, card.as_deref(), id),
            Call::WatchActions { card, watch } => {
                self.watch_actions(caller, card.as_deref(), *watch)
            }
            Call::ActionsStatus { card, watch_id } => {
                self.actions_status(caller, card.as_deref(), watch_id.as_deref())
            }
            Call::StopActions {
                card,
                watch_id,
                all,
            } => self.stop_actions(
                call,
                caller,
                card.as_deref(),
                (watch_id.as_deref(), is(all)),
            ),
        }
    }

    pub(super) fn reply_with(&self, card: &Card, project: &Project) -> Reply {
        let card = self.views().card(card, project);
        reply(OneCard { card })
    }

    fn probe(&mut self, call: CallId, caller: Caller, environment: Environment) -> Reply {
        let person = caller.person("run the doctor's checks")?;
        (self.machine.can_run_as)(person).map_err(Refusal::AccountNotPermitted)?;
        let worker = self
            .one_shot_tasks
            .start_probe(call, person, environment, &mut self.ids)?;
        self.workers.launch(worker, &mut self.batch.outputs);
        Ok(None)
    }

    fn status(&mut self, caller: Caller, user: Uid) -> Reply {
        let set_aside = self.store.set_aside_files(user);
        reply(Status {
            version: env!("CARGO_PKG_VERSION").into(),
            features: FEATURES.iter().map(|feature| feature.to_string()).collect(),
            launcher: self.machine.mode,
            pid: std::process::id(),
            socket: self.machine.socket.clone(),
            state_dir: self.store.folder().map(Into::into).unwrap_or_default(),
            started_at: self.started_at,
            user: self.names.of(user),
            card: caller.own_card(),
            cards: self.store.count_cards(user)?,
            agents: self
                .workers
                .hosts()
                .filter(|host| host.label.owner == user)
                .count(),
            monitors: self.schedule.monitors_of(user),
            disk_full: !self.store.has_room(),
            set_aside: set_aside
                .iter()
                .map(|file| file.display().to_string())
                .collect(),
        })
    }
}
