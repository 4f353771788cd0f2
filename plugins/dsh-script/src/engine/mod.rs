//! The engine. Each script has a thread and a heap of its own; the host side is async.

mod error;
mod host;
mod instance;
mod limits;
mod meter;
mod natives;
mod realm;
mod script;
mod state;
mod worker;

pub use error::{ErrorKind, ScriptError};
pub use host::{HostCall, HostError};
pub use instance::{Instance, ScriptOutcome};
pub use limits::Limits;
pub use script::Script;
