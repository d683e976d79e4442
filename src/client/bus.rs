//! Calling the daemon, and systemd, over D-Bus.

use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use zbus::fdo;
use zbus::wire::DynamicType;
use zbus::{Connection, Message};

use super::socket::CallError;
use crate::api::bus::{self, ERROR_PREFIX, ListedUnit, NAME, PATH};
use crate::api::calls::Call;
use crate::api::replies::{Mode, Refused};
use crate::sys::{self, Context, paths};

/// How long to wait for a reply: longer than the bus waits for a service that it has asked systemd
/// to start.
const REPLY_TIMEOUT: Duration = Duration::from_secs(120);
/// A destination: service name, object path and interface.
const SYSTEMD: (&str, &str, &str) = (
    "org.freedesktop.systemd1",
    "/org/freedesktop/systemd1",
    "org.freedesktop.systemd1.Manager",
);

const MESSAGE_BUS: (&str, &str, &str) = (
    "org.freedesktop.DBus",
    "/org/freedesktop/DBus",
    "org.freedesktop.DBus",
);

/// systemd's view of one of Stib's units.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unit {
    pub name: String,
    pub active_state: String,
    pub sub_state: String,
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} ({})",
            self.name, self.active_state, self.sub_state
        )
    }
}

pub struct BusClient {
    connection: Connection,
    runtime: Runtime,
}

impl BusClient {
    /// Connects to the bus of the daemon that serves `socket`.
    pub fn for_socket(socket: &Path) -> io::Result<Self> {
        let mode = if socket == Path::new(paths::SYSTEM_SOCKET) {
            Mode::System
        } else if socket == paths::user_service_socket() {
            Mode::User
        } else {
            Mode::Standalone
        };
        let builder = bus::builder_for(mode).ok_or_else(|| {
            io::Error::other(match mode {
                Mode::Standalone => "the daemon in use is standalone, and is on no bus",
                Mode::System | Mode::User => "the address of D-Bus names no Unix socket",
            })
        })?;
        let runtime = sys::runtime()?;
        let connection = runtime.block_on(builder.method_timeout(REPLY_TIMEOUT).build());
        Ok(Self {
            connection: connection.map_err(io::Error::other).context("D-Bus")?,
            runtime,
        })
    }

    pub fn has_daemon(&self) -> bool {
        let reply = self.send(MESSAGE_BUS, "NameHasOwner", &NAME);
        reply.is_ok_and(|reply| reply.body().deserialize() == Ok(true))
    }

    /// The state of those of Stib's units that are installed.
    pub fn units(&self) -> zbus::Result<Vec<Unit>> {
        let names: &[&str] = &[
            "stibd.service",
            "stibd.socket",
            "stib-spawn.service",
            "stib-spawn.socket",
        ];
        let listed = self.send(SYSTEMD, "ListUnitsByNames", &(names,))?;
        let listed: Vec<ListedUnit> = listed.body().deserialize()?;
        let installed = (listed.into_iter()).filter(|unit| unit.load_state != "not-found");
        let view = |unit: ListedUnit| Unit {
            name: unit.name,
            active_state: unit.active_state,
            sub_state: unit.sub_state,
        };
        Ok(installed.map(view).collect())
    }

    pub fn call<R: DeserializeOwned>(&self, call: &Call) -> Result<R, CallError> {
        let stib = (NAME, PATH, NAME);
        let text = |given: &Option<String>| bus::text(given.as_deref().unwrap_or_default());
        let is_set = |flag: &Option<bool>| *flag == Some(true);
        let reply = match call {
            Call::Status {} => self.send(stib, "Status", &()),
            Call::ListCards {
                project,
                after,
                all,
            } => {
                let after = after.map_or(0, |card| card.0);
                self.send(stib, "ListCards", &(text(project), after, is_set(all)))
            }
            Call::GetCard { card } => self.send(stib, "GetCard", &text(card)),
            Call::GetWaits { card, after } => self.send(
                stib,
                "GetWaits",
                &(text(card), after.map_or(0, |card| card.0)),
            ),
            Call::GetWait { card, id } => self.send(stib, "GetWait", &(text(card), id.0)),
            Call::CancelWaits { card, ids, all } => {
                let ids: Vec<i64> = ids.iter().map(|id| id.0).collect();
                self.send(stib, "CancelWaits", &(text(card), ids, is_set(all)))
            }
            Call::ListWaits { card } => self.send(stib, "ListWaits", &text(card)),
            Call::ShowMonitor { card, id } => self.send(stib, "ShowMonitor", &(text(card), id.0)),
            Call::RemoveMonitor { card, id } => {
                self.send(stib, "RemoveMonitor", &(text(card), id.0))
            }
            Call::Unwatch { card, id } => self.send(stib, "Unwatch", &(text(card), id.0)),
            Call::ActionsStatus { card, watch_id } => {
                self.send(stib, "ActionsStatus", &(text(card), text(watch_id)))
            }
            Call::StopActions {
                card,
                watch_id,
                all,
            } => self.send(
                stib,
                "StopActions",
                &(text(card), text(watch_id), is_set(all)),
            ),
            Call::Send {
                card,
                text,
                automation,
            } => self.send(stib, "Send", &(card, bus::text(text), is_set(automation))),
            _ => return Err(CallError::Unsupported),
        };
        let body = reply.map_err(to_call_error)?.body();
        let fields = body.deserialize().map_err(to_call_error)?;
        Ok(serde_json::from_value(bus::object(&fields))?)
    }

    fn send(
        &self,
        (service, path, interface): (&str, &str, &str),
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> zbus::Result<Message> {
        let (service, interface) = (Some(service), Some(interface));
        let call = (self.connection).call_method(service, path, interface, method, arguments);
        self.runtime.block_on(call)
    }
}

fn to_call_error(error: zbus::Error) -> CallError {
    if let zbus::Error::MethodError(name, message, _) = &error
        && let Some(code) = name.strip_prefix(ERROR_PREFIX)
    {
        return CallError::Refused(Refused {
            code: code.into(),
            message: message.clone().unwrap_or_default(),
            state: None,
        });
    }
    match fdo::Error::from(error) {
        fdo::Error::UnknownMethod(_) => CallError::Unsupported,
        fdo::Error::NoReply(_) => io::ErrorKind::ConnectionReset.into(),
        other => io::Error::other(format!("D-Bus says {other}")).into(),
    }
}
