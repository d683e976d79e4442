//! Carries inputs to the engine's thread, performs its outputs, and sleeps until its deadline.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::accounts::Accounts;
use super::engine::{Engine, Output};
use super::inbox::Inbox;
use super::inbox::cost::Stopwatch;
use super::server::bus::Bus;
use super::server::connection;
use super::server::dispatcher::Desk;
use super::server::listen::{Listener, Sockets};
use super::settings::Settings;
use super::supervisor::Supervisor;
use crate::launch::Launcher;
use crate::model::time::Moment;
use crate::sys::clock::{Alarm, Clock};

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
    let inbox = Arc::new(Inbox::default());
    let accounts = Arc::new(Accounts::new(
        Arc::clone(&inbox),
        settings.mode,
        engine.accounts()?,
    ));
    let (done, mut batches) = mpsc::unbounded_channel();
    let state_changed = sockets.watch(engine.guarded_files());
    let (engines_settings, engines_inbox) = (settings.clone(), Arc::clone(&inbox));
    let engine_thread = std::thread::Builder::new()
        .name("engine".into())
        .spawn(move || think(engine, (clock, engines_settings), &engines_inbox, &done))?;

    let Sockets {
        path,
        public,
        mut workers,
    } = sockets;
    let desk = Arc::new(Desk::new(
        Arc::clone(&inbox),
        Arc::clone(&accounts),
        settings.clone(),
    ));
    let supervisor = Arc::new(Supervisor::new(
        (Arc::clone(&inbox), Arc::clone(&accounts)),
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
    let mut serving = std::pin::pin!(serve_until_stopped(public, &desk, &bus, &inbox)?);
    // Nobody is accepted before the first batch has said which workers to expect.
    let (mut is_ready, mut ping_owed) = (false, false);
    inbox.tick();
    let followed_accounts = Arc::clone(&accounts);
    tokio::spawn(async move {
        if let Err(error) = followed_accounts.follow_files().await {
            tracing::warn!("a changed account is noticed only at its next call or work: {error}");
        }
    });

    loop {
        tokio::select! {
            batch = batches.recv() => {
                let batch = batch.ok_or_else(|| io::Error::other("the engine has stopped"))?;
                for output in batch.outputs {
                    match output {
                        Output::Reply(call, result) => inbox.reply(call, result),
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
            // Each batch begins by putting back what was deleted from the state folder.
            () = state_changed.notified() => inbox.tick(),
            rung = alarm.rung() => rung.map(|()| inbox.tick())?,
            rung = watchdog.rung() => {
                rung?;
                watchdog.set(ping_pause.map(|pause| clock.now().steady + pause))?;
                ping_owed = true;
                inbox.tick();
            }
            _ = hangup.recv() => {
                settings.reload();
                accounts.announce_change();
                inbox.tick();
            }
            stream = workers.accept(), if is_ready => drop(tokio::spawn(Arc::clone(&supervisor).greet(stream))),
            () = &mut serving, if is_ready => break,
        }
    }
    drop(workers);
    supervisor.stop().await;
    // The engine's thread closes the database as it ends.
    inbox.close();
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
    inbox: &Inbox,
) -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let bus_runtime = bus.runtime()?;
    Ok(async move {
        let on_the_bus =
            bus_runtime.spawn(Arc::clone(bus).serve(|| tell_systemd(NotifyState::Ready)));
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
        inbox.stop_holding_back();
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
    inbox: &Inbox,
    done: &mpsc::UnboundedSender<Batch>,
) {
    let stopwatch = Stopwatch::for_this_thread();
    while let Some((inputs, lanes)) = inbox.take() {
        if settings.take_change() {
            engine.reload(settings.limits(), settings.account_check());
        }
        let (batch, timing) = stopwatch.time(|| Batch {
            outputs: engine.process(inputs, clock.now()),
            deadline: engine.deadline(),
            summary: engine.take_summary(),
        });
        inbox.charge_batch(&lanes, timing);
        if done.send(batch).is_err() {
            return;
        }
    }
}
