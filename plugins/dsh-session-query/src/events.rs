//! Reading and tracing single events.

use std::collections::HashMap;
use std::sync::Arc;

use dsh_core::Error;
use dsh_session::{Cursor, Session, SessionEvent, SurfaceOp};
use futures_util::{StreamExt, TryStreamExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Scope, SessionQuery, code};

const MAX_NEIGHBOURS: u64 = 50;

/// Whether the model sees an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Surface {
    /// A message that is in the history now.
    Current,
    /// A message that another has replaced.
    Shadowed,
    /// Not a message.
    LogOnly,
}

impl Surface {
    pub(crate) fn of(event: &SessionEvent, replaced: bool) -> Self {
        match event.message() {
            None => Self::LogOnly,
            Some(_) if replaced => Self::Shadowed,
            Some(_) => Self::Current,
        }
    }
}

/// How an event bears on the others of its log, which are given by seq.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EventTrace {
    /// The event.
    pub event: Arc<SessionEvent>,
    /// Whether the model sees it.
    pub surface: Surface,
    /// The messages whose place it took.
    pub replaced: Vec<u64>,
    /// The message that took its place, then the one that took that one's, and so on.
    pub replaced_by: Vec<u64>,
    /// The events that it was made from.
    pub cites: Vec<u64>,
    /// The events that were made from it.
    pub cited_by: Vec<u64>,
}

impl SessionQuery {
    /// An event in order with its neighbours, of which there may be 50 on each side.
    ///
    /// Fails as [`inspect`](Self::inspect) does, or with `SESSION_QUERY_EVENT_NOT_FOUND`.
    pub async fn read_event(
        &self,
        scope: &Scope,
        id: &str,
        seq: u64,
        before: u64,
        after: u64,
    ) -> Result<Vec<Arc<SessionEvent>>, Error> {
        if before.max(after) > MAX_NEIGHBOURS {
            let message = "`before` and `after` may each be at most 50";
            return Err(Error::new(code::SESSION_QUERY_INVALID_QUERY, message));
        }
        window(&self.inspect(scope, id).await?, seq, before, after).await
    }

    /// What an event replaced and cites, and what replaced and cites it. It reads the whole log.
    ///
    /// Fails as [`read_event`](Self::read_event) does.
    pub async fn trace_event(
        &self,
        scope: &Scope,
        id: &str,
        seq: u64,
    ) -> Result<EventTrace, Error> {
        let session = self.inspect(scope, id).await?;
        let event = window(&session, seq, 0, 0).await?.pop().ok_or_else(|| missing(id, seq))?;
        let (mut surface, mut successors) = (Vec::new(), HashMap::new());
        let (mut replaced, mut cited_by) = (Vec::new(), Vec::new());
        let mut log = session.scan(0);
        while let Some(other) = log.try_next().await? {
            if other.sources.as_ref().is_some_and(|sources| sources.contains(&seq)) {
                cited_by.push(other.seq);
            }
            let Some(SurfaceOp::Replace { start, end }) = other.surface_op else {
                surface.extend(other.message().map(|_| other.seq));
                continue;
            };
            // A range is of places, and an earlier replacement may have put a later seq inside it.
            let place = |seq| surface.iter().rposition(|placed| *placed == seq);
            let span = place(start).zip(place(end)).filter(|(first, last)| first <= last);
            let Some((first, last)) = span else { continue };
            let gone: Vec<_> = surface.splice(first..=last, [other.seq]).collect();
            successors.extend(gone.iter().map(|gone| (*gone, other.seq)));
            if other.seq == seq {
                replaced = gone;
            }
        }
        let next = |seq: &u64| successors.get(seq).copied();
        let replaced_by: Vec<_> = std::iter::successors(next(&seq), next).collect();
        let surface = Surface::of(&event, !replaced_by.is_empty());
        let cites = event.sources.clone().unwrap_or_default();
        Ok(EventTrace { event, surface, replaced, replaced_by, cites, cited_by })
    }
}

async fn window(
    session: &Session,
    seq: u64,
    before: u64,
    after: u64,
) -> Result<Vec<Arc<SessionEvent>>, Error> {
    if seq >= session.next_seq() {
        return Err(missing(session.id(), seq));
    }
    let (from, end) = (seq.saturating_sub(before), session.next_seq().min(seq + after + 1));
    session.subscribe(Cursor::at(from)).take((end - from) as usize).try_collect().await
}

fn missing(id: &str, seq: u64) -> Error {
    Error::new(code::SESSION_QUERY_EVENT_NOT_FOUND, format!("`{id}` has no event {seq}"))
}
