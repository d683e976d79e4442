//! The live view. `rows` chooses what to show, for terminals and for Pi alike; `draw` fits it to a
//! terminal.

pub mod draw;
pub mod rows;
pub mod symbols;

use serde::Serialize;

use symbols::Symbols;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    #[default]
    Plain,
    Dim,
    Active,
    Good,
    Bad,
    Notable,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub depth: usize,
    /// A symbol, or the frames of a spinner.
    pub mark: Vec<&'static str>,
    /// The colour of the mark, or of the text if there is no mark.
    pub tone: Tone,
    pub text: String,
    pub is_heading: bool,
    /// Shown after the text, and dropped first when room is short.
    pub detail: String,
    /// The Unix time in milliseconds that a running clock counts from.
    pub since_ms: Option<i64>,
    /// The elapsed time to show once the clock has stopped.
    pub took_ms: Option<i64>,
    /// The row wraps to the next line instead of being cut.
    pub wraps: bool,
}

/// One watch, ready to draw.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Panel {
    pub title: String,
    pub rows: Vec<Row>,
    pub footer: String,
    pub tone: Tone,
    pub symbols: &'static Symbols,
}

impl Panel {
    /// Whether the panel has a spinner, and so must be redrawn as time passes.
    pub fn is_moving(&self) -> bool {
        self.rows.iter().any(|row| row.mark.len() > 1)
    }
}
