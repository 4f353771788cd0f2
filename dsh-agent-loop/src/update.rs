//! What an end user may be shown of a turn.

use std::fmt;
use std::sync::Arc;

use dsh_llm::{Chunk, FinishReason};
use dsh_session::{EndReason, Payload, SessionEvent, SurfaceOp};
use dsh_tools::{Approval, ApprovalAsked, ApprovalDecided, PendingApproval};
use futures_util::future::ready;
use futures_util::{Stream, TryStreamExt};
use serde::{Deserialize, Serialize};

/// An item of [`TurnStream::updates`](crate::TurnStream::updates), fit to send to an end user: it
/// holds no prompt, reasoning, arguments or tool results.
///
/// Printed, it is its new text, a new line for a retraction, and nothing otherwise. Collected into
/// a `String`, updates give the text without what was taken back. Either way, a blank line parts
/// one reply from the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Update {
    /// The assistant said more.
    #[non_exhaustive]
    Text {
        /// The new text.
        text: String,
        /// Whether it begins a reply after an earlier one, such as after tool calls.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        after_break: bool,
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
        /// Which of these, as a code such as `TOOL_DENIED` or `TOOL_PARKED`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        code: Option<String>,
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
    /// An approval is to be answered later. Its call ends now, and the turn as `suspended`.
    #[non_exhaustive]
    ApprovalParked {
        /// The approval.
        id: String,
        /// The call that ends now.
        call_id: String,
        /// The call that a grant makes in its place, in a later turn.
        granted_call_id: String,
    },
    /// An approval has its answer.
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
        let mut said = Said::default();
        events.try_filter_map(move |event| {
            ready(Ok(said.update(&event).or_else(|| Self::of_call(&event))))
        })
    }

    fn of_call(event: &SessionEvent) -> Option<Self> {
        if let Payload::ToolCall { call_id, name, .. } = &event.payload {
            Some(Self::ToolCalled { call_id: call_id.clone(), tool_name: name.clone() })
        } else if let Some(result) = event.tool_result() {
            // A replacement only shortens an old result.
            let is_new = matches!(event.surface_op, None | Some(SurfaceOp::Append));
            let (call_id, is_error) = (result.tool_call_id.clone(), result.is_error());
            let Payload::ToolResult { error, .. } = &event.payload else { return None };
            let code = error.as_ref().map(|error| error.code.clone());
            is_new.then_some(Self::ToolEnded { call_id, is_error, code })
        } else if let Some(ApprovalAsked { id, call_id, tool_name, .. }) = event.get() {
            Some(Self::ApprovalAsked { id, call_id, tool_name })
        } else if let Some(parked) = event.get::<PendingApproval>() {
            let granted_call_id = parked.granted_call_id();
            Some(Self::ApprovalParked { id: parked.id, call_id: parked.call_id, granted_call_id })
        } else {
            let ApprovalDecided { id, outcome, .. } = event.get()?;
            Some(Self::ApprovalDecided { id, outcome })
        }
    }
}

#[derive(Default)]
struct Said {
    attempt: String,
    owes_break: bool,
}

impl Said {
    fn update(&mut self, event: &SessionEvent) -> Option<Update> {
        let has_failed = match &event.payload {
            Payload::AssistantChunk { chunk: Chunk::TextDelta { text, .. }, .. } => {
                self.attempt += text;
                let after_break = !text.is_empty() && std::mem::take(&mut self.owes_break);
                return Some(Update::Text { text: text.clone(), after_break });
            }
            Payload::AssistantChunk { chunk: Chunk::Finish { reason, .. }, .. } => {
                matches!(reason, FinishReason::Error { .. })
            }
            Payload::TurnEnd { reason, .. } => *reason == EndReason::Interrupted,
            _ => return None,
        };
        let text = Some(std::mem::take(&mut self.attempt)).filter(|text| !text.is_empty())?;
        self.owes_break = !has_failed;
        has_failed.then_some(Update::Retract { text })
    }
}

impl Extend<Update> for String {
    fn extend<I: IntoIterator<Item = Update>>(&mut self, updates: I) {
        for update in updates {
            match update {
                Update::Text { .. } => self.push_str(&update.to_string()),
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
            Self::Text { text, after_break: true } => write!(f, "\n\n{text}"),
            Self::Text { text, .. } => f.write_str(text),
            Self::Retract { .. } => f.write_str("\n"),
            _ => Ok(()),
        }
    }
}
