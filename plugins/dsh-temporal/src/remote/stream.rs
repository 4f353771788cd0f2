//! The stream that a client gets.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use dsh_agent_loop::{RunError, Update};
use dsh_session::SessionEvent;
use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};

type Item = Result<Arc<SessionEvent>, RunError>;

/// The events that [`RemoteAgent::stream`](super::RemoteAgent::stream) gives.
#[must_use = "`stream` sends its message when the stream is first polled"]
pub struct RemoteStream(pub(super) BoxStream<'static, Item>);

impl RemoteStream {
    /// Only what an end user may see. Text that a crash cut off is taken back.
    pub fn updates(self) -> impl Stream<Item = Result<Update, RunError>> + Send + Unpin {
        Update::of(self)
    }
}

impl Stream for RemoteStream {
    type Item = Item;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Item>> {
        self.0.poll_next_unpin(cx)
    }
}

impl fmt::Debug for RemoteStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteStream").finish_non_exhaustive()
    }
}
