//! One session's handle on the database.

use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::Error;
use parking_lot::Mutex;

use super::database::{Database, Link};
use super::fault::Outcome;
use super::side::{Lock, SideFiles};
use super::tables;
use crate::{Header, Record, StoredLog, code};

pub(super) struct SqliteLog {
    database: Arc<Database>,
    id: Arc<str>,
    state: Arc<Mutex<State>>,
}

/// Cloned for each call, so that the mutex is never held over I/O.
#[derive(Clone)]
enum State {
    Unborn(Arc<Header>),
    Stored {
        key: i64,
        files: SideFiles,
        /// Shared with a write in progress, which may outlive the handle.
        lock: Option<Arc<Lock>>,
    },
    ClosedUnborn,
}

impl SqliteLog {
    pub(super) fn unborn(database: Arc<Database>, header: Header) -> Self {
        let id = header.id.as_str().into();
        Self { database, id, state: Arc::new(State::Unborn(header.into()).into()) }
    }

    pub(super) fn stored(
        database: Arc<Database>,
        id: String,
        key: i64,
        files: SideFiles,
        lock: Option<Lock>,
    ) -> Self {
        let state = State::Stored { key, files, lock: lock.map(Arc::new) };
        Self { database, id: id.into(), state: Arc::new(state.into()) }
    }

    fn state(&self) -> State {
        self.state.lock().clone()
    }

    fn not_held(&self) -> Error {
        Error::new(code::STORE_FAILED, format!("`{}` is not open for writing", self.id))
    }
}

#[async_trait]
impl StoredLog for SqliteLog {
    async fn append(&self, records: Vec<Record>) -> Result<(), Error> {
        match self.state() {
            State::Unborn(header) => {
                let state = self.state.clone();
                let first = self.database.write(move |link| {
                    let stored = begin(link, &header, &records)?;
                    *state.lock() = stored;
                    Ok(())
                });
                first.await
            }
            State::Stored { key, lock: Some(lock), .. } => {
                let next = self.database.write(move |link| {
                    let _held = lock;
                    link.transact(|sql| tables::append(sql, key, &records))
                });
                next.await
            }
            _ => Err(self.not_held()),
        }
    }

    async fn read(&self, from: u64) -> Result<Vec<Record>, Error> {
        let State::Stored { key, .. } = self.state() else { return Ok(Vec::new()) };
        let id = self.id.clone();
        let page = self.database.read(move |link| tables::page(&link.sql, key, &id, from));
        page.await?.ok_or_else(|| tables::erased(&self.id))
    }

    async fn close(&self) -> Result<(), Error> {
        match &mut *self.state.lock() {
            State::Stored { lock, .. } => *lock = None,
            unborn => *unborn = State::ClosedUnborn,
        }
        Ok(())
    }

    async fn load_cache(&self) -> Result<Option<Vec<u8>>, Error> {
        let State::Stored { files, .. } = self.state() else { return Ok(None) };
        self.database.blocking(move |_| Ok(files.load_cache()?)).await
    }

    async fn save_cache(&self, cache: Vec<u8>) -> Result<(), Error> {
        let State::Stored { files, lock: Some(lock), .. } = self.state() else {
            return Err(self.not_held());
        };
        let saving = self.database.blocking(move |_| {
            let _held = lock;
            Ok(files.save_cache(&cache)?)
        });
        saving.await
    }
}

/// Makes the session appear locked and with its first batch, or not at all.
fn begin(link: &Link, header: &Header, records: &[Record]) -> Outcome<State> {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    let name = (high ^ low).cast_signed();
    let files = link.side_files(name);
    let lock = files.lock(&header.id)?;
    let inserted = link.transact(|sql| {
        let key = tables::insert(sql, header, name)?;
        tables::append(sql, key, records).map(|()| key)
    });
    match inserted {
        Ok(key) => Ok(State::Stored { key, files, lock: Some(lock.into()) }),
        Err(fault) => {
            drop(lock);
            let _it_is_empty_and_harmless = files.remove_lock();
            Err(fault)
        }
    }
}
