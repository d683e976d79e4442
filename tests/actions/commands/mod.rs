//! `stib actions` and cards' watches, with the real programs and real `gh`.

mod blocking;
mod cards;
mod failing_cards;
mod logins;
mod reboot;
