//! The session log of dsh: append-only, and the only truth.
//!
//! A [`Session`] is a list of [`SessionEvent`]s. What a model sees is derived from it:
//! [`Session::request`] builds a request from the log alone. Appending, publishing to
//! [subscribers](Session::subscribe) and [flushing](Session::flush) to a [`SessionStore`] are three
//! separate promises. Plugins add events with [`LogEvent`] and fold state with [`Projection`].
//!
//! ```
//! use dsh_llm::Message;
//! use dsh_session::{EndReason, Header, Session};
//!
//! # fn main() -> Result<(), dsh_core::Error> {
//! let session = Session::in_memory(Header::new())?;
//! session.start_turn()?;
//! session.log_input(Message::user("Hello"))?;
//! session.end_turn(EndReason::Completed)?;
//! assert_eq!(session.history().len(), 1);
//! # Ok(()) }
//! ```

pub mod code;
pub mod conformance;

mod cache;
mod decode;
mod erase;
mod event;
mod faithful;
mod flush;
mod fold;
mod format3;
mod header;
#[cfg(feature = "jsonl")]
mod jsonl;
mod legacy;
mod limits;
mod listing;
mod load;
mod log;
mod open;
mod projection;
mod reason;
mod record;
mod registry;
mod restore;
mod retell;
mod seed;
mod session;
#[cfg(feature = "sqlite")]
mod sqlite;
mod store;
mod subscription;
mod write;

pub use cache::Cache;
pub use erase::{OwnerErasing, SessionErasing, SessionEvicting};
pub use event::{
    ErrorInfo, HeaderReason, LogEvent, Payload, RequestHeader, SessionEvent, SurfaceOp,
};
pub use header::Header;
#[cfg(feature = "jsonl")]
pub use jsonl::{Compression, JsonlConfig, JsonlPlugin, JsonlStore, Repaired};
pub use listing::{Listing, Summary};
pub use load::Recovery;
pub use open::{OpenSession, SessionCreated, SessionDisposed};
pub use projection::Projection;
pub use reason::{CancelCause, EndReason};
pub use record::Record;
pub use registry::{SessionPlugin, Sessions};
pub use session::Session;
#[cfg(feature = "sqlite")]
pub use sqlite::{SqliteConfig, SqlitePlugin, SqliteStore};
pub use store::{SessionStore, StoredLog, TornTail};
pub use subscription::{Cursor, Subscription};
