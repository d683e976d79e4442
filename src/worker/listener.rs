//! The worker that waits for one person to press a button of one request. It outlives the daemon,
//! because a desktop tells only the program that showed the notification, and only once.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use tokio::sync::oneshot;

use super::environment;
use super::notifier::{self, desktop, presses};
use super::pipes::NonblockingReader;
use super::reconnecting_link::ReconnectingLink;
use crate::api::workers::{Down, ListenOrder, Pass, Up};
use crate::model::delivery::buttons::Asked;

pub fn serve(pass: &Pass) -> io::Result<()> {
    let mut daemon = ReconnectingLink::connect(pass, "")?;
    let mut channels: Option<Channels> = None;
    let mut heard = None;
    'serving: while daemon.may_come_back() {
        daemon.reconnect_if_due();
        let mut poll_set = daemon.link.poll_set();
        poll_set.read(channels.as_ref().and_then(|it| it.wakes.fd()));
        poll_set.sleep(daemon.reconnect_at)?;
        for message in daemon.exchange() {
            match (message, &heard) {
                (Down::Leave, _) => break 'serving,
                // The result is sent only in reply to an order. The daemon checks the person's account
                // before each, and sends one at each connection.
                (Down::Listen(_), Some(token)) => {
                    daemon.link.send(&Up::Heard(Option::clone(token)))?
                }
                (Down::Listen(order), None) if channels.is_none() => {
                    channels = Some(Channels::open(*order, pass)?);
                }
                _ => {}
            }
        }
        if let Some(result) = channels.as_mut().and_then(Channels::result) {
            heard = Some(result);
            channels = None;
            daemon.link.send(&Up::NextOrders)?;
        }
    }
    drop(channels);
    daemon.link.leave()
}

/// The desktop and the phone, each with a thread that ends in a token or in `None`.
struct Channels {
    results: mpsc::Receiver<Option<String>>,
    /// Gets a byte with each result.
    wakes: NonblockingReader,
    unfinished: usize,
    desktop: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Channels {
    fn open(order: ListenOrder, pass: &Pass) -> io::Result<Self> {
        let asked: Asked = (order.appearance.asked.clone()).ok_or(io::ErrorKind::InvalidInput)?;
        let (stored, pass) = (environment::or_latest(order.environment), pass.clone());
        let load = move || {
            let variables = environment::variables(&stored, &pass)?;
            io::Result::Ok((notifier::settings(&variables)?, variables))
        };
        let (settings, variables) = load()?;
        let is_wanted = settings.wants(&order.notification);

        let (sender, results) = mpsc::channel();
        let (wakes, waker) = UnixStream::pair()?;
        let reporter = || {
            let (sender, mut waker) = (sender.clone(), waker.try_clone()?);
            // Either fails only once the other channel has had a press.
            io::Result::Ok(move |token| drop((sender.send(token), waker.write(&[0]))))
        };
        let (mut report, for_phone) = (reporter()?, asked.clone());
        thread::spawn(move || report(is_wanted.then(|| presses::wait(&for_phone, load)).flatten()));

        let (mut report, (stop, stopped)) = (reporter()?, oneshot::channel());
        let headline = notifier::headline(&order.notification, &order.appearance);
        let ask = move || desktop::ask(&headline, &asked, &variables, stopped);
        let thread =
            thread::spawn(move || report((is_wanted && settings.desktop).then(ask).flatten()));
        Ok(Self {
            results,
            wakes: NonblockingReader::new(Some(wakes))?,
            unfinished: 2,
            desktop: Some((stop, thread)),
        })
    }

    /// The first press, or `Some(None)` once both channels have ended without one.
    fn result(&mut self) -> Option<Option<String>> {
        self.wakes.read(|_| {});
        self.results.try_iter().find(|token| {
            self.unfinished -= 1;
            token.is_some() || self.unfinished == 0
        })
    }
}

/// Takes the desktop's notification down. The phone's thread ends with the process.
impl Drop for Channels {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.desktop.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
