//! The daemon's two public interfaces: the Varlink socket and D-Bus.

pub mod bus;
pub mod connection;
pub mod connection_limit;
pub mod dispatcher;
pub mod listen;
