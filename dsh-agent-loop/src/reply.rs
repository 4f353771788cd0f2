//! What a turn came to.

use std::fmt;

use dsh_core::Error;
use dsh_llm::{Failure, Usage};
use dsh_session::EndReason;
use serde::{Deserialize, Serialize, Serializer};
use tokio::sync::watch;

/// What a turn came to. It displays as its text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reply {
    /// The last thing that the assistant said in the turn, without its reasoning.
    pub text: String,
    /// The tokens of all its attempts.
    pub usage: Usage,
    /// What they cost, if a model had a [price](crate::CostPlugin).
    pub cost: Option<f64>,
    /// The turn's number.
    pub turn: u32,
    /// How many steps it took.
    pub steps: u64,
    /// Why it ended.
    pub reason: EndReason,
}

impl Reply {
    /// Itself if its turn completed, else the error that carries it.
    pub fn completed(self) -> Result<Self, RunError> {
        if self.reason == EndReason::Completed {
            return Ok(self);
        }
        let error = Error::new(self.reason.code(), self.reason.to_string());
        Err(RunError { error, partial: Some(self.into()) })
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Why a message got no complete reply: its turn ended some other way than `completed`, it was
/// refused or withdrawn, or the turn's end could not be stored.
///
/// `?` turns it into an [`Error`] with the same code, and it serialises as one.
#[derive(Clone)]
pub struct RunError {
    error: Error,
    partial: Option<Box<Reply>>,
}

impl RunError {
    /// The stable code, such as `RATE_LIMIT`, `ABORTED` or `BUDGET`.
    pub fn code(&self) -> &str {
        self.error.code()
    }

    /// What the turn failed of, such as a model's refusal with its status.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.partial()?.reason {
            EndReason::Error { error } => Some(error),
            _ => None,
        }
    }

    /// The reply so far, with the reason, if a turn took the message.
    pub fn partial(&self) -> Option<&Reply> {
        self.partial.as_deref()
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl fmt::Debug for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl std::error::Error for RunError {}

impl Serialize for RunError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.error.serialize(serializer)
    }
}

impl From<Error> for RunError {
    fn from(error: Error) -> Self {
        Self { error, partial: None }
    }
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        if error.partial.is_none() {
            return error.error;
        }
        let code = error.code().to_owned();
        Self::other(error).with_code(code)
    }
}

/// Tells whoever waits on a message how its turn is going.
pub(crate) type Follower = watch::Sender<Progress>;

#[derive(Default)]
pub(crate) struct Progress {
    /// The seq at which the turn that took the message begins.
    pub(crate) start: Option<u64>,
    pub(crate) end: Option<Result<Reply, RunError>>,
}
