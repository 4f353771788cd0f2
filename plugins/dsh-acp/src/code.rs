//! The codes of this crate's errors. A client finds them in an error's `data.code`.

pub use dsh_peer::code::{INVALID_PARAMS, UNKNOWN_METHOD};

/// The session is still answering another prompt.
pub const PROMPT_RUNNING: &str = "PROMPT_RUNNING";
/// Too many of the connection's requests are unanswered.
pub const TOO_MANY_REQUESTS: &str = "TOO_MANY_REQUESTS";
