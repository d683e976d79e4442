//! Finding rows that cannot be read, and setting them aside so that the rest goes on.

pub mod records;
pub mod replacements;
pub mod scan;
pub mod set_aside;
pub mod unreadable;
