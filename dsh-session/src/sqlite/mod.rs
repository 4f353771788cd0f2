//! Sessions in one SQLite database.

mod database;
mod fault;
mod log;
mod side;
mod tables;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::database::{Database, Link};
use self::log::SqliteLog;
use self::tables::Entry;
use crate::{Header, Listing, SessionStore, StoredLog, Summary, code};

/// The plugin `session-persistence-sqlite`, which provides a [`SqliteStore`].
#[derive(Clone, Copy, Debug, Default)]
pub struct SqlitePlugin;

/// The config of [`SqlitePlugin`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct SqliteConfig {
    /// The database's file. The default is `sessions.db` in the dsh home.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
}

impl SqliteConfig {
    /// Keeps sessions in this file.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()) }
    }
}

impl Plugin for SqlitePlugin {
    const NAME: &'static str = "session-persistence-sqlite";
    type Config = SqliteConfig;
    type Inject = ();

    async fn apply(&self, cx: &Context, config: SqliteConfig, (): ()) -> Result<(), Error> {
        let path = match config.path {
            Some(path) if path.is_absolute() => path,
            Some(path) => cx.environment().cwd()?.join(path),
            None => cx.environment().home()?.join("sessions.db"),
        };
        for suffix in ["", "-wal", "-shm", "-journal", "-sessions"] {
            let mut file = path.clone().into_os_string();
            file.push(suffix);
            cx.guard_path(file)?;
        }
        cx.provide::<dyn SessionStore>(Arc::new(SqliteStore::new(path))).map(drop)
    }
}

/// Keeps all sessions in one database on a local disk, readable by its owner alone.
///
/// Each batch is one synced transaction. Several processes may share the database: a session's
/// writer holds an OS lock on a file in the folder `<path>-sessions`. Clones share connections.
///
/// A database with a later schema, or another program's, gives `SESSION_UNSUPPORTED`. A write that
/// has begun goes on if its future is dropped.
#[derive(Clone)]
pub struct SqliteStore(Arc<Database>);

impl SqliteStore {
    /// A store in this file, which is created with the first event. Nothing is read until it is
    /// used.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Database::new(path.into())))
    }

    async fn load(&self, id: &str, to_write: bool) -> Result<(Header, Box<dyn StoredLog>), Error> {
        let (database, wanted) = (self.0.clone(), id.to_owned());
        let found = self.0.read(move |link| {
            let Some(Entry { key, name, header }) = tables::find(&link.sql, &wanted)? else {
                return Ok(None);
            };
            let files = link.side_files(name);
            let lock = to_write.then(|| files.lock(&wanted)).transpose()?;
            // An erase may have finished between the lookup and the lock.
            if to_write && tables::is_erased(&link.sql, key)? {
                drop(lock);
                return Ok(files.remove_lock().map(|()| None)?);
            }
            Ok(Some((header?, SqliteLog::stored(database, wanted, key, files, lock))))
        });
        let (header, log) = found.await?.flatten().ok_or_else(|| {
            let message = format!("no session `{id}` is stored in {}", self.0.path().display());
            Error::new(code::SESSION_NOT_FOUND, message)
        })?;
        Ok((header, Box::new(log)))
    }
}

#[async_trait]
impl SessionStore for SqliteStore {
    async fn create(&self, header: &Header) -> Result<Box<dyn StoredLog>, Error> {
        header.check()?;
        let id = header.id.clone();
        self.0.read(move |link| tables::ensure_unused(&link.sql, &id)).await?;
        Ok(Box::new(SqliteLog::unborn(self.0.clone(), header.clone())))
    }

    async fn open(&self, id: &str) -> Result<(Header, Box<dyn StoredLog>), Error> {
        self.load(id, true).await
    }

    async fn inspect(&self, id: &str) -> Result<(Header, Box<dyn StoredLog>), Error> {
        self.load(id, false).await
    }

    async fn list(&self, listing: &Listing) -> Result<Vec<Summary>, Error> {
        let listing = listing.clone();
        Ok(self.0.read(move |link| tables::list(&link.sql, &listing)).await?.unwrap_or_default())
    }

    async fn erase(&self, id: &str) -> Result<(), Error> {
        if self.0.read(|_| Ok(())).await?.is_none() {
            return Ok(());
        }
        let id = id.to_owned();
        self.0.write(move |link| erase(link, &id)).await
    }
}

fn erase(link: &Link, id: &str) -> fault::Outcome<()> {
    if let Some(Entry { key, name, .. }) = tables::find(&link.sql, id)? {
        let files = link.side_files(name);
        let lock = files.lock(id)?;
        // First, because only the rows say what the cache's file is called.
        files.remove_cache()?;
        link.transact(|sql| tables::blank(sql, key))?;
        drop(lock);
        files.remove_lock()?;
    }
    // Even for an unknown id, which finishes an erase that was cut short.
    link.empty_wal()
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteStore").field(&self.0.path()).finish()
    }
}
