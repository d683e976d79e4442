//! A refusal as a D-Bus error, named after its code.

use zbus::message::{Header, Message};
use zbus::names::ErrorName;

use crate::api::bus::{ERROR_PREFIX, text};
use crate::model::refusal::Refusal;

#[derive(Debug)]
pub struct Error {
    name: String,
    message: String,
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self {
            name: format!("{ERROR_PREFIX}{}", refusal.code()),
            message: text(&refusal.to_string()),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self {
            name: "org.freedesktop.DBus.Error.Failed".into(),
            message: error.to_string(),
        }
    }
}

impl zbus::DBusError for Error {
    fn create_reply(&self, call: &Header<'_>) -> zbus::Result<Message> {
        Message::error(call, self.name()).build(&self.message)
    }

    fn name(&self) -> ErrorName<'_> {
        ErrorName::from_str_unchecked(&self.name)
    }

    fn description(&self) -> Option<&str> {
        Some(&self.message)
    }
}
