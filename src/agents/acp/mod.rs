//! TODO

pub mod turn;
pub mod protocol;
pub mod permissions;
pub mod login;


