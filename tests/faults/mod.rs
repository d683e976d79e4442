//! Kills, damage, abuse, and rare orders of events.

mod damage;
mod formats;
mod kills;
mod losses;
mod power_cuts;
mod rare_orders;
mod removals;
mod sockets;
mod unreadable;
