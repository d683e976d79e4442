//! A terminal's screen as a picture.

use ansi_to_tui::IntoText;
use ratatui::style::{Color, Modifier};
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

const CELL_WIDTH: usize = 9;
const CELL_HEIGHT: usize = 18;
const MARGIN: usize = 14;

/// Draws `screen`, whose colours are escape sequences, as an SVG image.
pub fn draw(screen: &str, columns: usize) -> String {
    let lines = screen.into_text().unwrap().lines;
    let width = columns * CELL_WIDTH + 2 * MARGIN;
    let height = lines.len() * CELL_HEIGHT + 2 * MARGIN;
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" \
         font-family=\"DejaVu Sans Mono, Menlo, Consolas, monospace\" font-size=\"15\">\n\
         <title>stib top</title>\n<rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#15191f\"/>\n"
    );
    for (row, line) in lines.iter().enumerate() {
        let mut column = 0;
        for span in line {
            svg += &text(span, column, row);
            column += span.width();
        }
    }
    svg + "</svg>\n"
}

/// Draws a span. Each word gets its own position and length, since a reader's font may have another
/// width.
fn text(span: &Span, mut column: usize, row: usize) -> String {
    let has = |modifier| span.style.add_modifier.contains(modifier);
    let colour = match span.style.fg {
        Some(Color::Red | Color::Indexed(1)) => "#ff7b72",
        Some(Color::Green | Color::Indexed(2)) => "#6fd583",
        Some(Color::Yellow | Color::Indexed(3)) => "#e8c15a",
        Some(Color::Cyan | Color::Indexed(6)) => "#5ccfe0",
        _ if has(Modifier::DIM) => "#858e9a",
        _ => "#e2e7ee",
    };
    let weight = if has(Modifier::BOLD) {
        " font-weight=\"bold\""
    } else {
        ""
    };
    let mut words = String::new();
    for word in span.content.split(' ') {
        if !word.is_empty() {
            words += &format!(
                "<text x=\"{}\" y=\"{}\" textLength=\"{}\" fill=\"{colour}\"{weight}>{}</text>\n",
                MARGIN + column * CELL_WIDTH,
                MARGIN + (row + 1) * CELL_HEIGHT - 4,
                word.width() * CELL_WIDTH,
                word.replace('&', "&amp;").replace('<', "&lt;"),
            );
        }
        column += word.width() + 1;
    }
    words
}
