//! The daemon's place on D-Bus, which it takes again whenever the bus has been restarted.

mod error;
mod interface;
mod signals;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Handle};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use zbus::Connection;
use zbus::fdo::DBusProxy;

use super::dispatcher::Desk;
use crate::api::bus::{self, NAME, PATH};
use crate::api::replies::Mode;
use crate::sys::shared::Shared;
use interface::Stib;
use signals::Listeners;

/// For the bus itself to answer.
const PATIENCE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Bus {
    desk: Arc<Desk>,
    mode: Mode,
    socket: PathBuf,
    summary: watch::Receiver<String>,
    connection: Shared<Option<Connection>>,
}

impl Bus {
    pub fn new(
        desk: Arc<Desk>,
        (mode, socket): (Mode, PathBuf),
        summary: watch::Receiver<String>,
    ) -> Self {
        Self {
            desk,
            mode,
            socket,
            summary,
            connection: Shared::default(),
        }
    }

    /// Where to serve. The bus gets a thread of its own, because its messages have to be read
    /// before it is known whose they are, and a flood of them must not hold up the socket.
    pub fn runtime(&self) -> std::io::Result<Handle> {
        if self.mode == Mode::Standalone {
            return Ok(Handle::current());
        }
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        std::thread::Builder::new()
            .name("bus".into())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(handle)
    }

    /// Serves for ever. `tried` is called once the name is taken, or could not be.
    pub async fn serve(self: Arc<Self>, tried: impl FnOnce()) {
        let (mut tried, mut pause) = (Some(tried), FIRST_PAUSE);
        while let Some(builder) = bus::of(self.mode) {
            let listeners = Arc::new(Listeners::default());
            let joining = builder
                .method_timeout(PATIENCE)
                .serve_at(PATH, Stib::new(Arc::clone(&self), Arc::clone(&listeners)))
                .name(NAME)
                .allow_name_replacements(false)
                .replace_existing_names(false);
            let joined = timeout(PATIENCE, joining.build()).await;
            let first = tried.take().map(|tried| tried());
            match joined.unwrap_or_else(|late| Err(std::io::Error::from(late).into())) {
                Ok(connection) => {
                    *self.connection.lock() = Some(connection.clone());
                    let ended = self.attend(&connection, &listeners).await;
                    let why = ended.map_or_else(|error| error.to_string(), |()| "it closed".into());
                    tracing::warn!("lost the bus, and will join it again: {why}");
                    listeners.clear();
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

    /// Returns when the connection has closed.
    async fn attend(&self, connection: &Connection, listeners: &Listeners) -> zbus::Result<()> {
        let stib = connection
            .object_server()
            .interface::<_, Stib>(PATH)
            .await?;
        listeners.add_monitors(&self.desk, self.mode, stib.signal_emitter());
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
        // By the end of another round trip, the calls that came first have reached the desk.
        DBusProxy::new(&connection).await?.get_id().await?;
        Ok(())
    }
}
