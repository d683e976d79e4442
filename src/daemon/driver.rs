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
use super::server::dispatcher::Dispatcher;
use super::server::listen::{Listener, Sockets};
use super::settings::Settings;
use super::supervisor::Supervisor;
use crate::launch::Launcher;
use crate::model::time::Moment;
use crate::sys::clock::{Alarm, Clock};
use crate::sys::wall_clock::ClockSteps;

/// How long a stopping daemon keeps serving the calls that have already reached it.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

/// The engine's results for one batch of inputs.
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
        .spawn(move || run_engine(engine, clock, engines_settings, &engines_inbox, &done))?;

    let Sockets {
        path,
        public,
        mut workers,
    } = sockets;
    let dispatcher = Arc::new(Dispatcher::new(
        Arc::clone(&inbox),
        Arc::clone(&accounts),
        settings.clone(),
    ));
    let supervisor = Arc::new(Supervisor::new(
        Arc::clone(&inbox),
        Arc::clone(&accounts),
        Launcher::new(settings.mode)?,
        settings.clone(),
        path.clone(),
    ));
    let (summary, summaries) = watch::channel(String::new());
    let bus = Arc::new(Bus::new(
        Arc::clone(&dispatcher),
        settings.mode,
        path,
        summaries,
    ));
    let alarm = Alarm::new(clock)?;
    let clock_steps = ClockSteps::new()?;
    let mut hangup = signal(SignalKind::hangup())?;
    // A timerfd, since one of tokio's timers would wake the process up to three times for each
    // ping.
    let watchdog = Alarm::new(clock)?;
    let ping_pause = sd_notify::watchdog_enabled().map(|limit| limit / 2);
    watchdog.set(ping_pause.map(|_| clock.now().steady))?;
    let mut serving = std::pin::pin!(serve_until_stopped(public, &dispatcher, &bus, &inbox)?);
    // No connection is accepted before the first batch has said which workers to expect.
    let (mut is_ready, mut is_ping_due) = (false, false);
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
                    notify_systemd(NotifyState::Status(&line));
                    summary.send_replace(line);
                }
                is_ready = true;
                // The ping follows a round trip through the engine, so that a hang of either thread
                // shows.
                if std::mem::take(&mut is_ping_due) {
                    notify_systemd(NotifyState::Watchdog);
                }
            }
            // A tick is enough, since each batch begins by restoring what was deleted from the
            // state folder.
            () = state_changed.notified() => inbox.tick(),
            expired = alarm.expired() => expired.map(|()| inbox.tick())?,
            // A timer on the wall clock is now due sooner or later.
            step = clock_steps.next() => step.map(|()| inbox.tick())?,
            expired = watchdog.expired() => {
                expired?;
                watchdog.set(ping_pause.map(|pause| clock.now().steady + pause))?;
                is_ping_due = true;
                inbox.tick();
            }
            _ = hangup.recv() => {
                settings.reload();
                accounts.announce_change();
                inbox.tick();
            }
            stream = workers.accept(), if is_ready => drop(tokio::spawn(Arc::clone(&supervisor).accept(stream))),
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

/// Takes calls until a signal says to stop, and then lets those in flight finish. systemd or the
/// bus holds later calls for the next daemon.
fn serve_until_stopped(
    mut public: Listener,
    dispatcher: &Arc<Dispatcher>,
    bus: &Arc<Bus>,
    inbox: &Inbox,
) -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let bus_runtime = bus.runtime()?;
    Ok(async move {
        let on_the_bus =
            bus_runtime.spawn(Arc::clone(bus).serve(|| notify_systemd(NotifyState::Ready)));
        loop {
            tokio::select! {
                stream = public.accept() => {
                    tokio::spawn(connection::serve(Arc::clone(dispatcher), dispatcher.shutdown_guard(), stream));
                }
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        notify_systemd(NotifyState::Stopping);
        drop(public);
        on_the_bus.abort();
        inbox.stop_holding_back();
        let last_calls = async {
            // A bus that is gone has no calls to finish.
            let _ = bus.leave().await;
            dispatcher.calls_finished().await;
        };
        let _ = timeout(SHUTDOWN_GRACE, last_calls).await;
    })
}

fn notify_systemd(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot notify systemd: {error}");
    }
}

/// The engine's thread: processes batches until the inbox is closed.
fn run_engine(
    mut engine: Engine,
    clock: Clock,
    mut settings: Settings,
    inbox: &Inbox,
    done: &mpsc::UnboundedSender<Batch>,
) {
    let stopwatch = Stopwatch::for_this_thread();
    while let Some((inputs, origins)) = inbox.take() {
        if settings.take_change() {
            engine.reload(settings.limits(), settings.account_check());
        }
        let (batch, timing) = stopwatch.time(|| Batch {
            outputs: engine.process(inputs, clock.now()),
            deadline: engine.deadline(),
            summary: engine.take_summary(),
        });
        inbox.charge_batch(&origins, timing);
        if done.send(batch).is_err() {
            return;
        }
    }
}
