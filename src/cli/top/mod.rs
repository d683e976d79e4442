//! `stib top`: the board, live. Threads turn keys and the daemon's changes into news for one loop.

mod app;
mod board;
mod draw;
mod feed;
mod pages;
mod prompt;
pub mod rows;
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
use super::render::output::Output;
use crate::api::replies::LogPage;
use crate::client::daemon::Daemon;
use crate::client::failure::Failure;
use crate::model::ids::CardId;
use crate::sources::github::actions::view::draw::FRAME_TIME;
use crate::sources::github::actions::view::symbols::Symbols;
use crate::sys::clock::wall_time;
use crate::sys::{self, Context};
use app::{App, Wish};
use board::{Board, Standing};
use feed::{Feed, LogFollower};
use prompt::Order;
use rows::{Look, Writer};
use screen::Screen;

/// How often countdowns are drawn again. That asks the daemon nothing.
const TICK: Duration = Duration::from_secs(1);
const PRINTED_WIDTH: usize = 80;

#[derive(Debug)]
pub enum News {
    Terminal(Event),
    Board(Board),
    Cards(Vec<(CardId, Option<Standing>)>),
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
    let look = Look {
        viewer: &status.user,
        home: home.as_deref(),
        symbols: Symbols::for_terminal(&sys::variable),
        width: PRINTED_WIDTH,
        now: wall_time(),
    };
    let is_able = io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && sys::variable("TERM").as_deref() != Some("dumb");
    if output.json || !is_able {
        return Ok(print_once(&board, look));
    }

    let (sender, news) = mpsc::channel();
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let mut screen = Screen::take().context("cannot use the terminal")?;
    listen(&sender, move |tell| feed.follow(cursor, tell));
    listen(&sender, move |tell| {
        signals.forever().for_each(|_| tell(News::End(Ok(()))))
    });
    listen(&sender, |tell| {
        while let Ok(event) = event::read() {
            tell(News::Terminal(event));
        }
        tell(News::End(Ok(())));
    });
    let mut session = Session {
        app: App::default(),
        socket: status.socket.clone(),
        sender,
        log: None,
    };
    session.show_board(board);
    session.run(&mut screen, &news, look)?;
    Ok(Printed::nothing())
}

fn listen(sender: &Sender<News>, source: impl FnOnce(&dyn Fn(News)) + Send + 'static) {
    let sender = sender.clone();
    spawn(move || source(&|news| drop(sender.send(news))));
}

/// For a pipe or a program.
fn print_once(board: &Board, look: Look) -> Printed {
    let writer = Writer::new(board, look);
    let items = board.items(true).into_iter();
    let rows = items.flat_map(|item| writer.lines(item));
    let rows = rows.map(|words| format!("{}  {}", words.text, words.aside).trim_end().into());
    let text = match board.cards.is_empty() {
        true => NO_CARDS.into(),
        false => lines([rows::tally(board)].into_iter().chain(rows)),
    };
    let cards: Vec<&Standing> = board.cards.values().collect();
    let data = json!({"projects": board.projects, "cards": cards});
    Printed::new(data, look.symbols.legible(&text))
}

struct Session {
    app: App,
    socket: PathBuf,
    sender: Sender<News>,
    log: Option<LogFollower>,
}

impl Session {
    fn run(
        &mut self,
        screen: &mut Screen,
        news: &Receiver<News>,
        look: Look,
    ) -> Result<(), Failure> {
        loop {
            let now = wall_time();
            screen.draw(|frame| draw::draw(frame, &mut self.app, Look { now, ..look }))?;
            let spins = self.app.page.is_none() && self.app.board.has_spinner();
            let beat = if spins { FRAME_TIME } else { TICK }.as_millis() as u64;
            // On the clock's own beat, or a countdown would now and then skip a second.
            let pause = Duration::from_millis(beat - now.as_millisecond().unsigned_abs() % beat);
            let first = news.recv_timeout(pause).into_iter();
            for news in first.chain(news.try_iter()) {
                match news {
                    News::Terminal(event) => match self.app.handle(&event) {
                        Some(Wish::Quit) => return Ok(()),
                        Some(Wish::Redraw) => screen.wipe()?,
                        Some(Wish::Suspend) => screen.suspend()?,
                        Some(Wish::Order(order)) => self.give(order),
                        None => {}
                    },
                    News::Board(board) => self.show_board(board),
                    News::Cards(cards) => self.show_cards(cards),
                    News::Log { card, from, page } => self.app.extend_log((card, from), &page),
                    News::Replied(result) => self.app.conclude(result),
                    News::Offline => self.app.is_offline = true,
                    News::End(result) => return result,
                }
                self.attend_log();
            }
        }
    }

    fn show_board(&mut self, board: Board) {
        // The daemon may be a new one, with which the log has no connection.
        (self.app.board, self.app.is_offline, self.log) = (board, false, None);
        self.app.select(0);
    }

    fn show_cards(&mut self, cards: Vec<(CardId, Option<Standing>)>) {
        for (id, standing) in cards {
            self.app.board.update(id, standing);
            if let Some(log) = self.log.as_ref().filter(|log| log.card == id) {
                log.nudge();
            }
        }
        self.app.select(0);
    }

    /// Follows the log that is open, and no other.
    fn attend_log(&mut self) {
        let open = self.app.open_log().filter(|_| !self.app.is_offline);
        self.log
            .take_if(|log| open.is_none_or(|(card, _)| card != log.card));
        if let Some(from) = open.filter(|_| self.log.is_none()) {
            match LogFollower::start(&self.socket, from, self.sender.clone()) {
                Ok(log) => self.log = Some(log),
                Err(failure) => {
                    self.app.page = None;
                    self.app.conclude(Err(failure.error.message));
                }
            }
        }
    }

    fn give(&mut self, Order { call, done }: Order) {
        // A call to the socket would start a service that an admin has just stopped.
        if self.app.is_offline {
            let why = "the daemon is away. Try again once it is back";
            return self.app.conclude(Err(why.into()));
        }
        let socket = self.socket.clone();
        listen(&self.sender, move |tell| {
            let reply = Daemon::at(&socket).and_then(|mut daemon| daemon.call::<Value>(&call));
            let result = reply.map(|_| done).map_err(|failure| failure.error.message);
            tell(News::Replied(result));
        });
    }
}
