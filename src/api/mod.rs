//! The messages on Stib's sockets: the public Varlink interface, and the workers' private protocol.

pub mod bus;
pub mod by_kind;
pub mod calls;
pub mod checks;
pub mod frames;
pub mod replies;
pub mod updates;
pub mod varlink;
pub mod waits;
pub mod workers;

/// The variables through which an agent finds its daemon and its card.
pub const SOCKET_VARIABLE: &str = "STIB_SOCKET";
pub const CARD_VARIABLE: &str = "STIB_CARD";
pub const NONCE_VARIABLE: &str = "STIB_NONCE";
/// Set in every process that a worker starts.
pub const WORKER_VARIABLE: &str = "STIB_WORKER";
