//! A projection's way out of its cache, and back into it.

use dsh_core::{Error, contain};

use crate::cache::Rows;
use crate::log::Page;
use crate::projection::{Folded, Folding, Projections};
use crate::{Header, Projection, Session, StoredLog};

fn cached<P: Projection>(rows: &Rows) -> Option<Folded<P>> {
    let (state, cursor) = rows.get(&P::CACHE?)?;
    Some(Folded { state, seq: cursor.seq(), cursor })
}

impl Session {
    /// The cached state of `P`, or its start.
    pub(crate) async fn restore<P: Projection>(&self, all: &mut Projections) -> Folded<P> {
        if P::CACHE.is_some()
            && let Some(folded) = self.stored_rows(all).await.and_then(cached::<P>)
            && self.verify(folded.cursor).await.is_ok()
        {
            return folded;
        }
        Folded::default()
    }

    /// Brings the cached projections that are in use up to date, and gives them with the length of
    /// log that must be durable before they are saved. `None` if they have not changed.
    pub(crate) async fn cache_to_save(&self) -> Option<(Vec<u8>, u64)> {
        let mut all = self.0.projections.lock().await;
        let cached: Vec<_> = all.states.extract_if(|_, folding| folding.is_cached()).collect();
        let (mut rows, mut len) = (all.stored.clone()?, 0);
        for (kind, mut folding) in cached {
            if self.catch_up(&mut *folding).await.is_ok() {
                folding.save(&mut rows);
                len = len.max(folding.seq());
                all.states.insert(kind, folding);
            }
        }
        let bytes =
            serde_json::to_vec(&rows).ok().filter(|_| all.stored.as_ref() != Some(&rows))?;
        all.stored = Some(rows);
        Some((bytes, len))
    }

    async fn stored_rows<'a>(&self, all: &'a mut Projections) -> Option<&'a Rows> {
        let storage = self.0.storage.as_ref()?;
        if all.stored.is_none() {
            let was_stored = self.0.log.lock().was_stored;
            all.stored = Some(match was_stored {
                true => Rows::load(self.header(), &*storage.log).await,
                false => Rows::new(self.header()),
            });
        }
        all.stored.as_ref()
    }
}

/// Folds a stored log from its cache on, without loading or repairing the session.
pub(crate) async fn project_stored<P: Projection>(
    header: &Header,
    log: &dyn StoredLog,
) -> Result<P, Error> {
    let mut folded = Folded::<P>::default();
    if let Some(cached) = cached::<P>(&Rows::load(header, log).await).filter(|it| it.seq > 0) {
        let last = Page::of(log.read(cached.seq - 1).await?.iter(), cached.seq - 1, true, 1);
        if last.events.first().is_some_and(|event| event.cursor() == cached.cursor) {
            folded = cached;
        }
    }
    loop {
        let page = Page::of(log.read(folded.seq).await?.iter(), folded.seq, false, usize::MAX);
        if page.next == folded.seq {
            return Ok(folded.state);
        }
        contain(|| folded.take_in(&page.events, page.next))?;
    }
}
