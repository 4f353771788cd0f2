//! Following one message through the turn that takes it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use dsh_core::Error;
use dsh_llm::Message;
use dsh_session::{CancelCause, Cursor, Payload, SessionEvent};
use futures_util::future::ready;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt};
use tokio::sync::watch;

use crate::inbox::Target;
use crate::live::disposed;
use crate::reply::{Follower, Progress};
use crate::{Agent, Reply, RunError, Update, code};

type Item = Result<Arc<SessionEvent>, RunError>;

/// The events of the turn that takes one message, from `turn/start` to `turn/end`.
///
/// Unless the turn completed, a [`RunError`] follows as the last item. Chunks of an attempt that
/// failed and was retried are among the events; `assistant/message` is what entered history.
#[must_use = "dropping the stream withdraws the message; see `detach`"]
pub struct TurnStream {
    agent: Agent,
    message: Message,
    progress: watch::Receiver<Progress>,
    is_detached: bool,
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
        Self { agent, message, progress, is_detached: false, events: None }
    }

    /// One whose turn goes on if it is dropped. `None` if the message was sent before.
    pub(crate) fn detached(agent: Agent, message: Message) -> Result<Option<Self>, Error> {
        let sent = send_and_watch(&agent, message.clone())?;
        Ok(sent.map(|progress| Self { agent, message, progress, is_detached: true, events: None }))
    }

    /// Lets the turn go on if the stream is dropped, as when a client disconnects.
    pub fn detach(mut self) -> Self {
        self.is_detached = true;
        self
    }

    /// The message that it follows.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// Waits for the turn to end, skipping any events that were not read.
    pub async fn reply(self) -> Result<Reply, RunError> {
        end_of(self.progress.clone()).await
    }

    /// Only what an end user may see: the text piece by piece, and how calls and approvals go.
    pub fn updates(self) -> impl Stream<Item = Result<Update, RunError>> + Send + Unpin {
        Update::of(self)
    }
}

/// Queues a message for a turn of its own. `None` if it was sent before.
fn send_and_watch(
    agent: &Agent,
    message: Message,
) -> Result<Option<watch::Receiver<Progress>>, Error> {
    let (follower, progress) = watch::channel(Progress::default());
    let is_new = agent.live.enqueue(Target::NextTurn, message, true, Some(follower))?;
    Ok(is_new.then_some(progress))
}

async fn end_of(mut progress: watch::Receiver<Progress>) -> Result<Reply, RunError> {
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
        if self.is_detached || self.progress.borrow().end.is_some() {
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
