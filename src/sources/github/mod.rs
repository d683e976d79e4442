//! Reading GitHub through the person's `gh`.

pub mod actions;
pub mod address;
pub mod checkout;
pub mod client;
pub mod gh;
pub mod gh_output;
pub mod machine;
pub mod refusal;
pub mod storage;
pub mod world;
