//! A lock that lets one host at a time work on a conversation. The daemon gives a card only one
//! host, but this lock also keeps out the host of another card or another daemon, as with a copied
//! database. A terminal finds the host through the lock, with or without a daemon.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::SocketAddrUnix;
use rustix::net::sockopt::socket_peercred;
use rustix::process::Signal;

use crate::model::digest::digest;
use crate::model::ids::ProcessId;
use crate::sys::{Context, accounts, process, sockets};

/// How long an evicted host may take to exit. Longer than a host gives its agent.
const EVICTION_TIMEOUT: Duration = Duration::from_secs(8);

/// An abstract socket, which leaves no file and ends with its process.
#[derive(Default)]
pub struct ConversationLock(Option<(String, UnixListener)>);

fn name(conversation: &str) -> String {
    format!("stib/{}/{}", accounts::current(), digest(&[conversation]))
}

impl ConversationLock {
    /// Takes the lock, and releases any earlier one. An agent may name its conversation only once
    /// it runs, and may continue under another name.
    pub fn hold(&mut self, conversation: &str) -> io::Result<()> {
        if self.0.as_ref().is_none_or(|(held, _)| held != conversation) {
            let lock =
                UnixListener::bind_addr(&SocketAddr::from_abstract_name(name(conversation))?);
            let lock = lock.context("another process holds the conversation")?;
            self.0 = Some((conversation.into(), lock));
        }
        Ok(())
    }
}

/// The host that holds the conversation, if it belongs to this person.
pub fn holder(conversation: &str) -> Option<ProcessId> {
    // Any user can bind the name, so connecting must not block.
    let address = SocketAddrUnix::new_abstract_name(name(conversation).as_bytes()).ok()?;
    let socket = sockets::connect_without_waiting(&address).ok()?;
    let peer = socket_peercred(socket).ok()?;
    let host = process::stat(peer.pid.as_raw_pid())?.id;
    (peer.uid.as_raw() == accounts::current().0).then_some(host)
}

/// Makes a host end its agent, and waits until the host has exited.
pub fn evict(host: ProcessId) -> io::Result<()> {
    let Some(exit) = process::open(host)? else {
        return Ok(());
    };
    process::signal(host, Signal::TERM);
    let timeout = Timespec::try_from(EVICTION_TIMEOUT).ok();
    match poll(&mut [PollFd::new(&exit, PollFlags::IN)], timeout.as_ref())? {
        0 => Err(io::Error::other(format!(
            "Stib's process {} still works on this conversation. End it before you go on",
            host.pid
        ))),
        _ => Ok(()),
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
        assert_eq!(holder(&old), None);
        assert_eq!(holder(&new).unwrap().pid, std::process::id().cast_signed());
        assert!(second.hold(&new).is_err());
    }
}
