//! Projections kept beside the log. The cache may lag behind the log, and never leads it.

use std::any::type_name;
use std::collections::BTreeMap;
use std::fmt;

use dsh_core::{contain, contain_async};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Cursor, Header, StoredLog};

/// How a [`Projection`](crate::Projection) is kept beside the log.
///
/// A row is used only if its type's name, its version, its session and the event that it ends at still match.
/// Otherwise the state is folded anew, so raise the version whenever the fold or the type changes.
pub struct Cache<P> {
    key: &'static str,
    version: u32,
    encode: fn(&P) -> Option<Value>,
    decode: fn(&Value) -> Option<P>,
}

impl<P: Serialize + DeserializeOwned> Cache<P> {
    /// Keeps the state as JSON under a key of its own. Types that share a key evict each other.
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
    /// The type's name, so that two which share a key never read each other's state.
    of: String,
    ver: u32,
    at: Cursor,
    val: Value,
}

impl Rows {
    pub(crate) fn new(header: &Header) -> Self {
        Self { created_at: header.created_at, rows: BTreeMap::new() }
    }

    pub(crate) async fn load(header: &Header, log: &dyn StoredLog) -> Self {
        let bytes = contain_async(log.load_cache()).await.flatten().ok().flatten();
        let rows = bytes.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        rows.filter(|rows| rows.created_at == header.created_at).unwrap_or(Self::new(header))
    }

    pub(crate) fn get<P>(&self, cache: &Cache<P>) -> Option<(P, Cursor)> {
        let row = self.rows.get(cache.key)?;
        if row.ver != cache.version || row.of != type_name::<P>() {
            return None;
        }
        Some((contain(|| (cache.decode)(&row.val)).ok()??, row.at))
    }

    pub(crate) fn put<P>(&mut self, cache: &Cache<P>, state: &P, at: Cursor) {
        if let Ok(Some(val)) = contain(|| (cache.encode)(state)) {
            self.rows.insert(
                cache.key.into(),
                Row { of: type_name::<P>().into(), ver: cache.version, at, val },
            );
        }
    }
}
