//! Notifications on a person's desktop, through `org.freedesktop.Notifications` on their session bus.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::StreamExt;
use tokio::sync::oneshot;
use zbus::message::Type;
use zbus::{Connection, MatchRule, Message, MessageStream, Variant, fdo};

use super::{CHANNEL_TIMEOUT, Sent, Urgency, fits};
use crate::model::delivery::backoff::doubled;
use crate::model::delivery::buttons::{Asked, Button, Offer};
use crate::model::environment::Environment;
use crate::model::limits::NOTIFICATION_ATTEMPTS;
use crate::sys::{self, accounts};
use crate::worker::timeout::{run_with_timeout, within};

const SERVICE: &str = "org.freedesktop.Notifications";
const PATH: &str = "/org/freedesktop/Notifications";
/// A desktop cuts a long text without saying so. These rows and columns fit in dunst's default window.
const WINDOW: (usize, usize) = (14, 40);
const FIRST_RETRY_PAUSE: Duration = Duration::from_secs(30);

struct Desktop {
    bus: Connection,
    capabilities: Vec<String>,
}

/// The addresses at which the person's session bus may be, best first.
fn session_buses(variables: &Environment) -> Vec<String> {
    let runtime = variables.get("XDG_RUNTIME_DIR").map(PathBuf::from);
    let runtime =
        runtime.unwrap_or_else(|| Path::new("/run/user").join(accounts::current().to_string()));
    let usual = format!("unix:path={}", runtime.join("bus").display());
    variables
        .get("DBUS_SESSION_BUS_ADDRESS")
        .cloned()
        .into_iter()
        .chain([usual])
        .collect()
}

impl Desktop {
    /// `None` if the person has no login session, or no desktop in it.
    async fn find(variables: &Environment) -> zbus::Result<Option<Self>> {
        for address in session_buses(variables) {
            let builder = zbus::connection::Builder::address(address.as_str());
            let Ok(bus) = builder.build().await else {
                continue;
            };
            let name = Some(SERVICE);
            let reply = bus.call_method(name, PATH, name, "GetCapabilities", &());
            return match reply.await {
                Err(zbus::Error::FDO(error)) if matches!(*error, fdo::Error::ServiceUnknown(_)) => {
                    Ok(None)
                }
                reply => {
                    let capabilities = reply?.body().deserialize()?;
                    Ok(Some(Self { bus, capabilities }))
                }
            };
        }
        Ok(None)
    }

    fn can(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|own| own == capability)
    }

    /// Returns the service's reply, which holds the notification's id.
    async fn show(
        &self,
        (title, text): (&str, &str),
        urgency: Urgency,
        buttons: &[Button],
    ) -> zbus::Result<Message> {
        let body = match self.can("body-markup") {
            true => (text.replace('&', "&amp;").replace('<', "&lt;")).replace('>', "&gt;"),
            false => text.into(),
        };
        let level: u8 = match urgency {
            Urgency::Quiet => 0,
            Urgency::Normal => 1,
            Urgency::Urgent => 2,
        };
        let mut hints = HashMap::from([("urgency", Variant::from(level))]);
        hints.extend((urgency == Urgency::Quiet).then(|| ("suppress-sound", true.into())));
        let actions = buttons.iter().flat_map(|it| [&*it.token, &*it.label]);
        let actions: Vec<&str> = actions.collect();
        // 0 keeps the notification until it is closed, and -1 leaves that to the desktop.
        let expiry: i32 = if actions.is_empty() { -1 } else { 0 };
        let arguments = ("Stib", 0u32, "", title, body, actions, hints, expiry);
        let name = Some(SERVICE);
        (self.bus.call_method(name, PATH, name, "Notify", &arguments)).await
    }
}

/// Whether the person has a desktop.
pub fn is_there(variables: &Environment) -> Result<bool, String> {
    let found = async { Ok(Desktop::find(variables).await?.is_some()) };
    flatten(run_with_timeout(CHANNEL_TIMEOUT, found))
}

pub fn tell(title: &str, text: &str, urgency: Urgency, variables: &Environment) -> Sent {
    flatten(run_with_timeout(CHANNEL_TIMEOUT, async {
        if let Some(desktop) = Desktop::find(variables).await? {
            desktop.show((title, text), urgency, &[]).await?;
        }
        Ok(())
    }))
}

fn flatten<T>(result: std::io::Result<zbus::Result<T>>) -> Result<T, String> {
    let result = result.map_err(|error| error.to_string())?;
    result.map_err(|error| error.to_string())
}

/// Shows a request, and returns the token of the button that is pressed. Returns `None` if there is
/// no desktop, the person dismisses the notification, or the sender of `stopped` is dropped.
pub fn ask(
    title: &str,
    asked: &Asked,
    variables: &Environment,
    mut stopped: oneshot::Receiver<()>,
) -> Option<String> {
    sys::runtime().ok()?.block_on(async {
        for attempt in 1..=NOTIFICATION_ATTEMPTS {
            match flatten(within(CHANNEL_TIMEOUT, Shown::new(title, asked, variables)).await) {
                Ok(shown) => return shown?.await_press(stopped).await,
                Err(why) if attempt == 1 => {
                    eprintln!("stib-worker: cannot show a request on the desktop, and will try again: {why}");
                }
                Err(_) => {}
            }
            tokio::select! {
                () = tokio::time::sleep(doubled(FIRST_RETRY_PAUSE, attempt)) => {}
                _ = &mut stopped => break,
            }
        }
        None
    })
}

/// A request that is on the screen.
struct Shown<'a> {
    bus: Connection,
    signals: MessageStream,
    /// The unique name of the service that shows it. Another service counts its ids anew.
    service: Option<String>,
    id: u32,
    buttons: &'a [Button],
}

impl<'a> Shown<'a> {
    async fn new(
        title: &str,
        asked: &'a Asked,
        variables: &Environment,
    ) -> zbus::Result<Option<Self>> {
        let Some(desktop) = Desktop::find(variables).await? else {
            return Ok(None);
        };
        let rule = MatchRule::builder().msg_type(Type::Signal);
        let rule = rule.interface(SERVICE).path(PATH).build()?;
        let signals = MessageStream::for_match_rule(rule, &desktop.bus, None).await?;
        let whole = asked.whole.as_ref();
        let whole = whole.filter(|whole| desktop.can("body") && fits(&whole.text, WINDOW));
        let Offer { text, buttons } = whole.unwrap_or(&asked.brief);
        let buttons: &[_] = if desktop.can("actions") { buttons } else { &[] };
        let reply = (desktop.show((title, text), Urgency::Urgent, buttons)).await?;
        Ok(Some(Self {
            service: sender(&reply),
            id: reply.body().deserialize()?,
            bus: desktop.bus,
            signals,
            buttons,
        }))
    }

    /// Takes the notification down before it returns.
    async fn await_press(mut self, stopped: oneshot::Receiver<()>) -> Option<String> {
        let token = tokio::select! {
            token = self.next_press() => Some(token?),
            _ = stopped => None,
        };
        // A stream that nobody reads would hold up the reply.
        drop(self.signals);
        let (service, id) = (self.service.as_deref(), (self.id,));
        let close = (self.bus).call_method(service, PATH, Some(SERVICE), "CloseNotification", &id);
        let _ = within(CHANNEL_TIMEOUT, close).await;
        token
    }

    /// `None` once the notification or the bus is closed.
    async fn next_press(&mut self) -> Option<String> {
        loop {
            let signal = self.signals.next().await?.ok()?;
            // Any program on the bus can send a signal, but only the bus writes the sender.
            if sender(&signal) != self.service {
                continue;
            }
            let (header, body) = (signal.header(), signal.body());
            match header.member().map(|member| member.as_str()) {
                Some("ActionInvoked") => {
                    if let Ok((id, token)) = body.deserialize::<(u32, String)>()
                        && id == self.id
                        && self.buttons.iter().any(|button| button.token == token)
                    {
                        return Some(token);
                    }
                }
                Some("NotificationClosed")
                    if (body.deserialize::<(u32, u32)>()).is_ok_and(|(id, _)| id == self.id) =>
                {
                    return None;
                }
                _ => {}
            }
        }
    }
}

fn sender(message: &Message) -> Option<String> {
    message.header().sender().map(|name| name.to_string())
}
