//! Tests of the UI with made-up boards, at a fixed time.

mod counting;
mod drawing;
mod harness;
mod keys;
