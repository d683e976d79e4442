//! Projects, their columns, and a card's moves between them.

pub mod columns;
pub mod moves;
pub mod project;
