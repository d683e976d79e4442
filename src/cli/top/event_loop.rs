//! The loop that draws the screen, applies each [`Update`], and carries out what keys ask for.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use ratatui::crossterm::event::Event;
use serde_json::Value;

use super::app::{Action, App};
use super::board::{Board, CardStatus};
use super::feed::LogFollower;
use super::line_counter::LineCounter;
use super::prompt::PendingCall;
use super::rows::DisplayOptions;
use super::screen::Screen;
use super::{Update, count_lines_of, draw, spawn_sender};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::ids::CardId;
use crate::sources::github::actions::view::draw::FRAME_TIME;
use crate::sys::clock::wall_time;

/// How often countdowns are redrawn. A redraw makes no call to the daemon.
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);

pub struct EventLoop {
    app: App,
    socket: PathBuf,
    sender: Sender<Update>,
    log: Option<LogFollower>,
    line_counter: LineCounter,
    /// A verb's output is on the screen, until the next key.
    shows_output: bool,
}

impl EventLoop {
    pub fn new(app: App, socket: PathBuf, sender: Sender<Update>) -> Self {
        Self {
            app,
            socket,
            sender,
            log: None,
            line_counter: LineCounter::default(),
            shows_output: false,
        }
    }

    pub fn run(
        &mut self,
        screen: &mut Screen,
        updates: &Receiver<Update>,
        options: DisplayOptions,
    ) -> Result<(), Failure> {
        loop {
            let now = wall_time();
            if !self.shows_output {
                screen.draw(|frame| {
                    draw::draw(frame, &mut self.app, DisplayOptions { now, ..options })
                })?;
                self.count_due_lines();
            }
            let spins = self.app.page.is_none() && self.app.board.has_spinner();
            let period = if spins { FRAME_TIME } else { REDRAW_INTERVAL }.as_millis() as u64;
            // Redraws are aligned with the clock, or a countdown would sometimes skip a second.
            let pause =
                Duration::from_millis(period - now.as_millisecond().unsigned_abs() % period);
            let first = updates.recv_timeout(pause).into_iter();
            for update in first.chain(updates.try_iter()) {
                match update {
                    Update::Terminal(event, _handling) => {
                        if self.handle(&event, screen)?.is_break() {
                            return Ok(());
                        }
                    }
                    // A Ctrl-C that was meant for a verb reaches this process too.
                    Update::Interrupted if self.shows_output => {}
                    Update::Interrupted => return Ok(()),
                    Update::Lines(lines) => {
                        self.app.board.lines.extend(lines);
                        self.line_counter.finish(Instant::now());
                    }
                    Update::Board(board) => self.show_board(board),
                    Update::Cards(cards) => self.show_cards(cards),
                    Update::Log { card, from, page } => self.app.extend_log((card, from), &page),
                    Update::Replied(result) => self.app.show_reply(result),
                    Update::Offline => self.app.is_offline = true,
                    Update::End(result) => return result,
                }
                self.sync_log_follower();
            }
        }
    }

    fn handle(&mut self, event: &Event, screen: &mut Screen) -> io::Result<ControlFlow<()>> {
        if self.shows_output {
            if event.is_key_press() {
                self.shows_output = false;
                screen.resume()?;
            }
            return Ok(ControlFlow::Continue(()));
        }
        match self.app.handle(event) {
            Some(Action::Quit) => return Ok(ControlFlow::Break(())),
            Some(Action::Redraw) => {
                self.line_counter.forget();
                screen.clear()?;
            }
            Some(Action::Suspend) => screen.suspend()?,
            // A call to the socket would start a service that an admin has just stopped.
            Some(Action::Call(_) | Action::Run(_)) if self.app.is_offline => {
                let why = "the daemon is away. Try again once it is back";
                self.app.show_reply(Err(why.into()));
            }
            Some(Action::Call(pending)) => self.send_call(pending),
            Some(Action::Run(verb)) => {
                screen.leave_for(|| verb.run())?;
                self.shows_output = true;
                self.line_counter.forget();
            }
            None => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn count_due_lines(&mut self) {
        if self.app.is_offline {
            return;
        }
        let shown = self.app.cards_on_screen();
        let due = self.line_counter.start(shown, Instant::now());
        if !due.is_empty() {
            spawn_sender(&self.sender, move |send| {
                send(Update::Lines(count_lines_of(&Vec::from_iter(&due))))
            });
        }
    }

    pub fn show_board(&mut self, mut board: Board) {
        board.lines = std::mem::take(&mut self.app.board.lines);
        // The daemon may have restarted, so the log's connection is dropped and made again.
        (self.app.board, self.app.is_offline, self.log) = (board, false, None);
        self.app.select(0);
    }

    fn show_cards(&mut self, cards: Vec<(CardId, Option<CardStatus>)>) {
        for (id, status) in cards {
            self.app.board.update(id, status);
            if let Some(log) = self.log.as_ref().filter(|log| log.card == id) {
                log.notify_changed();
            }
        }
        self.app.select(0);
    }

    /// Follows the log that is open, and no other.
    fn sync_log_follower(&mut self) {
        let open = self.app.open_log().filter(|_| !self.app.is_offline);
        self.log
            .take_if(|log| open.is_none_or(|(card, _)| card != log.card));
        if let Some(from) = open.filter(|_| self.log.is_none()) {
            match LogFollower::start(&self.socket, from, self.sender.clone()) {
                Ok(log) => self.log = Some(log),
                Err(failure) => {
                    self.app.page = None;
                    self.app.show_reply(Err(failure.error.message));
                }
            }
        }
    }

    fn send_call(&mut self, PendingCall { call, success_text }: PendingCall) {
        let socket = self.socket.clone();
        spawn_sender(&self.sender, move |send| {
            let reply = Daemon::at(&socket).and_then(|mut daemon| daemon.call::<Value>(&call));
            let result = reply
                .map(|_| success_text)
                .map_err(|failure| failure.error.message);
            send(Update::Replied(result));
        });
    }
}
