//! What a call's handler returns.

use serde::Serialize;
use serde_json::{Value, json};

use crate::model::refusal::Refusal;
use crate::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A call's reply, or `None` if a waiter will give it later.
pub type Reply = Result<Option<Value>, CallError>;

pub fn reply(parameters: impl Serialize) -> Reply {
    Ok(Some(json!(parameters)))
}
