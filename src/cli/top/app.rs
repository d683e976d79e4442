//! The state of the UI, and how each key changes it.

use std::path::PathBuf;

use clap::builder::styling::Style;
use ratatui::crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use super::board::{Board, Item, Selection};
use super::confirmation::Confirmation;
use super::prompt::{PendingCall, Prompt};
use super::verb::Verb;
use crate::api::replies::{CardView, LogPage};
use crate::cli::render::output::{BAD, GOOD, NOTABLE};
use crate::cli::render::{log, next};
use crate::model::ids::CardId;
use crate::model::text::clean_line;

/// How many lines of a log are kept, from its end. `stib logs` shows all of them.
const LOG_LINES: usize = 5000;

#[derive(Debug)]
pub enum Content {
    Keys,
    Card(CardId),
    Log {
        card: CardId,
        cursor: u64,
        lines: Vec<String>,
    },
}

/// A scrollable text that is shown instead of the list.
#[derive(Debug)]
pub struct Page {
    pub content: Content,
    /// The first line on the screen. `None` follows the end of the text as it grows.
    pub top: Option<usize>,
    /// The largest `top`, when the page was last drawn.
    pub last_top: usize,
}

#[derive(Debug, Default)]
pub enum Dialog {
    #[default]
    None,
    Typing(Prompt),
    Confirming(Confirmation),
}

/// A key's effect that the event loop must carry out.
#[derive(Debug)]
pub enum Action {
    Call(PendingCall),
    Run(Verb),
    Redraw,
    Suspend,
    Quit,
}

#[derive(Debug, Default)]
pub struct App {
    pub board: Board,
    /// The repository that `top` was started in.
    pub repository: Option<PathBuf>,
    pub is_offline: bool,
    pub is_unfolded: bool,
    pub selected: Option<Selection>,
    /// The selection's index among the selectable items. If the selected item vanishes, the item at
    /// this index is selected instead.
    selected_index: usize,
    /// The list's first item on the screen.
    pub first_item: usize,
    /// How many lines the list or the page had, when it was last drawn.
    pub height: usize,
    pub page: Option<Page>,
    /// Set while an answer is typed: the page, or the list, to go back to.
    page_before_answer: Option<Option<Page>>,
    pub dialog: Dialog,
    /// The result of the last call. The next key clears it.
    pub notice: Option<(Style, String)>,
}

impl App {
    fn targets(&self) -> Vec<Selection> {
        let items = self.board.items(self.is_unfolded).into_iter();
        items.filter_map(Item::target).collect()
    }

    /// Moves the selection by `steps`, after finding it again on a board that may have changed.
    pub fn select(&mut self, steps: isize) {
        let targets = self.targets();
        let find = |wanted: &Selection| targets.iter().position(|target| target == wanted);
        let found = self.selected.as_ref().and_then(|selected| {
            let (card, wait) = (selected.card, None);
            find(selected).or_else(|| find(&Selection { card, wait }))
        });
        let index = found
            .unwrap_or(self.selected_index)
            .saturating_add_signed(steps);
        self.selected_index = index.min(targets.len().saturating_sub(1));
        self.selected = targets.into_iter().nth(self.selected_index);
    }

    /// The card that keys act on: the open page's, or else the selected one.
    pub fn card(&self) -> Option<&CardView> {
        self.board
            .card(match self.page.as_ref().map(|page| &page.content) {
                Some(Content::Card(card) | Content::Log { card, .. }) => *card,
                Some(Content::Keys) => return None,
                None => self.selected.as_ref()?.card,
            })
    }

    /// The cards that the list shows, and perhaps a few below them.
    pub fn cards_on_screen(&self) -> Vec<&CardView> {
        let items = self.board.items(self.is_unfolded).into_iter();
        let items = items.skip(self.first_item).take(self.height);
        items.filter_map(|item| Some(item.card()?.0)).collect()
    }

    /// The card whose log is open, and how far it has been read.
    pub fn open_log(&self) -> Option<(CardId, u64)> {
        match self.page.as_ref()?.content {
            Content::Log { card, cursor, .. } => Some((card, cursor)),
            _ => None,
        }
    }

    pub fn extend_log(&mut self, from: (CardId, u64), more: &LogPage) {
        let is_next = self.open_log() == Some(from);
        if let Some(page) = self.page.as_mut().filter(|_| is_next)
            && let Content::Log { cursor, lines, .. } = &mut page.content
        {
            *cursor = more.cursor;
            for entry in &more.entries {
                lines.extend(log::entry(entry).lines().map(String::from));
            }
            // Old lines stay while the person has scrolled back, or the text would move as they
            // read it.
            if page.top.is_none() {
                lines.drain(..lines.len().saturating_sub(LOG_LINES));
            }
        }
    }

    /// Shows the result of a call, and closes the prompt if its text was accepted.
    pub fn show_reply(&mut self, result: Result<String, String>) {
        match &mut self.dialog {
            Dialog::Typing(prompt) if prompt.is_sent && result.is_ok() => self.end_prompt(),
            Dialog::Typing(prompt) => prompt.is_sent = false,
            _ => {}
        }
        self.notice = Some(match result {
            Ok(text) => (GOOD, text),
            Err(why) => (BAD, clean_line(&why)),
        });
    }

    pub fn handle(&mut self, event: &Event) -> Option<Action> {
        let key = event.as_key_press_event();
        if key.is_some() {
            self.notice = None;
        }
        let code = key.map(|key| key.code);
        match key.filter(|key| key.modifiers.contains(KeyModifiers::CONTROL)) {
            Some(key) if key.code == KeyCode::Char('c') => return Some(Action::Quit),
            Some(key) if key.code == KeyCode::Char('l') => return Some(Action::Redraw),
            Some(key) if key.code == KeyCode::Char('z') => return Some(Action::Suspend),
            _ => {}
        }
        match (&mut self.dialog, code) {
            (Dialog::None, _) => return self.handle_key(key?),
            (Dialog::Confirming(_), None) => {}
            (Dialog::Confirming(_), Some(code)) => {
                if let Dialog::Confirming(confirmation) = std::mem::take(&mut self.dialog)
                    && matches!(code, KeyCode::Char('y' | 'Y'))
                {
                    return Some(confirmation.action);
                }
            }
            (Dialog::Typing(_), Some(KeyCode::Esc)) => self.end_prompt(),
            (Dialog::Typing(prompt), _) if prompt.is_sent => {}
            (Dialog::Typing(prompt), Some(KeyCode::Enter)) => {
                let pending = prompt.submit()?;
                prompt.is_sent = true;
                return Some(Action::Call(pending));
            }
            (
                Dialog::Typing(_),
                Some(code @ (KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown)),
            ) if self.page.is_some() => self.scroll(code),
            (Dialog::Typing(prompt), _) => prompt.edit(event),
        }
        None
    }

    fn handle_key(&mut self, key: KeyEvent) -> Option<Action> {
        match key.code {
            _ if !(key.modifiers - KeyModifiers::SHIFT).is_empty() => {}
            KeyCode::Char('q') if self.page.is_none() => return Some(Action::Quit),
            KeyCode::Char('q') | KeyCode::Esc | KeyCode::Left => self.page = None,
            KeyCode::Char('?' | 'h') => self.open(Content::Keys),
            KeyCode::Char('f') => {
                self.is_unfolded = !self.is_unfolded;
                self.select(0);
            }
            KeyCode::Enter | KeyCode::Right => self.open(Content::Card(self.card()?.id)),
            KeyCode::Char('l') => self.open(Content::Log {
                card: self.card()?.id,
                cursor: self.open_log().is_none().then_some(0)?,
                lines: Vec::new(),
            }),
            KeyCode::Char('a') => self.begin_answer(&self.card()?.clone()),
            KeyCode::Char('s') => self.dialog = Dialog::Typing(Prompt::new(self.card()?, None)),
            KeyCode::Char('p') => {
                self.dialog = Dialog::Confirming(Confirmation::for_stop(self.card()?))
            }
            KeyCode::Char('d') => return Some(Action::Run(Verb::on(self.card()?, "diff"))),
            KeyCode::Char('o') => return Some(Action::Run(Verb::on(self.card()?, "open"))),
            KeyCode::Char('m') => self.confirm(self.merge(self.card()?)),
            KeyCode::Char('c') => {
                let selected = self.selected.as_ref().filter(|_| self.page.is_none());
                self.confirm(Confirmation::for_cancel(selected, self.card()?));
            }
            KeyCode::Char('x') | KeyCode::Delete if self.page.is_none() => {
                let removal = Confirmation::for_removal(self.selected.as_ref()?, self.card()?);
                self.dialog = Dialog::Confirming(removal);
            }
            code => self.scroll(code),
        }
        None
    }

    /// Asks the question, or says why there is nothing to confirm.
    fn confirm(&mut self, confirmation: Result<Confirmation, String>) {
        match confirmation {
            Ok(confirmation) => self.dialog = Dialog::Confirming(confirmation),
            Err(why) => self.notice = Some((NOTABLE, why)),
        }
    }

    fn merge(&self, card: &CardView) -> Result<Confirmation, String> {
        let mut projects = self.board.projects.iter();
        let project = projects.find(|project| project.key == card.project);
        let folder = project.and_then(|it| next::folder_to_enter(it, self.repository.as_deref()));
        Confirmation::for_merge(card, self.board.lines_of(card), folder)
    }

    fn open(&mut self, content: Content) {
        self.page = Some(Page {
            top: (!matches!(content, Content::Log { .. })).then_some(0),
            content,
            last_top: 0,
        });
    }

    /// Opens the prompt for an answer. A script agent that waits for a person has no request, and
    /// is sent a message instead.
    fn begin_answer(&mut self, card: &CardView) {
        if !card.state.needs_person() {
            let text = format!("{} asks nothing; s sends it a message", card.reference);
            self.notice = Some((NOTABLE, text));
            return;
        }
        self.page_before_answer = Some(self.page.take());
        self.open(Content::Card(card.id));
        self.dialog = Dialog::Typing(Prompt::new(card, card.request.clone()));
    }

    fn end_prompt(&mut self) {
        self.dialog = Dialog::None;
        if let Some(page) = self.page_before_answer.take() {
            self.page = page;
        }
    }

    fn scroll(&mut self, code: KeyCode) {
        let screenful = self.height.saturating_sub(1).max(1) as isize;
        let steps = match code {
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::PageDown | KeyCode::Char(' ') => screenful,
            KeyCode::PageUp | KeyCode::Char('b') => -screenful,
            KeyCode::End | KeyCode::Char('G') => isize::MAX,
            KeyCode::Home | KeyCode::Char('g') => isize::MIN,
            _ => return,
        };
        let Some(page) = &mut self.page else {
            return self.select(steps);
        };
        let top = page.top.unwrap_or(page.last_top).min(page.last_top);
        page.top = Some(top.saturating_add_signed(steps)).filter(|top| *top < page.last_top);
    }
}
