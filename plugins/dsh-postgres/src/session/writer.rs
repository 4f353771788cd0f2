//! Appending, behind the fence.
//!
//! An append updates its session's row on the condition that the epoch is still its own, and
//! inserts only if that happened. A takeover updates the same row, so the server puts the two in
//! order, and checks the condition of the later one again.

use std::sync::Arc;

use dsh_core::{Error, blocking};
use dsh_session::{Header, Record, code};
use parking_lot::Mutex;

use super::lease::{self, Claim};
use super::listing::Labels;
use super::rows::{Rows, out_of_place};
use super::{Shared, exists, random_key};
use crate::code::SESSION_FENCED;
use crate::database::column;

const FIRST_EPOCH: i64 = 1;

macro_rules! then_insert {
    ($held:literal) => {
        concat!(
            "WITH held AS (",
            $held,
            " RETURNING key), added AS (
                INSERT INTO batches (session, end_seq, lines)
                SELECT key, batch.* FROM held, unnest($4::bigint[], $5::bytea[]) AS batch
            )
            SELECT key FROM held"
        )
    };
}

const BEGIN: &str = then_insert!(
    "INSERT INTO sessions (
        key, epoch, next_seq, updated_at, writer, claim,
        id, header, created_at, owner_hash, cwd_hash, parent_hash
    )
    VALUES ($1, $2, $3, now(), $6, $7, $8, $9, $10, sha256($11), sha256($12), sha256($13))
    ON CONFLICT DO NOTHING"
);

const APPEND: &str = then_insert!(
    "UPDATE sessions SET next_seq = $3, updated_at = now()
    WHERE key = $1 AND epoch = $2 AND next_seq = $6 AND claim IS NOT NULL"
);

const STANDING: &str = "SELECT epoch, next_seq FROM sessions WHERE key = $1";

const SAVE_CACHE: &str = "
    INSERT INTO caches (session, cache) SELECT key, $3 FROM sessions WHERE key = $1 AND epoch = $2
    ON CONFLICT (session) DO UPDATE SET cache = excluded.cache";

/// The right to append to one session. Dropping it lets go.
pub(super) struct Writer {
    pub(super) store: Arc<Shared>,
    pub(super) claim: Claim,
    pub(super) key: i64,
    epoch: i64,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    /// What the session's row will say, until it is known to exist.
    unborn: Option<Arc<Labels>>,
    /// The events before this are known to be stored. More may be, if an answer was lost.
    confirmed: u64,
    /// Whether the session's row may bear the claim.
    may_hold: bool,
    closed: bool,
}

impl Writer {
    pub(super) fn unborn(store: Arc<Shared>, header: &Header) -> Result<Self, Error> {
        let state = State { unborn: Some(Arc::new(Labels::of(header)?)), ..State::default() };
        let (claim, key) = (Claim::new(&header.id), random_key());
        Ok(Self { store, claim, key, epoch: FIRST_EPOCH, state: state.into() })
    }

    pub(super) fn holding(
        store: Arc<Shared>,
        claim: Claim,
        key: i64,
        epoch: i64,
        len: u64,
    ) -> Self {
        let state = State { confirmed: len, may_hold: true, ..State::default() };
        Self { store, claim, key, epoch, state: state.into() }
    }

    pub(super) fn is_unborn(&self) -> bool {
        self.state.lock().unborn.is_some()
    }

    pub(super) async fn append(&self, mut records: Vec<Record>) -> Result<(), Error> {
        loop {
            let State { unborn, confirmed, may_hold, closed } = self.state.lock().clone();
            let start = records.first().map_or(confirmed, |first| first.seqs().start);
            let end = records.last().map_or(confirmed, |last| last.seqs().end);
            if closed {
                return Err(not_held(&self.claim.id));
            }
            if start < confirmed || start > 0 && unborn.is_some() && !may_hold {
                return Err(out_of_place(confirmed, start));
            }
            if records.is_empty() && unborn.is_none() {
                return Ok(());
            }
            let batch = records.clone();
            let rows = blocking(move || Rows::of(&batch)).await?;
            let is_written = match unborn {
                Some(labels) if start == 0 => self.begin(&labels, end, &rows).await?,
                _ => self.extend(start, end, &rows).await?,
            };
            let stored = if is_written { end } else { self.stored_len().await? };
            // Nobody else writes in this epoch, so these are from a try whose answer was lost.
            records.retain(|record| record.seqs().end > stored);
            if records.first().map_or(end, |next| next.seqs().start) != stored
                || !is_written && stored == start && !self.is_unborn()
            {
                return Err(out_of_place(stored, start));
            }
            self.store.changes.announce(self.key);
            let mut state = self.state.lock();
            state.unborn = None;
            if records.is_empty() {
                // Not earlier: if the rest fails, the whole batch comes again.
                state.confirmed = stored;
                return Ok(());
            }
        }
    }

    async fn begin(&self, labels: &Labels, end: u64, rows: &Rows) -> Result<bool, Error> {
        let Shared { database, lease, .. } = &*self.store;
        lease.ensure_live().await?;
        self.state.lock().may_hold = true;
        let (end, id) = (end.cast_signed(), self.claim.id.as_bytes());
        let Labels { header, created_at, owner, cwd, parent } = labels;
        #[rustfmt::skip]
        let row = database.row(BEGIN, &[
            &self.key, &self.epoch, &end, &rows.ends, &rows.lines, &lease.key(), &self.claim.token,
            &id, header, created_at, owner, cwd, parent,
        ]).await?;
        Ok(row.is_some())
    }

    async fn extend(&self, start: u64, end: u64, rows: &Rows) -> Result<bool, Error> {
        let (database, start, end) = (&self.store.database, start.cast_signed(), end.cast_signed());
        let Rows { ends, lines } = rows;
        let row =
            database.row(APPEND, &[&self.key, &self.epoch, &end, ends, lines, &start]).await?;
        Ok(row.is_some())
    }

    /// How many events are stored, if the session is still this writer's.
    async fn stored_len(&self) -> Result<u64, Error> {
        let id = &self.claim.id;
        match self.store.database.row(STANDING, &[&self.key]).await? {
            Some(row) if column::<i64>(&row, "epoch")? == self.epoch => {
                column(&row, "next_seq").map(i64::cast_unsigned)
            }
            None if self.is_unborn() => Err(exists(id)),
            _ => {
                let message = format!("the lease on `{id}` lapsed, and another writer took it");
                Err(Error::new(SESSION_FENCED, message))
            }
        }
    }

    /// Saves nothing once another writer has the session.
    pub(super) async fn save_cache(&self, cache: &[u8]) -> Result<(), Error> {
        self.store.database.run(SAVE_CACHE, &[&self.key, &self.epoch, &cache]).await
    }

    pub(super) async fn close(&self) -> Result<(), Error> {
        self.state.lock().closed = true;
        if !std::mem::take(&mut self.state.lock().may_hold) {
            return Ok(());
        }
        // A closed log may be kept for reading, so a failed release cannot wait for its drop.
        let mut unreleased = Unreleased(Some(self));
        lease::release(&self.store.database, std::slice::from_ref(&self.claim)).await?;
        unreleased.0 = None;
        Ok(())
    }
}

/// Leaves the release to the lease's task when it is dropped.
struct Unreleased<'a>(Option<&'a Writer>);

impl Drop for Unreleased<'_> {
    fn drop(&mut self) {
        if let Some(writer) = self.0 {
            writer.store.lease.abandon(writer.claim.clone());
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.state.get_mut().may_hold {
            self.store.lease.abandon(self.claim.clone());
        }
    }
}

pub(super) fn not_held(id: &str) -> Error {
    Error::new(code::STORE_FAILED, format!("`{id}` is not open for writing"))
}
