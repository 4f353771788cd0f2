//! The codes of this crate's errors. A client finds them in `error.data.code`.

pub use dsh_peer::code::{INVALID_PARAMS, UNKNOWN_METHOD};

/// A session was to be opened before `initialize` had succeeded.
pub const NOT_INITIALIZED: &str = "NOT_INITIALIZED";
/// The client reads so slowly that too much waits for it.
pub const CLIENT_TOO_SLOW: &str = "CLIENT_TOO_SLOW";
