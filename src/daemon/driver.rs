//! Carries inputs to the engine's thread, performs its outputs, and sleeps until its deadline.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use sd_notify::NotifyState;
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::connection::Connections;
use super::engine::{Engine, Input, Output};
use super::listen::Sockets;
use super::supervisor::Supervisor;
use crate::launch::Launcher;
use crate::model::time::Moment;
use crate::sys::clock::{Alarm, Clock};

/// Senders wait while this many inputs are queued, which bounds what a flood can take of memory.
/// All that is queued is committed together.
const QUEUED_INPUTS: usize = 32;
/// The pause after a failed `accept`, as when descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub async fn drive(
    engine: Engine,
    clock: Clock,
    sockets: Sockets,
    launcher: Launcher,
    connections_each: usize,
) -> io::Result<()> {
    let (inputs, queue) = mpsc::channel(QUEUED_INPUTS);
    let (done, mut batches) = mpsc::unbounded_channel();
    std::thread::Builder::new()
        .name("engine".into())
        .spawn(move || think(engine, clock, queue, &done))?;

    let connections = Arc::new(Connections::new(inputs.clone(), connections_each));
    let supervisor = Arc::new(Supervisor::new(
        inputs.clone(),
        launcher,
        sockets.path.clone(),
    ));
    let alarm = Alarm::new(clock)?;
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let mut watchdog = sd_notify::watchdog_enabled().map(|limit| tokio::time::interval(limit / 2));
    // Nobody is accepted before the first batch has said which workers to expect.
    let (mut is_ready, mut ping_owed) = (false, false);
    // A full queue needs no tick: every batch looks at the time.
    let tick = || drop(inputs.try_send(Input::Tick));
    tick();

    loop {
        tokio::select! {
            batch = batches.recv() => {
                let (outputs, deadline) = batch.ok_or_else(|| io::Error::other("the engine has stopped"))?;
                for output in outputs {
                    match output {
                        Output::Reply(call, result) => connections.reply(call, result),
                        Output::Launch(label) => supervisor.watch(label, None),
                        Output::Adopt(label, process) => supervisor.watch(label, Some(process)),
                        Output::Send(worker, message) => supervisor.send(worker, message),
                        Output::Dismiss(worker) => supervisor.dismiss(worker),
                    }
                }
                alarm.set(deadline)?;
                if !std::mem::replace(&mut is_ready, true) {
                    sd_notify::notify(&[NotifyState::Ready])?;
                }
                // The watchdog hears only of a round trip, so that it notices either thread hanging.
                if std::mem::take(&mut ping_owed) {
                    sd_notify::notify(&[NotifyState::Watchdog])?;
                }
            }
            rung = alarm.rung() => rung.map(|()| tick())?,
            Some(_) = async { Some(watchdog.as_mut()?.tick().await) } => {
                ping_owed = true;
                tick();
            }
            stream = accept(&sockets.public), if is_ready => drop(tokio::spawn(Arc::clone(&connections).serve(stream))),
            stream = accept(&sockets.workers), if is_ready => drop(tokio::spawn(Arc::clone(&supervisor).greet(stream))),
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
        }
    }
    sd_notify::notify(&[NotifyState::Stopping])?;
    drop(sockets);
    supervisor.end_runners().await;
    tracing::info!("stopped");
    Ok(())
}

type Batch = (Vec<Output>, Option<Moment>);

fn think(
    mut engine: Engine,
    clock: Clock,
    mut queue: mpsc::Receiver<Input>,
    done: &mpsc::UnboundedSender<Batch>,
) {
    loop {
        let mut batch = Vec::new();
        if queue.blocking_recv_many(&mut batch, QUEUED_INPUTS) == 0 {
            return;
        }
        let outputs = engine.process(batch, clock.now());
        if done.send((outputs, engine.deadline())).is_err() {
            return;
        }
    }
}

async fn accept(listener: &UnixListener) -> UnixStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}
