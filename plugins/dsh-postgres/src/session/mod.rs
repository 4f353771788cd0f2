//! Sessions in PostgreSQL.

mod changes;
mod holding;
mod lease;
mod listing;
mod log;
mod rows;
mod writer;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use dsh_core::{Environment, Error};
use dsh_session::{Header, Listing, SessionStore, StoredLog, Summary, code};
use tokio_postgres::Row;

use self::changes::Changes;
use self::lease::Lease;
use self::log::PostgresLog;
use self::writer::Writer;
use crate::PostgresConfig;
use crate::database::{Database, column};

const FIND: &str = "SELECT key, header FROM sessions WHERE id = $1";

/// Keeps sessions in a PostgreSQL database that processes on many machines may share.
///
/// A store holds all of its sessions under one lease, which it renews. Once that has lapsed,
/// another store may open them, and the appends of this one then fail with
/// [`SESSION_FENCED`](crate::code::SESSION_FENCED). A statement that loses its connection is tried
/// again until `timeoutMs` has passed. Clones share connections and the lease.
///
/// A schema of a later version gives `SESSION_UNSUPPORTED`.
#[derive(Clone)]
pub struct PostgresStore(Arc<Shared>);

/// Its tasks end when the store and all of its logs are dropped.
struct Shared {
    database: Arc<Database>,
    lease: Lease,
    changes: Changes,
    batch_delay: Duration,
}

impl PostgresStore {
    /// It connects at first use. `environment` has the variable that `config` names, and the folder
    /// that a relative `sslrootcert` starts at. Fails with `INVALID_CONFIG`.
    pub fn new(config: &PostgresConfig, environment: &Environment) -> Result<Self, Error> {
        let database = Arc::new(Database::new(config, environment)?);
        let lease = Lease::new(database.apart(), Duration::from_millis(config.lease_ms));
        let (changes, batch_delay) =
            (Changes::new(database.clone()), Duration::from_millis(config.flush_ms));
        Ok(Self(Arc::new(Shared { database, lease, changes, batch_delay })))
    }
}

#[async_trait]
impl SessionStore for PostgresStore {
    async fn create(&self, header: &Header) -> Result<Box<dyn StoredLog>, Error> {
        let writer = Writer::unborn(self.0.clone(), header)?;
        if self.0.database.row(FIND, &[&header.id.as_bytes()]).await?.is_some() {
            return Err(exists(&header.id));
        }
        Ok(Box::new(PostgresLog::writing(writer)))
    }

    async fn open(&self, id: &str) -> Result<(Header, Box<dyn StoredLog>), Error> {
        // A task, so that a hold which is taken after its caller has gone is let go again.
        let taking = tokio::spawn(holding::take(self.0.clone(), id.to_owned()));
        let (header, writer) = taking.await.map_err(Error::other)??;
        Ok((header, Box::new(PostgresLog::writing(writer))))
    }

    async fn inspect(&self, id: &str) -> Result<(Header, Box<dyn StoredLog>), Error> {
        let row = self.0.database.row(FIND, &[&id.as_bytes()]).await?;
        let row = row.ok_or_else(|| not_found(id))?;
        let log = PostgresLog::reading(self.0.clone(), id, column(&row, "key")?);
        Ok((header_of(&row, id)?, Box::new(log)))
    }

    async fn list(&self, listing: &Listing) -> Result<Vec<Summary>, Error> {
        listing::list(&self.0.database, listing).await
    }

    async fn erase(&self, id: &str) -> Result<(), Error> {
        holding::erase(&self.0, id).await
    }
}

fn header_of(row: &Row, id: &str) -> Result<Header, Error> {
    let header = Header::decode(column(row, "header")?);
    header.map_err(|error| error.context(format_args!("the header of `{id}`")))
}

fn not_found(id: &str) -> Error {
    Error::new(code::SESSION_NOT_FOUND, format!("no session `{id}` is stored in PostgreSQL"))
}

fn exists(id: &str) -> Error {
    Error::new(code::SESSION_EXISTS, format!("a session `{id}` is already stored; resume it"))
}

/// Chosen here and not by the server, so that a statement whose answer was lost can be recognised.
fn random_key() -> i64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    (high ^ low).cast_signed()
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PostgresStore").field(&self.0.database).finish()
    }
}
