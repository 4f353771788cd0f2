//! Moving appended events to the store, in batches and off the caller's task.

use std::sync::Arc;
use std::time::Duration;

use dsh_core::{Error, contain, contain_async};
use tokio::runtime::Handle;

use crate::{Session, StoredLog, code};

/// How many events may pass before a live session saves its projections again.
const CACHE_INTERVAL: u64 = 200;

pub(crate) struct Storage {
    pub(crate) log: Box<dyn StoredLog>,
    /// Held while a batch is written. Those who queue behind it share the next batch. It says
    /// whether the store has been let go.
    writing: tokio::sync::Mutex<bool>,
    batch_delay: Duration,
    runtime: Handle,
}

impl Storage {
    pub(crate) fn new(log: Box<dyn StoredLog>, runtime: Handle) -> Self {
        let batch_delay = contain(|| log.batch_delay()).unwrap_or_default();
        Self { log, writing: tokio::sync::Mutex::new(false), batch_delay, runtime }
    }

    pub(crate) fn read_only(log: Box<dyn StoredLog>, runtime: Handle) -> Self {
        Self { writing: tokio::sync::Mutex::new(true), ..Self::new(log, runtime) }
    }
}

impl Session {
    /// Makes every event so far durable. Without a store there is nothing to do.
    ///
    /// After a failure the events stay in memory, and the next flush tries them again. Events
    /// that were still unwritten when the session closed give `SESSION_CLOSED`.
    ///
    /// # Cancel safety
    /// The write goes on if this future is dropped.
    pub async fn flush(&self) -> Result<(), Error> {
        self.flush_before(self.next_seq()).await
    }

    /// [Flushes](Self::flush) unless the events before `seq` are durable already.
    pub async fn flush_before(&self, seq: u64) -> Result<(), Error> {
        let Some(storage) = self.0.storage.as_ref().filter(|_| self.0.log.lock().durable < seq)
        else {
            return Ok(());
        };
        let session = self.clone();
        storage
            .runtime
            .spawn(async move { session.write_batch(seq).await })
            .await
            .map_err(Error::other)?
    }

    pub(crate) fn schedule_flush(&self) {
        let (Some(storage), session) = (&self.0.storage, Arc::downgrade(&self.0)) else { return };
        let delay = storage.batch_delay;
        storage.runtime.spawn(async move {
            tokio::time::sleep(delay).await;
            let Some(session) = session.upgrade().map(Self) else { return };
            let (len, cache_is_due) = {
                let mut log = session.0.log.lock();
                if log.closed {
                    return;
                }
                log.flush_scheduled = false;
                (log.len, !log.fold.turn.1 || log.len >= log.cached_at + CACHE_INTERVAL)
            };
            match session.write_batch(len).await {
                Ok(()) if cache_is_due => session.save_cache().await,
                Ok(()) => {}
                Err(error) => {
                    tracing::warn!(session = session.id(), %error, "the log could not be written")
                }
            }
        });
    }

    /// Takes no more events, writes the rest unless they are to be discarded, and frees the store.
    pub(crate) async fn close(&self, keep: bool) -> Result<(), Error> {
        self.0.log.lock().closed = true;
        self.0.grown.notify_waiters();
        let Some(storage) = &self.0.storage else { return Ok(()) };
        let written = if keep { self.write_batch(self.next_seq()).await } else { Ok(()) };
        if keep && written.is_ok() {
            self.save_cache().await;
        }
        let mut released = storage.writing.lock().await;
        if std::mem::replace(&mut *released, true) {
            return written;
        }
        written.and(contain_async(storage.log.close()).await.flatten())
    }

    async fn save_cache(&self) {
        let (Some(storage), Some((cache, len))) = (&self.0.storage, self.cache_to_save().await)
        else {
            return;
        };
        self.0.log.lock().cached_at = len;
        let saving = async {
            self.write_batch(len).await?;
            let released = storage.writing.lock().await;
            if *released || len == 0 { Ok(()) } else { storage.log.save_cache(cache).await }
        };
        if let Err(error) = contain_async(saving).await.flatten() {
            tracing::warn!(session = self.id(), %error, "the projections could not be saved");
        }
    }

    async fn write_batch(&self, seq: u64) -> Result<(), Error> {
        let Some(storage) = &self.0.storage else { return Ok(()) };
        let released = storage.writing.lock().await;
        let (batch, len) = {
            let mut log = self.0.log.lock();
            if log.durable >= seq.min(log.len) {
                return Ok(());
            }
            if *released {
                let message = format!("`{}` was closed before its end was written", self.id());
                return Err(Error::new(code::SESSION_CLOSED, message));
            }
            (log.unflushed(), log.len)
        };
        contain_async(storage.log.append(batch)).await??;
        self.0.log.lock().durable = len;
        if self.0.log.lock().is_crowded() {
            self.advance_projections();
            self.0.log.lock().trim();
        }
        Ok(())
    }
}
