//! `stib top`: the board, live. Threads turn keys, signals and the daemon's changes into
//! [`Update`]s for one event loop.

mod app;
mod board;
mod confirmation;
mod draw;
mod event_loop;
mod feed;
mod line_counter;
mod pages;
mod prompt;
mod rows;
mod screen;
#[cfg(test)]
mod tests;
mod verb;
mod wait_rows;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Sender};
use std::thread::spawn;

use ratatui::crossterm::event::{self, Event};
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::caller::place;
use super::outcome::{Outcome, Printed};
use super::render::card::NO_CARDS;
use super::render::layout::{PRINTED_WIDTH, lines};
use super::render::output::{Output, can_redraw};
use super::review::line_counts::{LineCounts, count_lines};
use crate::api::replies::{CardView, LogPage};
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::ids::CardId;
use crate::sources::github::actions::view::symbols::Symbols;
use crate::sys::clock::wall_time;
use crate::sys::{self, Context};
use app::App;
use board::{Board, CardStatus};
use event_loop::EventLoop;
use feed::Feed;
use rows::{DisplayOptions, RowBuilder};
use screen::Screen;

/// A message from one of the threads to the event loop.
#[derive(Debug)]
pub enum Update {
    /// The terminal is not read again until the sender is dropped, since the key may start a
    /// program that reads it.
    Terminal(Event, Sender<()>),
    Interrupted,
    Board(Board),
    Cards(Vec<(CardId, Option<CardStatus>)>),
    Lines(Vec<(CardId, Option<LineCounts>)>),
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
    let (mut board, cursor) = feed.load()?;
    let home = std::env::home_dir();
    let options = DisplayOptions {
        viewer: &status.user,
        home: home.as_deref(),
        symbols: Symbols::for_terminal(&sys::variable),
        width: PRINTED_WIDTH,
        now: wall_time(),
    };
    if output.json || !io::stdin().is_terminal() || !can_redraw() {
        let cards: Vec<&CardView> = board.cards.values().map(|status| &status.card).collect();
        let counted = count_lines_of(&cards);
        board.lines.extend(counted);
        return Ok(print_once(&board, options));
    }

    let (sender, updates) = mpsc::channel();
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let mut screen = Screen::enter().context("cannot use the terminal")?;
    spawn_sender(&sender, move |send| feed.follow(cursor, send));
    spawn_sender(&sender, move |send| {
        signals.forever().for_each(|signal| match signal {
            SIGINT => send(Update::Interrupted),
            _ => send(Update::End(Ok(()))),
        })
    });
    spawn_sender(&sender, |send| {
        while let Ok(event) = event::read() {
            let (handling, handled) = mpsc::channel();
            send(Update::Terminal(event, handling));
            let _ = handled.recv();
        }
        send(Update::End(Ok(())));
    });
    let mut app = App::default();
    app.repository = place::repository_to_merge_into();
    let mut event_loop = EventLoop::new(app, status.socket.clone(), sender);
    event_loop.show_board(board);
    event_loop.run(&mut screen, &updates, options)?;
    Ok(Printed::nothing())
}

/// Runs `source` on a new thread, and gives it a function that sends to the event loop.
fn spawn_sender(sender: &Sender<Update>, source: impl FnOnce(&dyn Fn(Update)) + Send + 'static) {
    let sender = sender.clone();
    spawn(move || source(&|update| drop(sender.send(update))));
}

fn count_lines_of(cards: &[&CardView]) -> Vec<(CardId, Option<LineCounts>)> {
    let ids = cards.iter().map(|card| card.id);
    ids.zip(count_lines(cards)).collect()
}

/// The whole board as one result, for a pipe or `--json`.
fn print_once(board: &Board, options: DisplayOptions) -> Printed {
    let items = board.items(true);
    let builder = RowBuilder::new(board, &items, options);
    let rows = items.iter().flat_map(|item| builder.lines(*item));
    let rows = rows.map(|row| format!("{}  {}", row.text, row.right.trim_start()));
    let rows = rows.map(|row| row.trim_end().into());
    let text = match board.cards.is_empty() {
        true => NO_CARDS.into(),
        false => lines([rows::summary(board)].into_iter().chain(rows)),
    };
    let with_lines = |status: &CardStatus| {
        let mut entry = json!(status);
        entry["lines"] = json!(board.lines_of(&status.card));
        entry
    };
    let cards: Vec<_> = board.cards.values().map(with_lines).collect();
    let data = json!({"projects": board.projects, "cards": cards});
    Printed::new(data, options.symbols.legible(&text))
}
