//! Any agent that speaks the Agent Client Protocol.

mod login;
mod permissions;
mod protocol;
mod turn;

use super::definition::Definition;

pub const DEFINITION: Definition =
    Definition::new(|assignment| Box::new(protocol::Acp::new(assignment)));
