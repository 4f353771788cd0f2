//! Why a model call failed.

use dsh_core::Error;
use serde::{Deserialize, Serialize};

/// The codes of a [`Failure`] and of this crate's errors. Other HTTP statuses give
/// `HTTP_<status>`.
pub mod code {
    /// The vendor refused the key.
    pub const AUTH: &str = "AUTH";
    /// The vendor refused the request itself.
    pub const INVALID_REQUEST: &str = "INVALID_REQUEST";
    /// The account's balance or quota is used up.
    pub const QUOTA: &str = "QUOTA";
    /// Too many requests. Retried by default.
    pub const RATE_LIMIT: &str = "RATE_LIMIT";
    /// The request is longer than the model takes.
    pub const CONTEXT_WINDOW_EXCEEDED: &str = "CONTEXT_WINDOW_EXCEEDED";
    /// The vendor failed. Retried by default.
    pub const SERVER: &str = "SERVER";
    /// The connection failed. Retried by default.
    pub const TRANSPORT: &str = "TRANSPORT";
    /// The vendor fell silent. Retried by default.
    pub const TIMEOUT: &str = "TIMEOUT";
    /// The reply held nothing. Retried by default.
    pub const EMPTY_RESPONSE: &str = "EMPTY_RESPONSE";
    /// The stream ended before the reply did. Retried by default.
    pub const STREAM_CLOSED: &str = "STREAM_CLOSED";
    /// The stream is not in the vendor's format.
    pub const MALFORMED_RESPONSE: &str = "MALFORMED_RESPONSE";
    /// The vendor blocked the request or the reply for its content.
    pub const CONTENT_FILTER: &str = "CONTENT_FILTER";
    /// The reply passed a size limit.
    pub const RESPONSE_TOO_LARGE: &str = "RESPONSE_TOO_LARGE";
    /// No key is set.
    pub const MISSING_CREDENTIAL: &str = "MISSING_CREDENTIAL";
    /// The key cannot be sent in a header.
    pub const INVALID_CREDENTIAL: &str = "INVALID_CREDENTIAL";
    /// No adapter has the route.
    pub const NO_ADAPTER: &str = "NO_ADAPTER";
    /// The adapter cannot send some of the content.
    pub const UNSUPPORTED_CONTENT: &str = "UNSUPPORTED_CONTENT";
    /// The model does not list the reasoning effort.
    pub const UNSUPPORTED_REASONING_EFFORT: &str = "UNSUPPORTED_REASONING_EFFORT";
    /// The caller cancelled.
    pub const ABORTED: &str = "ABORTED";
    /// An adapter was registered with no route, or one that is not a name.
    pub const INVALID_ADAPTER: &str = "INVALID_ADAPTER";
    /// A route already has an adapter.
    pub const DUPLICATE_ADAPTER: &str = "DUPLICATE_ADAPTER";
    /// A model is not named as `provider/model`, or its settings are out of range.
    pub const INVALID_MODEL: &str = "INVALID_MODEL";
    /// A prepared call was given a request with another config.
    pub const INVALID_PREPARED_CALL: &str = "INVALID_PREPARED_CALL";
}

/// A failed model call or turn, as the log stores it. Decide by `code`, never by the text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
#[error("{message}")]
#[non_exhaustive]
pub struct Failure {
    /// What went wrong, and what to do about it.
    pub message: String,
    /// One of [`code`], or another crate's.
    pub code: String,
    /// The HTTP status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// How long the vendor asked to wait before another try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_retry_after_ms: Option<u64>,
    /// The vendor's id for the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// The start of the vendor's error, on one line and without secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Box<str>>,
}

impl Failure {
    /// A failure with this code and message.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        let (code, message) = (code.into(), message.into());
        let (status, provider_retry_after_ms, request_id, body) = Default::default();
        Self { message, code, status, provider_retry_after_ms, request_id, body }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let mut failure =
            error.downcast_ref::<Self>().cloned().unwrap_or_else(|| Self::new("", ""));
        (failure.code, failure.message) = (error.code().into(), error.message().into());
        failure
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let code = failure.code.clone();
        Self::other(failure).with_code(code)
    }
}

/// For `?` on a vendor's JSON: [`MALFORMED_RESPONSE`](code::MALFORMED_RESPONSE).
impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::new(code::MALFORMED_RESPONSE, format!("the reply is not the expected JSON: {error}"))
    }
}
