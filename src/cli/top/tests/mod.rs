//! The screen for boards that are made up, at a fixed time.

mod keys;
mod looks;
mod scene;
