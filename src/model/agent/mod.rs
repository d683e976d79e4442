//! The types that the daemon uses for every kind of agent.

mod carried_over;
mod entry;
mod request;
mod snapshot;
mod spec;
mod usage;

pub use carried_over::{CarriedOver, Rule};
pub use entry::{Entry, EntryKind, Origin};
pub use request::{Answer, Question, Request, RequestKind};
pub use snapshot::{Background, Cause, Ending, HostOrder, Snapshot, Task, TerminalNews, TurnEnd};
pub use spec::{AgentKind, AgentSpec};
pub use usage::{Dollars, Usage, format_tokens};
