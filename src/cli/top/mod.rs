//! `stib top`: the board, live. Threads turn keys, signals and the daemon's changes into
//! [`Update`]s for one event loop.

mod app;
mod board;
mod draw;
mod feed;
mod pages;
mod prompt;
mod rows;
mod screen;
#[cfg(test)]
mod tests;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::spawn;
use std::time::Duration;

use ratatui::crossterm::event::{self, Event};
use serde_json::{Value, json};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::outcome::{Outcome, Printed};
use super::render::card::NO_CARDS;
use super::render::layout::lines;
use super::render::output::{Output, can_redraw};
use crate::api::replies::LogPage;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::ids::CardId;
use crate::sources::github::actions::view::draw::FRAME_TIME;
use crate::sources::github::actions::view::symbols::Symbols;
use crate::sys::clock::wall_time;
use crate::sys::{self, Context};
use app::{Action, App};
use board::{Board, CardStatus};
use feed::{Feed, LogFollower};
use prompt::PendingCall;
use rows::{DisplayOptions, RowBuilder};
use screen::Screen;

/// How often countdowns are redrawn. A redraw makes no call to the daemon.
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);
const PRINTED_WIDTH: usize = 80;

/// A message from one of the threads to the event loop.
#[derive(Debug)]
pub enum Update {
    Terminal(Event),
    Board(Board),
    Cards(Vec<(CardId, Option<CardStatus>)>),
    Log {
        card: CardId,
        from: u64,
        page: LogPage,
    },
    Replied(Result<String, String>),
    Offline,
    End(Result<(), Failure>),
}

pub fn top(project: Option<String>, output: Output) -> Outcome {
    let mut daemon = Daemon::find()?;
    let status = daemon.status()?;
    let mut feed = Feed { daemon, project };
    let (board, cursor) = feed.load()?;
    let home = std::env::home_dir();
    let options = DisplayOptions {
        viewer: &status.user,
        home: home.as_deref(),
        symbols: Symbols::for_terminal(&sys::variable),
        width: PRINTED_WIDTH,
        now: wall_time(),
    };
    if output.json || !io::stdin().is_terminal() || !can_redraw() {
        return Ok(print_once(&board, options));
    }

    let (sender, updates) = mpsc::channel();
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let mut screen = Screen::enter().context("cannot use the terminal")?;
    spawn_sender(&sender, move |send| feed.follow(cursor, send));
    spawn_sender(&sender, move |send| {
        signals.forever().for_each(|_| send(Update::End(Ok(()))))
    });
    spawn_sender(&sender, |send| {
        while let Ok(event) = event::read() {
            send(Update::Terminal(event));
        }
        send(Update::End(Ok(())));
    });
    let mut event_loop = EventLoop {
        app: App::default(),
        socket: status.socket.clone(),
        sender,
        log: None,
    };
    event_loop.show_board(board);
    event_loop.run(&mut screen, &updates, options)?;
    Ok(Printed::nothing())
}

/// Runs `source` on a new thread, and gives it a function that sends to the event loop.
fn spawn_sender(sender: &Sender<Update>, source: impl FnOnce(&dyn Fn(Update)) + Send + 'static) {
    let sender = sender.clone();
    spawn(move || source(&|update| drop(sender.send(update))));
}

/// The whole board as one result, for a pipe or `--json`.
fn print_once(board: &Board, options: DisplayOptions) -> Printed {
    let builder = RowBuilder::new(board, options);
    let items = board.items(true).into_iter();
    let rows = items.flat_map(|item| builder.lines(item));
    let rows = rows.map(|row| format!("{}  {}", row.text, row.right).trim_end().into());
    let text = match board.cards.is_empty() {
        true => NO_CARDS.into(),
        false => lines([rows::summary(board)].into_iter().chain(rows)),
    };
    let cards: Vec<&CardStatus> = board.cards.values().collect();
    let data = json!({"projects": board.projects, "cards": cards});
    Printed::new(data, options.symbols.legible(&text))
}

struct EventLoop {
    app: App,
    socket: PathBuf,
    sender: Sender<Update>,
    log: Option<LogFollower>,
}

impl EventLoop {
    fn run(
        &mut self,
        screen: &mut Screen,
        updates: &Receiver<Update>,
        options: DisplayOptions,
    ) -> Result<(), Failure> {
        loop {
            let now = wall_time();
            screen.draw(|frame| {
                draw::draw(frame, &mut self.app, DisplayOptions { now, ..options })
            })?;
            let spins = self.app.page.is_none() && self.app.board.has_spinner();
            let period = if spins { FRAME_TIME } else { REDRAW_INTERVAL }.as_millis() as u64;
            // Redraws are aligned with the clock, or a countdown would sometimes skip a second.
            let pause =
                Duration::from_millis(period - now.as_millisecond().unsigned_abs() % period);
            let first = updates.recv_timeout(pause).into_iter();
            for update in first.chain(updates.try_iter()) {
                match update {
                    Update::Terminal(event) => match self.app.handle(&event) {
                        Some(Action::Quit) => return Ok(()),
                        Some(Action::Redraw) => screen.clear()?,
                        Some(Action::Suspend) => screen.suspend()?,
                        Some(Action::Call(pending)) => self.send_call(pending),
                        None => {}
                    },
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

    fn show_board(&mut self, board: Board) {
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
        // A call to the socket would start a service that an admin has just stopped.
        if self.app.is_offline {
            let why = "the daemon is away. Try again once it is back";
            return self.app.show_reply(Err(why.into()));
        }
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
