//! State that is folded from the log.

use std::any::{Any, TypeId};
use std::collections::HashMap;

use dsh_core::{Error, contain};
use futures_util::{Stream, stream};

use crate::cache::{Cache, Rows};
use crate::{Cursor, Session, SessionEvent};

/// State that is a pure function of the log, so that any process can rebuild it.
///
/// It sees every event but the deltas of replies.
pub trait Projection: Default + Clone + Send + 'static {
    /// Set this to keep the state beside the log, so that a reopened session need not fold from
    /// the start: `Some(Cache::new("acme/refunds", 1))`.
    const CACHE: Option<Cache<Self>> = None;

    /// Takes in the next event.
    fn apply(&mut self, event: &SessionEvent);
}

#[derive(Default)]
pub(crate) struct Projections {
    pub(crate) states: HashMap<TypeId, Box<dyn Folding>>,
    /// What the store had, read at first need. Rows that nobody asks for are saved again.
    pub(crate) stored: Option<Rows>,
}

/// One projection on its way through a log.
pub(crate) trait Folding: Any + Send {
    fn seq(&self) -> u64;
    fn take_in(&mut self, events: &[std::sync::Arc<SessionEvent>], next: u64);
    fn is_cached(&self) -> bool;
    fn save(&self, rows: &mut Rows);
}

pub(crate) struct Folded<P> {
    pub(crate) state: P,
    /// Where to go on from.
    pub(crate) seq: u64,
    /// Just after the last event that it took in. Only deltas lie between that and `seq`.
    pub(crate) cursor: Cursor,
}

impl<P: Default> Default for Folded<P> {
    fn default() -> Self {
        Self { state: P::default(), seq: 0, cursor: Cursor::START }
    }
}

impl<P: Projection> Folding for Folded<P> {
    fn seq(&self) -> u64 {
        self.seq
    }

    fn take_in(&mut self, events: &[std::sync::Arc<SessionEvent>], next: u64) {
        events.iter().for_each(|event| self.state.apply(event));
        self.seq = next;
        if let Some(last) = events.last().filter(|_| P::CACHE.is_some()) {
            self.cursor = last.cursor();
        }
    }

    fn is_cached(&self) -> bool {
        P::CACHE.is_some()
    }

    fn save(&self, rows: &mut Rows) {
        if let Some(cache) = P::CACHE {
            rows.put(&cache, &self.state, self.cursor);
        }
    }
}

impl Session {
    /// The state of `P` now. Only the events since the last call, or since its cache, are folded.
    pub async fn project<P: Projection>(&self) -> Result<P, Error> {
        Ok(self.project_with_seq::<P>().await?.0)
    }

    /// The state of `P` now and after each change, until the session closes. A slow reader skips
    /// to the latest state.
    pub fn watch<P: Projection + PartialEq>(
        &self,
    ) -> impl Stream<Item = Result<P, Error>> + Send + Unpin + use<P> {
        Box::pin(stream::try_unfold((self.clone(), None::<P>), |(session, last)| async move {
            loop {
                let (state, seq) = session.project_with_seq::<P>().await?;
                if last.as_ref() != Some(&state) {
                    return Ok(Some((state.clone(), (session, Some(state)))));
                }
                if !session.wait_for(seq).await {
                    return Ok(None);
                }
            }
        }))
    }

    async fn project_with_seq<P: Projection>(&self) -> Result<(P, u64), Error> {
        let mut all = self.0.projections.lock().await;
        // Out of the map while it folds, so that a panic or a cancel leaves nothing half done.
        let kept = all.states.remove(&TypeId::of::<P>());
        let mut folded = match kept.and_then(|kept| (kept as Box<dyn Any>).downcast().ok()) {
            Some(folded) => folded,
            None => Box::new(Box::pin(self.restore::<P>(&mut all)).await),
        };
        self.catch_up(&mut *folded).await?;
        let current = (folded.state.clone(), folded.seq);
        all.states.insert(TypeId::of::<P>(), folded);
        Ok(current)
    }

    /// Folds what is in memory into the projections in use, or each would later read and decode
    /// it from the store by itself. One that panics is dropped, and fails when it is next asked for.
    pub(crate) fn advance_projections(&self) {
        // Its holder may be waiting for the store, and a flush must not wait for that.
        let Ok(mut all) = self.0.projections.try_lock() else { return };
        let len = self.next_seq();
        all.states.retain(|_, folding| {
            while folding.seq() < len {
                let Some(page) = self.0.log.lock().page(folding.seq(), false) else { break };
                if contain(|| folding.take_in(&page.events, page.next)).is_err() {
                    return false;
                }
            }
            true
        });
    }

    pub(crate) async fn catch_up(&self, folding: &mut dyn Folding) -> Result<(), Error> {
        let len = self.next_seq();
        while folding.seq() < len {
            let page = self.page(folding.seq(), false).await?;
            contain(|| folding.take_in(&page.events, page.next))?;
        }
        Ok(())
    }
}
