//! The daemon gives a card one host. This lock also keeps out another card's, and another daemon's,
//! as with a copied database.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::model::run::digest;
use crate::sys::{Context, accounts};

/// An abstract socket, which leaves no file and ends with its process.
#[derive(Default)]
pub struct ConversationLock(Option<(String, UnixDatagram)>);

impl ConversationLock {
    /// An agent may name its conversation only once it runs, and may go on under another name.
    pub fn hold(&mut self, conversation: &str) -> io::Result<()> {
        if self.0.as_ref().is_none_or(|(held, _)| held != conversation) {
            let name = format!("stib/{}/{}", accounts::current(), digest(&[conversation]));
            let lock = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?);
            let lock = lock.context("another process holds the conversation")?;
            self.0 = Some((conversation.into(), lock));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conversation_has_one_holder_also_under_a_new_name() {
        let [old, new] = [(); 2].map(|()| uuid::Uuid::new_v4().to_string());
        let (mut first, mut second) = (ConversationLock::default(), ConversationLock::default());
        first.hold(&old).unwrap();
        first.hold(&old).unwrap();
        assert!(second.hold(&old).is_err());
        first.hold(&new).unwrap();
        assert!(second.hold(&new).is_err());
    }
}
