//! The error codes of this crate.

use dsh_core::Error;

/// The log refused an event: it is malformed, too large, or out of place.
pub const INVALID_EVENT: &str = "INVALID_EVENT";
/// A session's header is malformed.
pub const INVALID_SESSION: &str = "INVALID_SESSION";
/// A session with this id is live or stored.
pub const SESSION_EXISTS: &str = "SESSION_EXISTS";
/// No session with this id is stored.
pub const SESSION_NOT_FOUND: &str = "SESSION_NOT_FOUND";
/// Another writer holds the session.
pub const SESSION_BUSY: &str = "SESSION_BUSY";
/// The session was closed and takes no more events.
pub const SESSION_CLOSED: &str = "SESSION_CLOSED";
/// A stored log is damaged.
pub const SESSION_CORRUPT: &str = "SESSION_CORRUPT";
/// A stored log has a format or an event that this program does not know.
pub const SESSION_UNSUPPORTED: &str = "SESSION_UNSUPPORTED";
/// A stored log is in a format that is read but not written.
pub const SESSION_READ_ONLY: &str = "SESSION_READ_ONLY";
/// A fork's boundary is inside a turn, or past the end.
pub const INVALID_FORK: &str = "INVALID_FORK";
/// A listing asks for too large a page.
pub const INVALID_LISTING: &str = "INVALID_LISTING";
/// The store could not read or write.
pub const STORE_FAILED: &str = "STORE_FAILED";
/// A cursor is malformed.
pub const INVALID_CURSOR: &str = "INVALID_CURSOR";
/// A cursor points into events that a crash lost.
pub const CURSOR_LOST: &str = "CURSOR_LOST";
/// On a tool result: the call was logged but its result was not. It may have run.
pub const TOOL_OUTCOME_UNKNOWN: &str = "TOOL_OUTCOME_UNKNOWN";
/// On a tool result: the model asked for the call, but it never began.
pub const TOOL_NOT_STARTED: &str = "TOOL_NOT_STARTED";
/// A turn ended because a reply hit the output limit.
pub const MAX_TOKENS: &str = "MAX_TOKENS";
/// A turn ended because a listener rejected a step.
pub const BLOCKED: &str = "BLOCKED";
/// A turn's process died, and a resume closed it.
pub const INTERRUPTED: &str = "INTERRUPTED";

pub(crate) fn corrupt(problem: impl std::fmt::Display) -> Error {
    Error::new(SESSION_CORRUPT, problem.to_string())
}
