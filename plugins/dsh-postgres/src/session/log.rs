//! One session's handle on the database.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dsh_core::{Error, blocking};
use dsh_session::{Record, StoredLog};

use super::writer::{Writer, not_held};
use super::{Shared, not_found, rows};
use crate::database::column;

pub(super) struct PostgresLog {
    store: Arc<Shared>,
    id: Arc<str>,
    key: i64,
    writer: Option<Writer>,
}

impl PostgresLog {
    pub(super) fn reading(store: Arc<Shared>, id: &str, key: i64) -> Self {
        Self { store, id: id.into(), key, writer: None }
    }

    pub(super) fn writing(writer: Writer) -> Self {
        let (store, id) = (writer.store.clone(), writer.claim.id.clone());
        Self { store, id, key: writer.key, writer: Some(writer) }
    }

    fn writer(&self) -> Result<&Writer, Error> {
        self.writer.as_ref().ok_or_else(|| not_held(&self.id))
    }
}

#[async_trait]
impl StoredLog for PostgresLog {
    async fn append(&self, records: Vec<Record>) -> Result<(), Error> {
        self.writer()?.append(records).await
    }

    async fn read(&self, from: u64) -> Result<Vec<Record>, Error> {
        if self.writer.as_ref().is_some_and(Writer::is_unborn) {
            return Ok(Vec::new());
        }
        let page = self.store.database.rows(rows::PAGE, &[&self.key, &signed(from)]).await?;
        if page.is_empty() {
            return Err(not_found(&self.id));
        }
        let id = self.id.clone();
        blocking(move || rows::records(&page, &id, from)).await
    }

    fn batch_delay(&self) -> Duration {
        self.store.batch_delay
    }

    async fn changed(&self, next_seq: u64) {
        // Before the question, so that no append falls between the two.
        let watch = self.store.changes.watch(self.key);
        let is_behind = "SELECT FROM sessions WHERE key = $1 AND next_seq <= $2";
        let behind = self.store.database.row(is_behind, &[&self.key, &signed(next_seq)]).await;
        // After an error too, so that a caller which ignores errors does not spin.
        if !matches!(behind, Ok(None)) || self.writer.as_ref().is_some_and(Writer::is_unborn) {
            watch.wait().await;
        }
    }

    async fn close(&self) -> Result<(), Error> {
        match &self.writer {
            Some(writer) => writer.close().await,
            None => Ok(()),
        }
    }

    async fn load_cache(&self) -> Result<Option<Vec<u8>>, Error> {
        let load = "SELECT cache FROM caches WHERE session = $1";
        let row = self.store.database.row(load, &[&self.key]).await?;
        row.map(|row| column(&row, "cache")).transpose()
    }

    async fn save_cache(&self, cache: Vec<u8>) -> Result<(), Error> {
        self.writer()?.save_cache(&cache).await
    }
}

fn signed(seq: u64) -> i64 {
    i64::try_from(seq).unwrap_or(i64::MAX)
}
