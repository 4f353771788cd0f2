//! Why a turn ended.

use std::fmt;

use dsh_llm::{Extra, Failure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Why a turn ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum EndReason {
    /// The model stopped, or a tool concluded the turn.
    Completed,
    /// A reply hit the output limit.
    MaxTokens,
    /// A plugin rejected a step.
    Blocked,
    /// It was cancelled.
    Aborted {
        /// By whom.
        #[serde(rename = "reason")]
        cause: CancelCause,
    },
    /// A model call or a plugin failed.
    Error {
        /// How.
        error: Failure,
    },
    /// The process died. Only repair writes this.
    Interrupted,
    /// A plugin's own reason, such as `budget`, with all its fields.
    #[serde(untagged)]
    Other(Extra),
}

impl EndReason {
    /// A plugin's own reason. The message is for people.
    pub fn other(kind: &str, message: impl Into<String>) -> Self {
        let fields = [("kind".into(), kind.into()), ("message".into(), message.into().into())];
        Self::Other(Extra::from_iter(fields))
    }

    /// The `kind` in the log, such as `completed`.
    pub fn kind(&self) -> &str {
        match self {
            Self::Completed => "completed",
            Self::MaxTokens => "max-tokens",
            Self::Blocked => "blocked",
            Self::Aborted { .. } => "aborted",
            Self::Error { .. } => "error",
            Self::Interrupted => "interrupted",
            Self::Other(fields) => fields.get("kind").and_then(Value::as_str).unwrap_or_default(),
        }
    }

    /// Whether the turn ended only because its agent or its process did, so that its work is still owed.
    pub fn is_cut_short(&self) -> bool {
        matches!(self, Self::Interrupted | Self::Aborted { cause: CancelCause::Disposed })
    }

    /// The failure's code for an error, else the kind in capitals, such as `MAX_TOKENS`.
    pub fn code(&self) -> String {
        match self {
            Self::Error { error } => error.code.clone(),
            other => other.kind().to_uppercase().replace('-', "_"),
        }
    }
}

impl fmt::Display for EndReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Completed => f.write_str("the turn completed"),
            Self::MaxTokens => f.write_str("the reply hit the output limit; raise `maxTokens`"),
            Self::Blocked => f.write_str("a plugin blocked the turn"),
            Self::Aborted { cause } => write!(f, "the turn was cancelled{cause}"),
            Self::Error { error } => error.fmt(f),
            Self::Interrupted => f.write_str("the log stops in mid-turn, as after a crash"),
            Self::Other(fields) => match fields.get("message").and_then(Value::as_str) {
                Some(message) => f.write_str(message),
                None => write!(f, "the turn ended as `{}`", self.kind()),
            },
        }
    }
}

impl From<dsh_core::Error> for EndReason {
    fn from(error: dsh_core::Error) -> Self {
        Self::Error { error: error.into() }
    }
}

impl From<CancelCause> for EndReason {
    fn from(cause: CancelCause) -> Self {
        Self::Aborted { cause }
    }
}

/// Who cancelled a turn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
pub enum CancelCause {
    /// The host or its user.
    User,
    /// The agent that delegated the work.
    Parent,
    /// A plugin.
    Hook {
        /// Its reason.
        reason: String,
    },
    /// The agent was unloaded.
    Disposed,
    /// An old log that does not say.
    Legacy,
}

/// The end of the sentence "the turn was cancelled".
impl fmt::Display for CancelCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User => f.write_str(" by the user"),
            Self::Parent => f.write_str(" by its parent"),
            Self::Hook { reason } => write!(f, ": {reason}"),
            Self::Disposed => f.write_str(
                " because the agent was disposed, or its harness was shut down or dropped",
            ),
            Self::Legacy => Ok(()),
        }
    }
}
