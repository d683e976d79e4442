//! Serves the daemon's name on D-Bus, and takes it again whenever the bus has been restarted.

mod error;
mod interface;
mod signals;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use zbus::Connection;
use zbus::fdo::DBusProxy;

use super::dispatcher::Dispatcher;
use crate::api::bus::{self, NAME, PATH};
use crate::api::replies::Mode;
use crate::sys;
use interface::Stib;
use signals::Subscribers;

/// How long the bus itself may take to answer.
const BUS_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Bus {
    dispatcher: Arc<Dispatcher>,
    mode: Mode,
    socket: PathBuf,
    summary: watch::Receiver<String>,
    connection: Mutex<Option<Connection>>,
}

impl Bus {
    pub fn new(
        dispatcher: Arc<Dispatcher>,
        mode: Mode,
        socket: PathBuf,
        summary: watch::Receiver<String>,
    ) -> Self {
        Self {
            dispatcher,
            mode,
            socket,
            summary,
            connection: Mutex::default(),
        }
    }

    /// The runtime to serve on. The bus gets its own thread, because a message has to be read
    /// before its sender is known, and a flood of messages must not delay the socket.
    pub fn runtime(&self) -> std::io::Result<Handle> {
        if self.mode == Mode::Standalone {
            return Ok(Handle::current());
        }
        let runtime = sys::runtime()?;
        let handle = runtime.handle().clone();
        std::thread::Builder::new()
            .name("bus".into())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(handle)
    }

    /// Serves for ever. `tried` is called once the name is taken, or could not be.
    pub async fn serve(self: Arc<Self>, tried: impl FnOnce()) {
        let (mut tried, mut pause) = (Some(tried), FIRST_PAUSE);
        while let Some(builder) = bus::builder_for(self.mode) {
            let subscribers = Arc::new(Subscribers::default());
            let joining = builder
                .method_timeout(BUS_TIMEOUT)
                .serve_at(PATH, Stib::new(Arc::clone(&self), Arc::clone(&subscribers)))
                .name(NAME)
                .allow_name_replacements(false)
                .replace_existing_names(false);
            let joined = timeout(BUS_TIMEOUT, joining.build()).await;
            let first = tried.take().map(|tried| tried());
            match joined.unwrap_or_else(|late| Err(std::io::Error::from(late).into())) {
                Ok(connection) => {
                    *self.connection.lock() = Some(connection.clone());
                    let ended = self.emit_until_closed(&connection, &subscribers).await;
                    let why = ended.map_or_else(|error| error.to_string(), |()| "it closed".into());
                    tracing::warn!("lost the bus, and will join it again: {why}");
                    subscribers.clear();
                    let _ = connection.close().await;
                    pause = FIRST_PAUSE;
                }
                Err(error) if first.is_some() => {
                    tracing::warn!("cannot be {NAME} on D-Bus, and will keep trying: {error}");
                }
                Err(_) => pause = LONGEST_PAUSE.min(2 * pause),
            }
            sleep(pause).await;
        }
        tried.into_iter().for_each(|tried| tried());
    }

    /// Emits signals and changes of the summary, until the connection closes.
    async fn emit_until_closed(
        &self,
        connection: &Connection,
        subscribers: &Subscribers,
    ) -> zbus::Result<()> {
        let stib = connection
            .object_server()
            .interface::<_, Stib>(PATH)
            .await?;
        subscribers.add_monitors(&self.dispatcher, self.mode, stib.signal_emitter());
        let mut summary = self.summary.clone();
        loop {
            tokio::select! {
                () = connection.closed() => return Ok(()),
                Ok(()) = summary.changed() => {
                    stib.get().await.summary_changed(stib.signal_emitter()).await?;
                }
            }
        }
    }

    /// Gives up the name, so that the bus holds later calls for the next daemon.
    pub async fn leave(&self) -> zbus::Result<()> {
        let Some(connection) = self.connection.lock().take() else {
            return Ok(());
        };
        connection.release_name(NAME).await?;
        // After one more round trip, the calls that came earlier have reached the dispatcher.
        DBusProxy::new(&connection).await?.get_id().await?;
        Ok(())
    }
}
