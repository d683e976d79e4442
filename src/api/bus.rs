//! Stib on D-Bus: its names, and how a reply's JSON becomes a dictionary and back.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde_json::Value;
use zbus::address::{Address, Transport};
use zbus::connection::Builder;
use zbus::{OwnedObjectPath, Variant};

use super::replies::Mode;

/// The name of the service, and of its interface.
pub const NAME: &str = "org.stib.Stib1";
pub const PATH: &str = "/org/stib/Stib1";
/// A D-Bus error's name is this prefix followed by the refusal's code.
pub const ERROR_PREFIX: &str = "org.stib.Stib1.Error.";

/// These fields are sent as JSON text. A caller chooses their shape, and a bus disconnects the
/// sender of a message that is nested too deeply.
const FREE_FORM: [&str; 3] = ["input", "details", "options"];

pub type Dictionary<'a> = BTreeMap<String, Variant<'a>>;

/// An entry of systemd's list of units.
#[derive(Debug, Deserialize, zbus::Type)]
pub struct ListedUnit {
    pub name: String,
    _description: String,
    pub load_state: String,
    pub active_state: String,
    pub sub_state: String,
    _following: String,
    _path: OwnedObjectPath,
    _job: u32,
    _job_type: String,
    _job_path: OwnedObjectPath,
}

/// The bus that a daemon of this kind is on, if that is a Unix socket. The address comes from a
/// variable, which an agent can set for a verb that runs unasked, and other kinds of address send a
/// file over the network or run a program.
pub fn builder_for(mode: Mode) -> Option<Builder<'static>> {
    let address = match mode {
        Mode::System => Address::system().ok()?,
        Mode::User => Address::session().ok()?,
        Mode::Standalone => return None,
    };
    matches!(address.transport(), Transport::Unix(_)).then(|| Builder::address(address))
}

/// `options` is free-form for a wait, but is a plain list in an agent's question.
fn is_free_form(name: &str, value: &Value) -> bool {
    FREE_FORM.contains(&name) && !(name == "options" && value.is_array())
}

/// Converts a JSON object. D-Bus has no null, so null fields are left out.
pub fn dictionary(object: &Value) -> Dictionary<'static> {
    let field = |(name, value): (&String, &Value)| match is_free_form(name, value) {
        true => Some((name.clone(), value.to_string().into())),
        false => Some((text(name), variant(value)?)),
    };
    let fields = object.as_object().into_iter().flatten();
    fields.filter_map(field).collect()
}

/// Replaces NULs, which D-Bus strings may not contain.
pub fn text(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}

fn variant(value: &Value) -> Option<Variant<'static>> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => (number.as_i64().map(Variant::from))
            .or(number.as_u64().map(Variant::from))
            .or(number.as_f64().map(Variant::from))?,
        Value::String(string) => text(string).into(),
        Value::Array(items) => Vec::from_iter(items.iter().filter_map(variant)).into(),
        Value::Object(_) => HashMap::<_, _>::from_iter(dictionary(value)).into(),
    })
}

pub fn object(dictionary: &Dictionary) -> Value {
    let fields = dictionary.iter();
    fields.map(|(name, value)| field(name, value)).collect()
}

fn field(name: &str, variant: &Variant) -> (String, Value) {
    let value = match json(variant) {
        Value::String(text) if FREE_FORM.contains(&name) => text.parse().unwrap_or_default(),
        value => value,
    };
    (name.into(), value)
}

fn json(variant: &Variant) -> Value {
    match variant {
        Variant::Bool(flag) => (*flag).into(),
        Variant::I64(number) => (*number).into(),
        Variant::U64(number) => (*number).into(),
        Variant::F64(number) => (*number).into(),
        Variant::Str(text) => text.as_str().into(),
        Variant::Variant(inner) => json(inner),
        Variant::Array(items) => items.iter().map(json).collect(),
        Variant::Dict(fields) => (fields.iter())
            .filter_map(|(name, value)| Some(field(json(name).as_str()?, value)))
            .collect(),
        _ => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn over_the_wire(reply: &Value) -> Value {
        let message = zbus::Message::signal(PATH, NAME, "Test").build(&dictionary(reply));
        object(&message.unwrap().body().deserialize().unwrap())
    }

    #[test]
    fn a_reply_comes_back_as_it_was_however_deep_its_free_form_parts_are() {
        let deep = (0..100).fold(json!(null), |inner, _| json!([inner]));
        let reply = json!({
            "actions": [{"id": -1, "bytes": u64::MAX, "input": deep, "details": null, "live": true}],
            "monitors": [],
            "card": {"title": "Zoë", "okExit": [0, 1], "background": {}},
        });
        assert_eq!(over_the_wire(&reply), reply);
    }

    #[test]
    fn what_a_bus_cannot_carry_is_left_out_or_replaced() {
        let reply = json!({"error": null, "command": "a\0b"});
        assert_eq!(over_the_wire(&reply), json!({"command": "a\u{fffd}b"}));
    }
}
