//! Following one message through the turn that takes it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use dsh_core::Error;
use dsh_llm::{Chunk, Failure, FinishReason, Message, Usage};
use dsh_session::{CancelCause, Cursor, EndReason, Payload, SessionEvent};
use futures_util::future::ready;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::inbox::Target;
use crate::live::disposed;
use crate::{Agent, code};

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

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Why a message got no complete reply. `?` turns it into an [`Error`] with the same code.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The turn ended some other way than `completed`. This is the reply so far, with the reason.
    #[error("{}", .0.reason)]
    Incomplete(Box<Reply>),
    /// The message was refused or withdrawn, or the turn's end could not be stored.
    #[error(transparent)]
    Failed(#[from] Error),
}

impl RunError {
    /// The stable code, such as `RATE_LIMIT`, `ABORTED` or `BUDGET`.
    pub fn code(&self) -> String {
        match self {
            Self::Incomplete(reply) => reply.reason.code(),
            Self::Failed(error) => error.code().into(),
        }
    }

    /// What the turn failed of, such as a model's refusal with its status.
    pub fn failure(&self) -> Option<&Failure> {
        match &self.partial()?.reason {
            EndReason::Error { error } => Some(error),
            _ => None,
        }
    }

    /// The reply so far, if a turn took the message.
    pub fn partial(&self) -> Option<&Reply> {
        match self {
            Self::Incomplete(reply) => Some(reply),
            Self::Failed(_) => None,
        }
    }
}

// `main` and `unwrap` print this form, so it is made for reading.
impl fmt::Debug for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.code())
    }
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        let code = error.code();
        match error {
            RunError::Failed(error) => error,
            incomplete => Self::other(incomplete).with_code(code),
        }
    }
}

pub(crate) type Follower = watch::Sender<Progress>;

#[derive(Default)]
pub(crate) struct Progress {
    /// The seq at which the turn that took the message begins.
    pub(crate) start: Option<u64>,
    pub(crate) end: Option<Result<Reply, RunError>>,
}

type Item = Result<Arc<SessionEvent>, RunError>;

/// The events of the turn that takes one message, from `turn/start` to `turn/end`.
///
/// Unless the turn completed, a [`RunError`] follows as the last item. Chunks of an attempt that
/// failed and was retried are among the events; `assistant/message` is what entered history.
#[must_use = "dropping the stream withdraws the message; use `send` to detach"]
pub struct TurnStream {
    agent: Agent,
    message: Message,
    progress: watch::Receiver<Progress>,
    /// Made at the first poll, so that `run` pays nothing for it.
    events: Option<BoxStream<'static, Item>>,
}

impl TurnStream {
    pub(crate) fn new(agent: Agent, message: Message) -> Self {
        let repeated =
            || Error::new(code::DUPLICATE_MESSAGE, "a message with this id was sent before");
        let sent = send_and_watch(&agent, message.clone()).and_then(|new| new.ok_or_else(repeated));
        let progress = sent.unwrap_or_else(|error| {
            Follower::new(Progress { start: None, end: Some(Err(error.into())) }).subscribe()
        });
        Self { agent, message, progress, events: None }
    }

    /// Waits for the turn to end, skipping any events that were not read.
    pub async fn reply(self) -> Result<Reply, RunError> {
        end_of(self.progress.clone()).await
    }

    /// Only the assistant's text, piece by piece.
    pub fn text(self) -> impl Stream<Item = Result<TextUpdate, RunError>> + Send + Unpin {
        TextUpdate::of(self)
    }
}

/// An item of [`TurnStream::text`]. Printed, it is its new text, or a new line for a retraction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", content = "text", rename_all = "lowercase")]
#[non_exhaustive]
pub enum TextUpdate {
    /// More text.
    Append(String),
    /// The attempt failed, so this text, with which the text so far ends, is not part of the
    /// reply. A retry may follow.
    Retract(String),
}

impl TextUpdate {
    /// The updates that a stream of events amounts to.
    pub fn of<E: Send>(
        events: impl Stream<Item = Result<Arc<SessionEvent>, E>> + Send + Unpin,
    ) -> impl Stream<Item = Result<Self, E>> + Send + Unpin {
        let mut attempt = String::new();
        events.try_filter_map(move |event| {
            let has_failed = match &event.payload {
                Payload::AssistantChunk { chunk: Chunk::TextDelta { text, .. }, .. } => {
                    attempt += text;
                    return ready(Ok(Some(Self::Append(text.clone()))));
                }
                Payload::AssistantChunk { chunk: Chunk::Finish { reason, .. }, .. } => {
                    matches!(reason, FinishReason::Error { .. })
                }
                Payload::TurnEnd { reason, .. } => *reason == EndReason::Interrupted,
                _ => return ready(Ok(None)),
            };
            let said = std::mem::take(&mut attempt);
            ready(Ok((has_failed && !said.is_empty()).then_some(Self::Retract(said))))
        })
    }
}

/// Applies the updates, so that collecting them gives the text without what was taken back.
impl Extend<TextUpdate> for String {
    fn extend<I: IntoIterator<Item = TextUpdate>>(&mut self, updates: I) {
        for update in updates {
            match update {
                TextUpdate::Append(text) => self.push_str(&text),
                TextUpdate::Retract(text) => {
                    self.truncate(self.strip_suffix(&text).unwrap_or(self).len())
                }
            }
        }
    }
}

impl fmt::Display for TextUpdate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Append(text) => f.write_str(text),
            Self::Retract(_) => f.write_str("\n"),
        }
    }
}

/// Queues a message for a turn of its own. `None` if it was sent before.
pub(crate) fn send_and_watch(
    agent: &Agent,
    message: Message,
) -> Result<Option<watch::Receiver<Progress>>, Error> {
    let (follower, progress) = watch::channel(Progress::default());
    let is_new = agent.live.enqueue(Target::NextTurn, message, true, Some(follower))?;
    Ok(is_new.then_some(progress))
}

pub(crate) async fn end_of(mut progress: watch::Receiver<Progress>) -> Result<Reply, RunError> {
    let ended = progress.wait_for(|progress| progress.end.is_some()).await;
    ended.ok().and_then(|progress| progress.end.clone()).unwrap_or_else(|| Err(disposed().into()))
}

async fn events_of(
    agent: Agent,
    mut progress: watch::Receiver<Progress>,
) -> BoxStream<'static, Item> {
    let begun = progress.wait_for(|now| now.start.is_some() || now.end.is_some()).await;
    let start = begun.ok().and_then(|progress| progress.start);
    let events = start.map(|seq| agent.session().subscribe(Cursor::at(seq)));
    let waiting = progress.clone();
    let turn = stream::try_unfold(events, move |events| {
        let progress = waiting.clone();
        async move {
            let Some(mut events) = events else { return Ok(None) };
            let Some(event) = events.try_next().await? else { return Ok(None) };
            let is_last = matches!(event.payload, Payload::TurnEnd { .. });
            if is_last {
                // The end is reported only once it is stored.
                let _told_below = end_of(progress).await;
            }
            Ok(Some((event, (!is_last).then_some(events))))
        }
    });
    let failure = end_of(progress).into_stream().filter_map(|end| ready(end.err().map(Err)));
    turn.skip_while(|item: &Item| {
        // Another writer may have appended between the count and `turn/start`.
        ready(item.as_ref().is_ok_and(|event| !matches!(event.payload, Payload::TurnStart { .. })))
    })
    .chain(failure)
    .boxed()
}

impl Stream for TurnStream {
    type Item = Item;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Item>> {
        let Self { agent, progress, events, .. } = self.get_mut();
        let open =
            || events_of(agent.live.handle(), progress.clone()).flatten_stream().fuse().boxed();
        events.get_or_insert_with(open).poll_next_unpin(cx)
    }
}

impl Drop for TurnStream {
    fn drop(&mut self) {
        if self.progress.borrow().end.is_some() {
            return;
        }
        let (live, id) = (&self.agent.live, self.message.id());
        live.update(|state| {
            if state.is_following(id) {
                state.stop(CancelCause::User.into());
            } else if !state.is_closing() {
                drop(live.replace(state, id, None));
            }
        });
    }
}

impl fmt::Debug for TurnStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TurnStream").field("agent", &self.agent).finish_non_exhaustive()
    }
}
