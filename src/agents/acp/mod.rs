//! Any agent that speaks the Agent Client Protocol.

mod calls;
mod login;
mod permissions;
mod protocol;
mod turn;
mod usage;

use super::definition::Definition;

pub const DEFINITION: Definition =
    Definition::new(|assignment| Box::new(protocol::Acp::new(assignment)));
