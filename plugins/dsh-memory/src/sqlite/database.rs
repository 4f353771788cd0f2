//! The file, and a connection to it for each piece of work.
//!
//! No connection is kept, so an idle process holds nothing, and each call finds the file as it is
//! now: deleted, restored or upgraded. With a rollback journal, no old page outlives a commit.

use std::fs::DirBuilder;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dsh_core::Error;
use rusqlite::{Connection, OpenFlags};
use tokio::sync::Semaphore;

use super::tables::{SCHEMA, VERSION};
use super::work::{Outcome, transact};
use crate::code;

/// `dshM`, which tells this database from another program's.
const APPLICATION_ID: i64 = 0x6473_684d;

const READERS: usize = 4;

/// How many milliseconds to wait for another process, at the least.
const PATIENCE_MS: i32 = 30_000;

/// Callers queue as tasks, so that those who wait take no thread.
#[derive(Debug)]
pub(super) struct Database {
    path: Arc<Path>,
    readers: Arc<Semaphore>,
    writer: Arc<Semaphore>,
}

impl Database {
    pub(super) fn new(path: PathBuf) -> Self {
        let (readers, writer) = (Semaphore::new(READERS).into(), Semaphore::new(1).into());
        Self { path: path.into(), readers, writer }
    }

    /// Runs `work` on one snapshot. Without a database, there is nothing to find.
    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> Outcome<Vec<T>> + Send + 'static,
    ) -> Result<Vec<T>, Error> {
        self.run(&self.readers, |path| {
            let Some(mut sql) = open(path)? else { return Ok(Vec::new()) };
            let snapshot = sql.transaction()?;
            if has_schema(&snapshot)? { work(&snapshot) } else { Ok(Vec::new()) }
        })
        .await
    }

    /// Without a database, there is nothing to change.
    pub(super) async fn write(
        &self,
        work: impl FnOnce(&Connection) -> Outcome<()> + Send + 'static,
    ) -> Result<(), Error> {
        self.run(&self.writer, |path| match open(path)? {
            Some(sql) if has_schema(&sql)? => work(&sql),
            _ => Ok(()),
        })
        .await
    }

    /// Runs `work` in one transaction.
    pub(super) async fn create_and_write(
        &self,
        work: impl FnOnce(&Connection) -> Outcome<()> + Send + 'static,
    ) -> Result<(), Error> {
        self.run(&self.writer, |path| {
            if !path.try_exists()? {
                create_private(&std::path::absolute(path)?)?;
            }
            transact(&open(path)?.ok_or("the file was removed")?, |sql| {
                if !has_schema(sql)? {
                    sql.execute_batch(SCHEMA)?;
                    sql.pragma_update(None, "application_id", APPLICATION_ID)?;
                    sql.pragma_update(None, "user_version", VERSION)?;
                }
                work(sql)
            })
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        queue: &Arc<Semaphore>,
        work: impl FnOnce(&Path) -> Outcome<T> + Send + 'static,
    ) -> Result<T, Error> {
        let (path, turn) = (self.path.clone(), queue.clone().acquire_owned().await);
        let outcome = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&path)
        });
        outcome.await.map_err(Error::other)?.map_err(|error| match Error::other(error) {
            error if error.code() == code::MEMORY_NOT_FOUND => error,
            error if error.code() == code::MEMORY_UNSUPPORTED => error.context(self.path.display()),
            error => error.with_code(code::MEMORY_STORE_FAILED).context(self.path.display()),
        })
    }
}

fn open(path: &Path) -> Outcome<Option<Connection>> {
    if !path.try_exists()? {
        return Ok(None);
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut sql = Connection::open_with_flags(path, flags)?;
    // SQLite's own handler backs off to 100 ms, and so starves beside a busy writer.
    sql.busy_handler(Some(|tries| {
        std::thread::sleep(Duration::from_millis(1));
        tries < PATIENCE_MS
    }))?;
    sql.execute_batch("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")?;
    Ok(Some(sql))
}

/// False for an empty database, and an error for one that is not ours to use.
fn has_schema(sql: &Connection) -> Outcome<bool> {
    let number = |name| sql.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    let problem = match (number("schema_version")?, number("application_id")?) {
        (0, _) => return Ok(false),
        (_, APPLICATION_ID) => match number("user_version")? {
            VERSION => return Ok(true),
            other => {
                format!("the memories have schema {other}, not {VERSION}; update this program")
            }
        },
        _ => "this is not a database of memories; choose another path".into(),
    };
    Err(Error::new(code::MEMORY_UNSUPPORTED, problem).into())
}

/// SQLite would let others read the file. It gives the journal the same mode.
fn create_private(path: &Path) -> io::Result<()> {
    let (folder, mut folders) = (path.parent().unwrap_or(path), DirBuilder::new());
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)?;
    // Closing a file under its real name would drop the locks of this process's other connections.
    match tempfile::NamedTempFile::new_in(folder)?.into_temp_path().persist_noclobber(path) {
        Err(refused) if refused.error.kind() != ErrorKind::AlreadyExists => Err(refused.error),
        _ => Ok(()),
    }
}
