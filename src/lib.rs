//! The code behind `stib`, `stibd`, `stib-worker` and `stib-spawn`.
//!
//! This library is internal: it may change in any release. Programs should use the command line
//! or the Varlink socket, which stay compatible.

pub mod model;
