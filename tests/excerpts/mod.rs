//! The lines that are chosen to explain a failure.

mod bounds;
mod joining;
mod logs;
mod steps;
mod tools;
