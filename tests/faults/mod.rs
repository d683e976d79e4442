//! The real programs under kills, damage and abuse.

mod damage;
mod formats;
mod kills;
mod losses;
mod removals;
mod sockets;
mod unreadable;
