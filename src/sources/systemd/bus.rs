//! Reading a unit's properties from systemd, and following their changes.

use std::collections::HashMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::sync::Mutex;
use zbus::connection::Builder;
use zbus::message::{Sequence, Type};
use zbus::{Connection, MatchRule, MessageStream, OwnedObjectPath, OwnedVariant, Variant};

use super::unit_name::UnitName;
use crate::sys::accounts;

const SYSTEMD: &str = "org.freedesktop.systemd1";
const MANAGER_PATH: &str = "/org/freedesktop/systemd1";
const MANAGER: &str = "org.freedesktop.systemd1.Manager";
const UNIT: &str = "org.freedesktop.systemd1.Unit";
const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// The connections to the system's bus and to the person's, which all of a watcher's waits share.
static CONNECTIONS: [Mutex<Option<Connection>>; 2] =
    [Mutex::const_new(None), Mutex::const_new(None)];

#[derive(Default)]
pub struct Properties(HashMap<String, OwnedVariant>);

impl Properties {
    /// A property's value, or the default if this type of unit does not have it.
    pub fn get<T: TryFrom<OwnedVariant> + Default>(&self, name: &str) -> T {
        let value = self.0.get(name).and_then(|value| value.try_clone().ok());
        value
            .and_then(|value| value.try_into().ok())
            .unwrap_or_default()
    }

    /// Whether systemd is about to start, stop or restart the unit.
    pub fn has_job(&self) -> bool {
        let job = self.0.get("Job").map(|job| &**job);
        matches!(job, Some(Variant::Structure(job)) if job.fields().first() != Some(&Variant::U32(0)))
    }
}

/// One unit, and its properties as of the last change that was taken.
pub struct UnitProxy {
    pub properties: Properties,
    connection: Connection,
    path: OwnedObjectPath,
    changes: MessageStream,
    /// Changes from before this point are already in `properties`.
    read_at: Sequence,
}

impl UnitProxy {
    pub async fn open(unit: &UnitName) -> io::Result<Self> {
        let opened = async {
            let connection = connect(unit.is_users).await?;
            let loaded = connection
                .call_method(
                    Some(SYSTEMD),
                    MANAGER_PATH,
                    Some(MANAGER),
                    "LoadUnit",
                    &unit.name,
                )
                .await?;
            let path: OwnedObjectPath = loaded.body().deserialize()?;
            let rule = MatchRule::builder()
                .msg_type(Type::Signal)
                .sender(SYSTEMD)
                .path(path.as_str())
                .interface(PROPERTIES)
                .build()?;
            let changes = MessageStream::for_match_rule(rule, &connection, None).await?;
            let mut proxy = Self {
                properties: Properties::default(),
                connection,
                path,
                changes,
                read_at: loaded.recv_position(),
            };
            proxy.read().await?;
            zbus::Result::Ok(proxy)
        };
        opened.await.map_err(|error| {
            io::Error::other(format!("cannot ask systemd about the {unit}: {error}"))
        })
    }

    pub async fn read(&mut self) -> zbus::Result<()> {
        let reply = self
            .connection
            .call_method(Some(SYSTEMD), &self.path, Some(PROPERTIES), "GetAll", &"")
            .await?;
        (self.properties, self.read_at) = (
            Properties(reply.body().deserialize()?),
            reply.recv_position(),
        );
        Ok(())
    }

    /// Takes the next change. Its values come from systemd's signal, since a state may be brief, and a
    /// transient unit is forgotten as soon as it stops.
    pub async fn changed(&mut self) -> zbus::Result<()> {
        while let Some(signal) = self.changes.next().await.transpose()? {
            if signal.recv_position() > self.read_at {
                let (interface, changed, _): (String, HashMap<String, OwnedVariant>, Vec<String>) =
                    signal.body().deserialize()?;
                self.properties.0.extend(changed);
                // The properties of the unit's type come first, in a signal of their own.
                if interface == UNIT {
                    return Ok(());
                }
            }
        }
        Err(io::Error::from(io::ErrorKind::ConnectionAborted).into())
    }

    pub fn exists(&self) -> bool {
        self.properties.get::<String>("LoadState") != "not-found"
    }
}

async fn connect(is_users: bool) -> zbus::Result<Connection> {
    let mut shared = CONNECTIONS[usize::from(is_users)].lock().await;
    if let Some(connection) = shared.as_ref().filter(|connection| !connection.is_closed()) {
        return Ok(connection.clone());
    }
    let builder = match is_users {
        true => Builder::unix_stream(UnixStream::connect(format!(
            "/run/user/{}/bus",
            accounts::current()
        ))?),
        false => Builder::system(),
    };
    let connection = builder.method_timeout(CALL_TIMEOUT).build().await?;
    connection
        .call_method(Some(SYSTEMD), MANAGER_PATH, Some(MANAGER), "Subscribe", &())
        .await?;
    Ok(shared.insert(connection).clone())
}
