//! The codes of this crate's errors.

/// The other program ended, or closed the connection.
pub const PEER_GONE: &str = "PEER_GONE";
/// The other program did not answer, or did not read, in time.
pub const PEER_TIMEOUT: &str = "PEER_TIMEOUT";
/// The other program answered a request with an error.
pub const PEER_REFUSED: &str = "PEER_REFUSED";
/// A frame was longer than the limit.
pub const FRAME_TOO_LARGE: &str = "FRAME_TOO_LARGE";
/// A frame was not a message of the protocol.
pub const MALFORMED_FRAME: &str = "MALFORMED_FRAME";
/// The server has no method of that name.
pub const UNKNOWN_METHOD: &str = "UNKNOWN_METHOD";
/// A request's parameters do not fit its method, or name something that is not offered.
pub const INVALID_PARAMS: &str = "INVALID_PARAMS";
