//! What an end user may be shown of a turn.

use std::fmt;
use std::sync::Arc;

use dsh_llm::{Chunk, FinishReason};
use dsh_session::{EndReason, Payload, SessionEvent, SurfaceOp};
use dsh_tools::{Approval, ApprovalAsked, ApprovalDecided};
use futures_util::future::ready;
use futures_util::{Stream, TryStreamExt};
use serde::{Deserialize, Serialize};

/// An item of [`TurnStream::updates`](crate::TurnStream::updates), fit to send to an end user: it
/// holds no prompt, reasoning, arguments or tool results.
///
/// Printed, it is its new text, a new line for a retraction, and nothing otherwise. Collected into
/// a `String`, updates give the text without what was taken back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Update {
    /// The assistant said more.
    #[non_exhaustive]
    Text {
        /// The new text.
        text: String,
    },
    /// The attempt failed, so the end of the text so far is not part of the reply. A retry may
    /// follow.
    #[non_exhaustive]
    Retract {
        /// That end.
        text: String,
    },
    /// A call entered the pipeline.
    #[non_exhaustive]
    ToolCalled {
        /// The call.
        call_id: String,
        /// The tool.
        tool_name: String,
    },
    /// A call has its result.
    #[non_exhaustive]
    ToolEnded {
        /// The call.
        call_id: String,
        /// Whether it failed, was denied or was parked.
        is_error: bool,
    },
    /// A call needs approval. [`Agent::approvals`](crate::Agent::approvals) has its arguments.
    #[non_exhaustive]
    ApprovalAsked {
        /// The id to [answer](crate::Agent::answer).
        id: String,
        /// The call.
        call_id: String,
        /// The tool.
        tool_name: String,
    },
    /// An approval has its answer. A parked one has none in this turn, which ends as `suspended`.
    #[non_exhaustive]
    ApprovalDecided {
        /// The approval.
        id: String,
        /// The answer.
        outcome: Approval,
    },
}

impl Update {
    /// The updates that a stream of events amounts to, such as a session's subscription.
    pub fn of<E: Send>(
        events: impl Stream<Item = Result<Arc<SessionEvent>, E>> + Send + Unpin,
    ) -> impl Stream<Item = Result<Self, E>> + Send + Unpin {
        let mut attempt = String::new();
        events.try_filter_map(move |event| {
            ready(Ok(Self::of_text(&event, &mut attempt).or_else(|| Self::of_call(&event))))
        })
    }

    fn of_text(event: &SessionEvent, attempt: &mut String) -> Option<Self> {
        let has_failed = match &event.payload {
            Payload::AssistantChunk { chunk: Chunk::TextDelta { text, .. }, .. } => {
                *attempt += text;
                return Some(Self::Text { text: text.clone() });
            }
            Payload::AssistantChunk { chunk: Chunk::Finish { reason, .. }, .. } => {
                matches!(reason, FinishReason::Error { .. })
            }
            Payload::TurnEnd { reason, .. } => *reason == EndReason::Interrupted,
            _ => return None,
        };
        let text = std::mem::take(attempt);
        (has_failed && !text.is_empty()).then_some(Self::Retract { text })
    }

    fn of_call(event: &SessionEvent) -> Option<Self> {
        if let Payload::ToolCall { call_id, name, .. } = &event.payload {
            Some(Self::ToolCalled { call_id: call_id.clone(), tool_name: name.clone() })
        } else if let Some(result) = event.tool_result() {
            // A replacement only shortens an old result.
            let is_new = matches!(event.surface_op, None | Some(SurfaceOp::Append));
            let (call_id, is_error) = (result.tool_call_id.clone(), result.is_error());
            is_new.then_some(Self::ToolEnded { call_id, is_error })
        } else if let Some(ApprovalAsked { id, call_id, tool_name, .. }) = event.get() {
            Some(Self::ApprovalAsked { id, call_id, tool_name })
        } else {
            let ApprovalDecided { id, outcome, .. } = event.get()?;
            Some(Self::ApprovalDecided { id, outcome })
        }
    }
}

impl Extend<Update> for String {
    fn extend<I: IntoIterator<Item = Update>>(&mut self, updates: I) {
        for update in updates {
            match update {
                Update::Text { text } => self.push_str(&text),
                Update::Retract { text } => {
                    self.truncate(self.strip_suffix(&text).unwrap_or(self).len())
                }
                _ => {}
            }
        }
    }
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text { text } => f.write_str(text),
            Self::Retract { .. } => f.write_str("\n"),
            _ => Ok(()),
        }
    }
}
