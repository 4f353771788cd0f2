//! Rebuilds requests from a log's events, sharing no code with the session's own derivation.

use std::sync::Arc;

use dsh_core::Error;
use dsh_llm::{Chunk, History, Message, Request, Role};
use dsh_session::{Payload, RequestHeader, Session, SessionEvent, SurfaceOp};

use crate::code::INVARIANT;

/// Checks that the model saw nothing but the log: each of `sent` that belongs to this session,
/// such as [`ScriptedModel::requests`](dsh_llm::ScriptedModel::requests), must equal what the
/// log gives at the start of an attempt, in order.
///
/// It also fails if a model replied and none of `sent` belongs to the session, since nothing would
/// be checked. [`ScriptedModel::from_fn`](dsh_llm::ScriptedModel::from_fn) keeps no requests.
pub async fn check_requests(session: &Session, sent: &[Request]) -> Result<(), Error> {
    let mut sent = sent.iter().filter(|r| is_step_of(session.id(), r)).enumerate().peekable();
    let (mut derived, mut in_attempt, none_given) =
        (Derived::default(), false, sent.peek().is_none());
    for event in session.events().await? {
        derived.apply(&event);
        match &event.payload {
            Payload::StepEnd { .. } => in_attempt = false,
            Payload::AssistantChunk { chunk, .. } => {
                // An attempt that was cancelled early may never have reached the model.
                if !in_attempt {
                    sent.next_if(|(_, request)| derived.difference(request).is_none());
                }
                in_attempt = !matches!(chunk, Chunk::Finish { .. });
                if in_attempt && none_given {
                    let message = "a model replied, but no request of this session was given";
                    return Err(Error::new(INVARIANT, message));
                }
            }
            _ => {}
        }
    }
    sent.next().map_or(Ok(()), |(index, request)| {
        let message = format!("request {index} cannot be rebuilt from the log: {request:?}");
        Err(Error::new(INVARIANT, message))
    })
}

/// Whether a request is a step of this session, and not a side request such as for a title.
pub(super) fn is_step_of(session: &str, request: &Request) -> bool {
    request.session_id.as_deref() == Some(session) && request.purpose.is_none()
}

/// The request that the events so far give.
#[derive(Default)]
pub(super) struct Derived {
    pub(super) header: Option<Arc<RequestHeader>>,
    pub(super) messages: History,
    surface: Vec<(u64, Message)>,
}

impl Derived {
    pub(super) fn apply(&mut self, event: &SessionEvent) {
        if let Payload::RequestHeader { header, .. } = &event.payload {
            self.header = Some(header.clone());
        }
        let Some(message) = event.message() else { return };
        let is_seen = |m: &Message| m.role() != Role::Assistant || !m.content().is_empty();
        let node = (event.seq, message.clone());
        let find = |seq| self.surface.iter().position(|(found, _)| *found == seq);
        if let Some(SurfaceOp::Replace { start, end }) = event.surface_op
            && let Some((first, last)) = find(start).zip(find(end)).filter(|(a, b)| a <= b)
        {
            self.surface.splice(first..=last, [node]);
            self.messages = self.surface.iter().map(|(_, m)| m.clone()).filter(is_seen).collect();
            return;
        }
        self.surface.push(node);
        if is_seen(message) {
            self.messages.push(message.clone());
        }
    }

    /// The first part of `request` that the log does not give.
    pub(super) fn difference(&self, request: &Request) -> Option<String> {
        let Some(header) = &self.header else { return Some("header".into()) };
        let (logged, sent) = (&self.messages, &request.messages);
        Some(if header.config != request.config {
            "config".into()
        } else if header.system != request.system {
            "system text".into()
        } else if header.tools != request.tools {
            "list of tools".into()
        } else if header.tool_choice != request.tool_choice {
            "tool choice".into()
        } else if header.response_format != request.response_format {
            "response format".into()
        } else if logged != sent {
            let same = logged.iter().zip(sent.iter()).take_while(|(a, b)| a == b).count();
            format!("message {}", same + 1)
        } else {
            return None;
        })
    }
}
