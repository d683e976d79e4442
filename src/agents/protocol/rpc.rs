//! JSON-RPC over JSON lines. Stib never has two calls of one method open, so the method's name
//! serves as the id.

use serde_json::{Value, json};

use super::json::text;
use crate::agents::protocol::session::Session;

const METHOD_NOT_FOUND: i64 = -32601;
/// The codes with which a server says that it does not understand a call.
pub const NOT_UNDERSTOOD: [i64; 2] = [METHOD_NOT_FOUND, -32602];

/// A received message: its method, and then any result, error or parameters.
pub enum Incoming<'a> {
    Result(&'a str, &'a Value),
    Error(&'a str, &'a Value),
    Request(&'a str),
    Notice(&'a str, &'a Value),
}

impl<'a> Incoming<'a> {
    pub fn of(message: &'a Value) -> Self {
        let (id, error) = (&message["id"], &message["error"]);
        match message["method"].as_str() {
            Some(method) if id.is_null() => Self::Notice(method, &message["params"]),
            Some(method) => Self::Request(method),
            None if error.is_null() => Self::Result(text(id), &message["result"]),
            None => Self::Error(text(id), error),
        }
    }
}

pub fn call(session: &mut Session, method: &str, params: Value) {
    session.write(&json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
}

pub fn notify(session: &mut Session, method: &str) {
    session.write(&json!({"jsonrpc": "2.0", "method": method}));
}

pub fn respond(session: &mut Session, request: &Value, result: Value) {
    session.write(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
}

/// Rejects an unknown request. Without a response the agent would wait for ever.
pub fn refuse(session: &mut Session, request: &Value) {
    let error = json!({"code": METHOD_NOT_FOUND, "message": "Stib does not support this"});
    session.write(&json!({"jsonrpc": "2.0", "id": request["id"], "error": error}));
}
