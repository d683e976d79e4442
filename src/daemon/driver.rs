//! Carries inputs to the engine's thread, performs its outputs, and sleeps until its deadline.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::bus::Bus;
use super::connection;
use super::desk::Desk;
use super::engine::{Engine, Input, Output};
use super::listen::{Listener, Sockets};
use super::settings::Settings;
use super::supervisor::Supervisor;
use crate::launch::Launcher;
use crate::model::time::Moment;
use crate::sys::clock::{Alarm, Clock};

/// Senders wait while this many inputs are queued, which bounds what a flood can take of memory.
/// All that is queued is committed together.
const QUEUED_INPUTS: usize = 32;
/// How long a stopping daemon goes on for those who have already reached it.
const LAST_CALLS: Duration = Duration::from_secs(1);

struct Batch {
    outputs: Vec<Output>,
    deadline: Option<Moment>,
    summary: Option<String>,
}

pub async fn drive(
    engine: Engine,
    clock: Clock,
    sockets: Sockets,
    settings: Settings,
) -> io::Result<()> {
    let (inputs, queue) = mpsc::channel(QUEUED_INPUTS);
    let (done, mut batches) = mpsc::unbounded_channel();
    let engines_settings = settings.clone();
    let engine_thread = std::thread::Builder::new()
        .name("engine".into())
        .spawn(move || think(engine, (clock, engines_settings), queue, &done))?;

    let Sockets {
        path,
        public,
        mut workers,
    } = sockets;
    let desk = Arc::new(Desk::new(inputs.clone(), settings.clone()));
    let supervisor = Arc::new(Supervisor::new(
        inputs.clone(),
        (Launcher::new(settings.mode)?, settings.clone()),
        path.clone(),
    ));
    let (summary, summaries) = watch::channel(String::new());
    let bus = Arc::new(Bus::new(
        Arc::clone(&desk),
        (settings.mode, path),
        summaries,
    ));
    let alarm = Alarm::new(clock)?;
    let mut hangup = signal(SignalKind::hangup())?;
    // One of tokio's own timers would wake the process up to three times for each ping.
    let watchdog = Alarm::new(clock)?;
    let ping_pause = sd_notify::watchdog_enabled().map(|limit| limit / 2);
    watchdog.set(ping_pause.map(|_| clock.now().steady))?;
    let mut serving = std::pin::pin!(serve_until_stopped(public, &desk, &bus)?);
    // Nobody is accepted before the first batch has said which workers to expect.
    let (mut is_ready, mut ping_owed) = (false, false);
    // A full queue needs no tick: every batch looks at the time.
    let tick = || drop(inputs.try_send(Input::Tick));
    tick();

    loop {
        tokio::select! {
            batch = batches.recv() => {
                let batch = batch.ok_or_else(|| io::Error::other("the engine has stopped"))?;
                for output in batch.outputs {
                    match output {
                        Output::Reply(call, result) => desk.reply(call, result),
                        Output::Launch(label) => supervisor.watch(label, None),
                        Output::Adopt(label, process) => supervisor.watch(label, Some(process)),
                        Output::Send(worker, message) => supervisor.send(worker, message),
                        Output::Dismiss(worker) => supervisor.dismiss(worker),
                    }
                }
                alarm.set(batch.deadline)?;
                if let Some(line) = batch.summary.filter(|line| *line != *summary.borrow()) {
                    tell_systemd(NotifyState::Status(&line));
                    summary.send_replace(line);
                }
                is_ready = true;
                // The watchdog hears only of a round trip, so that it notices either thread hanging.
                if std::mem::take(&mut ping_owed) {
                    tell_systemd(NotifyState::Watchdog);
                }
            }
            rung = alarm.rung() => rung.map(|()| tick())?,
            rung = watchdog.rung() => {
                rung?;
                watchdog.set(ping_pause.map(|pause| clock.now().steady + pause))?;
                ping_owed = true;
                tick();
            }
            _ = hangup.recv() => {
                settings.reload();
                tick();
            }
            stream = workers.accept(), if is_ready => drop(tokio::spawn(Arc::clone(&supervisor).greet(stream))),
            () = &mut serving, if is_ready => break,
        }
    }
    drop(workers);
    supervisor.end_runners().await;
    // The engine's thread ends at the first batch that nobody receives, and closes the database.
    drop(batches);
    tick();
    engine_thread
        .join()
        .map_err(|_| io::Error::other("the engine has stopped"))?;
    tracing::info!("stopped");
    Ok(())
}

/// Takes calls until a signal says to stop, and then lets the last ones finish. Later ones wait, with
/// systemd or the bus, for the next daemon.
fn serve_until_stopped(
    mut public: Listener,
    desk: &Arc<Desk>,
    bus: &Arc<Bus>,
) -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        let on_the_bus = tokio::spawn(Arc::clone(bus).serve(|| tell_systemd(NotifyState::Ready)));
        loop {
            tokio::select! {
                stream = public.accept() => {
                    tokio::spawn(connection::serve(Arc::clone(desk), desk.visit(), stream));
                }
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        tell_systemd(NotifyState::Stopping);
        drop(public);
        on_the_bus.abort();
        let last_calls = async {
            // A bus that is gone has no calls to finish.
            let _ = bus.leave().await;
            desk.deserted().await;
        };
        let _ = timeout(LAST_CALLS, last_calls).await;
    })
}

fn tell_systemd(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}

fn think(
    mut engine: Engine,
    (clock, mut settings): (Clock, Settings),
    mut queue: mpsc::Receiver<Input>,
    done: &mpsc::UnboundedSender<Batch>,
) {
    loop {
        let mut inputs = Vec::new();
        if queue.blocking_recv_many(&mut inputs, QUEUED_INPUTS) == 0 {
            return;
        }
        if settings.take_change() {
            engine.reload(settings.limits(), settings.account_check());
        }
        let batch = Batch {
            outputs: engine.process(inputs, clock.now()),
            deadline: engine.deadline(),
            summary: engine.take_summary(),
        };
        if done.send(batch).is_err() {
            return;
        }
    }
}
