//! Watches one target on GitHub for all of one person's watches on it.

use std::io;

use crate::api::workers::Pass;

pub fn serve(_: &Pass) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
