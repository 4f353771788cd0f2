//! The database's file and the few connections that all sessions share.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use dsh_core::Error;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior};
use tokio::sync::Mutex;

use super::fault::{Fault, Outcome};
use super::side::{self, SideFiles, create_private_folder};
use super::tables::{SCHEMA, VERSION};
use crate::code;

/// `dshS`, which tells this database from another program's.
const APPLICATION_ID: i64 = 0x6473_6853;

const READERS: usize = 4;

/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(30);

const SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA journal_size_limit = 8388608;";

/// Callers queue for it as tasks, so that those who wait take no thread.
type Slot = Arc<Mutex<Option<Link>>>;

pub(super) struct Database {
    path: Arc<Path>,
    writer: Slot,
    readers: [Slot; READERS],
    next_reader: AtomicUsize,
}

impl Database {
    pub(super) fn new(path: PathBuf) -> Self {
        let (writer, readers, next_reader) = Default::default();
        Self { path: path.into(), writer, readers, next_reader }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// `None` if there is no database yet.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Link) -> Outcome<T> + Send + 'static,
    ) -> Result<Option<T>, Error> {
        let turn = self.next_reader.fetch_add(1, Ordering::Relaxed) % READERS;
        let mut slot = self.readers.get(turn).unwrap_or(&self.writer).clone().lock_owned().await;
        self.blocking(move |path| {
            if slot.is_none() && path.try_exists()? {
                let link = Link::open(path)?;
                *slot = link.has_schema()?.then_some(link);
            }
            slot.as_ref().map(work).transpose()
        })
        .await
    }

    /// Creates the database if need be.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Link) -> Outcome<T> + Send + 'static,
    ) -> Result<T, Error> {
        let mut slot = self.writer.clone().lock_owned().await;
        self.blocking(move |path| {
            let link = slot.take().map_or_else(|| Link::create(path), Ok)?;
            work(slot.insert(link))
        })
        .await
    }

    pub(super) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> Outcome<T> + Send + 'static,
    ) -> Result<T, Error> {
        let path = self.path.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&path)).await;
        outcome.map_err(Error::other)?.map_err(|Fault(error)| error.context(self.path.display()))
    }
}

/// One connection. Everything here blocks.
pub(super) struct Link {
    pub(super) sql: Connection,
    side_folder: PathBuf,
}

impl Link {
    fn open(path: &Path) -> Outcome<Self> {
        // Every name for the file must lead to the same locks.
        let path = path.canonicalize()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let sql = Connection::open_with_flags(&path, flags)?;
        sql.busy_timeout(PATIENCE)?;
        // A connection is dropped on the runtime, and a reader must not write.
        sql.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        sql.execute_batch(SETTINGS)?;
        let mut side_folder = path.into_os_string();
        side_folder.push("-sessions");
        Ok(Self { sql, side_folder: side_folder.into() })
    }

    fn create(path: &Path) -> Outcome<Self> {
        if !path.try_exists()? {
            create_private_file(&std::path::absolute(path)?)?;
        }
        let link = Self::open(path)?;
        if !link.has_schema()? {
            // SQLite does not wait its turn when two connections change the journal mode.
            let _turn = side::wait_to_set_up(&link.side_folder)?;
            if !link.has_schema()? {
                link.sql.execute_batch("PRAGMA journal_mode = WAL")?;
                link.transact(|sql| {
                    sql.execute_batch(SCHEMA)?;
                    sql.pragma_update(None, "application_id", APPLICATION_ID)?;
                    Ok(sql.pragma_update(None, "user_version", VERSION)?)
                })?;
            }
        }
        Ok(link)
    }

    /// False for an empty database, and an error for one that is not ours to use.
    fn has_schema(&self) -> Outcome<bool> {
        let query = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
            FROM pragma_application_id, pragma_user_version";
        let problem = match self.sql.query_row(query, [], |row| row.try_into())? {
            (0, 0, false) => return Ok(false),
            (APPLICATION_ID, VERSION, _) => return Ok(true),
            (APPLICATION_ID, version, _) => {
                format!("the database has schema {version}; this program reads schema {VERSION}")
            }
            _ => "the database is another program's; choose another path".into(),
        };
        Err(Error::new(code::SESSION_UNSUPPORTED, problem).into())
    }

    pub(super) fn side_files(&self, name: i64) -> SideFiles {
        SideFiles::new(&self.side_folder, name)
    }

    /// Commits all of the work durably, or none.
    pub(super) fn transact<T>(&self, work: impl FnOnce(&Connection) -> Outcome<T>) -> Outcome<T> {
        let transaction = Transaction::new_unchecked(&self.sql, TransactionBehavior::Immediate)?;
        let done = work(&transaction)?;
        transaction.commit()?;
        Ok(done)
    }

    /// Removes the old copies of pages, in the database and in its write-ahead log.
    pub(super) fn empty_wal(&self) -> Outcome<()> {
        let start = Instant::now();
        // SQLite waits for readers and writers by itself, but not for another checkpoint.
        while self.sql.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            if start.elapsed() >= PATIENCE {
                let message = "another program is reading erased data; close it and erase again";
                return Err(Error::new(code::STORE_FAILED, message).into());
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}

/// SQLite would let others read the file, and copies its mode to the files beside it.
fn create_private_file(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let created = folder.ancestors().take_while(|above| !above.exists()).count();
    create_private_folder(folder)?;
    // Closed before it has its name: closing a descriptor drops SQLite's locks in this process.
    let draft = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    match draft.persist_noclobber(path) {
        Err(refused) if refused.error.kind() != ErrorKind::AlreadyExists => Err(refused.error),
        _ if cfg!(windows) => Ok(()),
        _ => folder.ancestors().take(created + 1).try_for_each(|f| File::open(f)?.sync_all()),
    }
}
