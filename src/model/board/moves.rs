//! Moving a card between columns, and taking it off the board.

use std::collections::VecDeque;
use std::path::PathBuf;

use super::columns::Column;
use super::project::{Project, check_path};
use crate::model::agent::Origin;
use crate::model::card::progress::Progress;
use crate::model::card::progress::message::{Message, PauseKind};
use crate::model::card::{Card, Shelf};
use crate::model::delivery::notification::{Audience, NotificationKind};
use crate::model::limits::WORKTREES;
use crate::model::refusal::Refusal;
use crate::model::step::Step;

impl Card {
    pub fn check_on_board(&self) -> Result<(), Refusal> {
        self.shelf
            .map_or(Ok(()), |shelf| Err(Refusal::CardShelved(self.id, shelf)))
    }

    /// Moves the card. `by` is the origin and audience of the turn that the move may start.
    pub fn move_to(
        &mut self,
        column: &Column,
        by: (Origin, Audience),
        project: &Project,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        self.check_on_board()?;
        if column.id == self.column {
            return Ok(());
        }
        if project.agent == Some(self.id) && column.active {
            return Err(Refusal::ProjectAgentInActiveColumn);
        }
        self.column = column.id;
        step.note(format!("moved to {}", column.name));
        if !column.active {
            self.deactivate(
                &format!("the card was moved to {}", column.name),
                project,
                step,
            );
            return Ok(());
        }
        self.enter(column, by, project, step)
    }

    /// Queues the card's draft and the prompt of the active `column` that it has entered, if any.
    pub fn enter(
        &mut self,
        column: &Column,
        (origin, audience): (Origin, Audience),
        project: &Project,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        let mut prompt = column.prompt.clone();
        if prompt
            .take_if(|_| !column.accepted_by.contains(&self.owner))
            .is_some()
        {
            let text = format!(
                "the prompt of the column {} was not sent, since someone else set it. Read it with \
                 `stib columns list --project {1}`, and accept it with `stib projects accept {1}`",
                column.name, project.key
            );
            self.alert(NotificationKind::NeedsAcceptance, text, step);
        }
        let parts: Vec<String> = self.take_draft().into_iter().chain(prompt).collect();
        if parts.is_empty() {
            return Ok(());
        }
        self.queue(Message::new(parts.join("\n\n"), origin, audience), step)
    }

    /// Ends the waits and Stib's own messages of a card that is now in a passive column, where
    /// nothing may wake it. The project agent is exempt.
    pub fn deactivate(&mut self, reason: &str, project: &Project, step: &mut Step) {
        if project.agent == Some(self.id) {
            return;
        }
        self.end_waits(reason, step);
        let progress = &mut self.progress;
        let is_sent_anyway = |message: &Message| match message.origin {
            Origin::Column => false,
            // A fresh session would otherwise never learn its task.
            Origin::Stib => progress.is_fresh_session,
            Origin::Person | Origin::Automation | Origin::Lead => true,
        };
        let messages = std::mem::take(&mut progress.messages).into_iter();
        let (kept, dropped): (VecDeque<_>, VecDeque<_>) = messages.partition(is_sent_anyway);
        if !dropped.is_empty() {
            step.note(format!("not going on, as {reason}"));
        }
        // Messages with a future start time are held until the card is active again.
        match progress.pause.map(|pause| pause.kind) {
            Some(PauseKind::StartTime) => progress.held_messages.extend(kept),
            _ => progress.messages = kept,
        }
    }

    /// Moves the card on after a successful turn, if its column says so.
    pub fn hand_off(&mut self, project: &Project, step: &mut Step) {
        let is_free = self.state().is_stopped()
            && self.progress.messages.is_empty()
            && self.progress.parked.is_none();
        if let Some(column) = project.column(self.column)
            && column.active
            && column.hand_off
            && is_free
            && let Some(next) = project.columns.next_active(column.id)
        {
            // The move is refused only for a card that should not be handed off, so ignore that.
            let _ = self.move_to(
                next,
                (Origin::Column, self.progress.audience.clone()),
                project,
                step,
            );
        }
    }

    /// Takes the card off the board, and ends its turn, its host and its waits.
    pub fn shelve(&mut self, shelf: Shelf, reason: &str, step: &mut Step) {
        self.progress.terminal = None;
        self.halt(step);
        self.end_waits(reason, step);
        self.shelf = Some(shelf);
        step.note(reason);
    }

    /// Stops the card and ends its waits and shares, because its owner has left the project.
    pub fn stop_after_owner_left(&mut self, step: &mut Step) {
        self.shared_with.clear();
        self.progress.terminal = None;
        if !self.is_done() {
            self.stop(true, step);
        }
        self.end_waits("the card's owner left the project", step);
    }

    /// Makes the next message the first of a new conversation.
    pub fn reset(&mut self, step: &mut Step) {
        let reason = "the conversation was reset";
        self.halt(step);
        self.end_waits(reason, step);
        self.forget_conversation(step);
        self.forget_rules();
        step.note(reason);
        let before = std::mem::take(&mut self.progress);
        self.progress = Progress {
            host: before.host,
            last_turn: before.last_turn,
            turns_ended: before.turns_ended,
            requests_made: before.requests_made,
            usage: before.usage,
            delegated_usage: before.delegated_usage,
            ..Progress::default()
        };
    }

    pub fn attach_worktree(&mut self, directory: PathBuf, attached: bool) -> Result<(), Refusal> {
        check_path(&directory)?;
        let worktrees = &mut self.setup.worktrees;
        worktrees.retain(|other| *other != directory);
        worktrees.extend(attached.then_some(directory));
        if worktrees.len() > WORKTREES {
            return Err(Refusal::WorktreeLimit(WORKTREES));
        }
        Ok(())
    }
}
