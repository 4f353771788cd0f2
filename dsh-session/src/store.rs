//! The seam between a session and where it is kept.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use dsh_core::{Error, Service};

use crate::{Header, Listing, Record, Summary};

pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The optional service `sessionPersistence`. Without one, logs live in memory only.
///
/// A live session keeps the [`StoredLog`] that it was given, even if the provider is replaced. To
/// reach what only one kind of store can do, such as repair, downcast it through [`Any`].
#[async_trait]
pub trait SessionStore: Any + Send + Sync {
    /// Begins a new log. Nothing need exist until the first append. Fails with `SESSION_EXISTS`
    /// if the id is stored.
    async fn create(&self, header: &Header) -> Result<Box<dyn StoredLog>, Error>;

    /// Takes hold of a stored log. Fails with `SESSION_NOT_FOUND`, with `SESSION_BUSY` if another
    /// writer holds it, or with `SESSION_READ_ONLY` if it can only be [inspected](Self::inspect).
    /// The session reads the log to its end before it appends.
    async fn open(&self, id: &str) -> Result<(Header, Box<dyn StoredLog>), Error>;

    /// A stored log for reading, even while a writer holds it. It takes no lock, writes nothing,
    /// and refuses appends. Fails with `SESSION_NOT_FOUND`.
    async fn inspect(&self, id: &str) -> Result<(Header, Box<dyn StoredLog>), Error>;

    /// One page of the sessions that [match](Listing::matches), in the order of
    /// [`Listing::order`], without reading their events. A damaged one does not hide the others.
    async fn list(&self, listing: &Listing) -> Result<Vec<Summary>, Error>;

    /// Removes a session, damaged or not, with everything kept beside it, so that none of its
    /// bytes stays on disk. An id that is not stored is no error; one that a writer holds is
    /// `SESSION_BUSY`.
    async fn erase(&self, id: &str) -> Result<(), Error>;
}

impl Service for dyn SessionStore {
    const NAME: &'static str = "sessionPersistence";
}

/// One session's log in a store. Dropping it lets go.
#[async_trait]
pub trait StoredLog: Send + Sync + 'static {
    /// Adds records durably: all of them or, on failure, none. Calls never overlap.
    async fn append(&self, records: Vec<Record>) -> Result<(), Error>;

    /// A page of records, beginning with the one that holds event `from`. It is empty at the end
    /// of the log. Reading never writes, and still works after [`close`](Self::close). Once the
    /// session is erased, it fails with `SESSION_NOT_FOUND`.
    async fn read(&self, from: u64) -> Result<Vec<Record>, Error>;

    /// Lets another writer take hold. It is called at most once, and no append follows.
    async fn close(&self) -> Result<(), Error>;

    /// Waits until another writer may have stored event `next_seq`, or erased the log. Reads then
    /// show that. It may return early, and by default returns after 100 ms.
    async fn changed(&self, _next_seq: u64) {
        tokio::time::sleep(POLL_INTERVAL).await;
    }

    /// How long an event waits for company when nobody asks for a flush, as while a reply streams.
    /// The default is 200 ms.
    fn batch_delay(&self) -> Duration {
        Duration::from_millis(200)
    }

    /// The bytes that a crash left after the last whole record, once the log has been read to its
    /// end. A store whose writes are atomic has none.
    fn torn_tail(&self) -> Option<TornTail> {
        None
    }

    /// The JSON Lines file that holds this log alone, if the store keeps one.
    fn file(&self) -> Option<&Path> {
        None
    }

    /// What [`save_cache`](Self::save_cache) last saved. A store need not keep it.
    async fn load_cache(&self) -> Result<Option<Vec<u8>>, Error> {
        Ok(None)
    }

    /// Keeps the session's projections beside its log. Only its writer calls this, after an
    /// append. It need not be durable: a cache that is lost, stale or cut off is rebuilt.
    async fn save_cache(&self, _cache: Vec<u8>) -> Result<(), Error> {
        Ok(())
    }
}

/// Bytes at the end of a log that are not part of it. The next append moves them aside.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TornTail {
    /// Where they begin.
    pub offset: u64,
    /// How many there are.
    pub bytes: u64,
    /// Where they are kept, once they have been moved.
    pub saved_to: Option<PathBuf>,
}

impl TornTail {
    /// A tail that is still in place.
    pub fn new(offset: u64, bytes: u64) -> Self {
        Self { offset, bytes, saved_to: None }
    }
}
