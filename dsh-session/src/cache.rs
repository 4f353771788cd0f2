//! Projections kept beside the log. The cache may lag behind the log, and never leads it.

use std::collections::BTreeMap;
use std::fmt;

use dsh_core::{Error, contain, contain_async};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::log::Page;
use crate::projection::{Folded, Folding, Projections};
use crate::{Cursor, Header, Projection, Session, StoredLog};

/// How a [`Projection`] is kept beside the log.
///
/// A row is used only if its version, its session and the event that it ends at still match.
/// Otherwise the state is folded anew, so raise the version whenever the fold or the type changes.
pub struct Cache<P> {
    key: &'static str,
    version: u32,
    encode: fn(&P) -> Option<Value>,
    decode: fn(&Value) -> Option<P>,
}

impl<P: Serialize + DeserializeOwned> Cache<P> {
    /// Keeps the state as JSON under a key that no other projection has.
    pub const fn new(key: &'static str, version: u32) -> Self {
        let (encode, decode) = (
            |state: &P| serde_json::to_value(state).ok(),
            |value: &Value| P::deserialize(value).ok(),
        );
        Self { key, version, encode, decode }
    }
}

impl<P> fmt::Debug for Cache<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").field("key", &self.key).field("version", &self.version).finish()
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rows {
    /// Tells the session from an earlier one with the same id.
    created_at: i64,
    rows: BTreeMap<String, Row>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Row {
    ver: u32,
    at: Cursor,
    val: Value,
}

impl Rows {
    fn new(header: &Header) -> Self {
        Self { created_at: header.created_at, rows: BTreeMap::new() }
    }

    async fn load(header: &Header, log: &dyn StoredLog) -> Self {
        let bytes = contain_async(log.load_cache()).await.flatten().ok().flatten();
        let rows = bytes.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        rows.filter(|rows| rows.created_at == header.created_at).unwrap_or(Self::new(header))
    }

    fn get<P: Projection>(&self) -> Option<Folded<P>> {
        let cache = P::CACHE?;
        let row = self.rows.get(cache.key).filter(|row| row.ver == cache.version)?;
        let state = contain(|| (cache.decode)(&row.val)).ok()??;
        Some(Folded { state, seq: row.at.seq(), cursor: row.at })
    }

    pub(crate) fn put<P: Projection>(&mut self, folded: &Folded<P>) {
        if let Some(cache) = P::CACHE
            && let Ok(Some(val)) = contain(|| (cache.encode)(&folded.state))
        {
            self.rows.insert(cache.key.into(), Row { ver: cache.version, at: folded.cursor, val });
        }
    }
}

impl Session {
    /// The cached state of `P`, or its start.
    pub(crate) async fn restore<P: Projection>(&self, all: &mut Projections) -> Folded<P> {
        if P::CACHE.is_some()
            && let Some(folded) = self.stored_rows(all).await.and_then(|rows| rows.get::<P>())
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
    if let Some(cached) = Rows::load(header, log).await.get::<P>().filter(|cached| cached.seq > 0) {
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
