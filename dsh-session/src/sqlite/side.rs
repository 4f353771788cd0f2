//! The files beside the database: each session's lock and cache. Everything here blocks.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use dsh_core::Error;

use super::fault::Outcome;
use crate::code;

/// A session's files. Their name is random: it tells nothing about the session and is never used
/// again, so removing the lock's file cannot let two writers in.
#[derive(Clone)]
pub(super) struct SideFiles {
    lock: PathBuf,
    cache: PathBuf,
}

impl SideFiles {
    pub(super) fn new(folder: &Path, name: i64) -> Self {
        let path = |extension| folder.join(format!("{name:016x}.{extension}"));
        Self { lock: path("lock"), cache: path("cache") }
    }

    pub(super) fn lock(&self, id: &str) -> Outcome<Lock> {
        let file = open_private(&self.lock)?;
        match file.try_lock() {
            Ok(()) => Ok(Lock(file)),
            Err(TryLockError::Error(error)) => Err(error.into()),
            Err(TryLockError::WouldBlock) => {
                Err(Error::new(code::SESSION_BUSY, format!("another writer holds `{id}`")).into())
            }
        }
    }

    pub(super) fn load_cache(&self) -> io::Result<Option<Vec<u8>>> {
        if_present(std::fs::read(&self.cache))
    }

    pub(super) fn save_cache(&self, cache: &[u8]) -> io::Result<()> {
        let mut file = open_private(&self.cache)?;
        file.write_all(cache)?;
        file.set_len(cache.len() as u64)
    }

    pub(super) fn remove_cache(&self) -> io::Result<()> {
        if_present(std::fs::remove_file(&self.cache)).map(drop)
    }

    pub(super) fn remove_lock(&self) -> io::Result<()> {
        if_present(std::fs::remove_file(&self.lock)).map(drop)
    }
}

/// Held until it is dropped or its process ends.
pub(super) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is being spawned shares the descriptor.
        let _it_ends_with_the_file_anyway = self.0.unlock();
    }
}

/// Lets one process at a time create the tables.
pub(super) fn wait_to_set_up(folder: &Path) -> io::Result<Lock> {
    let file = open_private(&folder.join("setup.lock"))?;
    file.lock().map(|()| Lock(file))
}

fn open_private(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), create_private_folder)?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub(super) fn create_private_folder(folder: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}
