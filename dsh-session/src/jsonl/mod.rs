//! Sessions as JSON Lines files.

mod catalog;
mod file;
mod frames;
mod head;
mod index;
mod page;
mod paths;
mod pieces;
mod repair;
mod scan;
mod tree;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin, blocking};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::file::LogFile;
pub use self::pieces::Compression;
pub use self::repair::Repaired;
use crate::{Header, Listing, Record, SessionStore, StoredLog, Summary, TornTail, code};

/// The plugin `session-persistence-jsonl`, which provides a [`JsonlStore`].
#[derive(Clone, Copy, Debug, Default)]
pub struct JsonlPlugin;

/// The config of [`JsonlPlugin`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct JsonlConfig {
    /// The folder of all sessions. The default is `sessions` in the dsh home.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<PathBuf>,
    /// How new logs are written: `none` or `zstd`.
    pub compression: Compression,
}

impl JsonlConfig {
    /// Keeps sessions in this folder.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Self { root: Some(root.into()), ..Self::default() }
    }
}

impl Plugin for JsonlPlugin {
    const NAME: &'static str = "session-persistence-jsonl";
    type Config = JsonlConfig;
    type Inject = ();

    async fn apply(&self, cx: &Context, config: JsonlConfig, (): ()) -> Result<(), Error> {
        let root = match config.root {
            Some(root) if root.is_absolute() => root,
            Some(root) => cx.environment().cwd()?.join(root),
            None => cx.environment().home()?.join("sessions"),
        };
        cx.guard_path(&root)?;
        let store = JsonlStore::new(root).with_compression(config.compression)?;
        cx.provide::<dyn SessionStore>(Arc::new(store)).map(drop)
    }
}

/// Keeps each session in `<root>/<project>/<id>/session.jsonl[.zstd]`, readable by its owner alone.
///
/// Each batch is synced, and the writer holds a lock on the file. A torn tail is moved to a file
/// beside the log before the next append. `<root>/.index` speeds up lookups, and is safe to delete.
#[derive(Clone, Debug)]
pub struct JsonlStore {
    compression: Compression,
    root: Arc<Path>,
}

impl JsonlStore {
    /// A store in this folder, which is created with the first session.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { compression: Compression::None, root: root.into().into() }
    }

    /// Writes new logs in this way. Fails with `SESSION_UNSUPPORTED` if its feature is off.
    pub fn with_compression(self, compression: Compression) -> Result<Self, Error> {
        if compression == Compression::Zstd {
            frames::require()?;
        }
        Ok(Self { compression, ..self })
    }

    /// The file of a stored session, damaged or not. Fails with `SESSION_NOT_FOUND`.
    pub async fn locate(&self, id: &str) -> Result<PathBuf, Error> {
        let (root, id) = (self.root.clone(), id.to_owned());
        blocking(move || {
            catalog::find(&root, &id)?.ok_or_else(|| {
                let message = format!("no session `{id}` is stored in {}", root.display());
                Error::new(code::SESSION_NOT_FOUND, message)
            })
        })
        .await
    }

    /// The logs that listings have left out because their header cannot be read, each with the
    /// reason. With `cwd`, only those in that working directory's folder.
    pub async fn unreadable(&self, cwd: Option<&Path>) -> Result<Vec<(PathBuf, Error)>, Error> {
        let (root, cwd) = (self.root.clone(), cwd.map(Path::to_owned));
        blocking(move || Ok(catalog::unreadable(&root, cwd.as_deref()))).await
    }

    /// Reads a log file wherever it lies, as [`SessionStore::inspect`] does by id. It is taken as
    /// compressed if it begins with a zstd frame or its name ends in `.zstd`.
    pub async fn inspect_file(
        path: impl Into<PathBuf>,
    ) -> Result<(Header, Box<dyn StoredLog>), Error> {
        let path = path.into();
        let (header, file) = blocking(move || LogFile::inspect_anywhere(&path)).await?;
        Ok((header, Shared::boxed(file)))
    }

    /// Where this store puts a new session's log. [`locate`](Self::locate) finds a stored one.
    pub fn path(&self, header: &Header) -> PathBuf {
        file::new_path(&self.root, header, self.compression)
    }
}

#[async_trait]
impl SessionStore for JsonlStore {
    async fn create(&self, header: &Header) -> Result<Box<dyn StoredLog>, Error> {
        let (root, header) = (self.root.clone(), header.clone());
        let compression = self.compression;
        let file = blocking(move || match catalog::count(&root, &header)? {
            0 => LogFile::create(root, header, compression),
            _ => Err(file::already_stored(&header.id)),
        });
        Ok(Shared::boxed(file.await?))
    }

    async fn open(&self, id: &str) -> Result<(Header, Box<dyn StoredLog>), Error> {
        self.find(id, LogFile::open).await
    }

    async fn inspect(&self, id: &str) -> Result<(Header, Box<dyn StoredLog>), Error> {
        self.find(id, LogFile::inspect).await
    }

    async fn list(&self, listing: &Listing) -> Result<Vec<Summary>, Error> {
        let (root, listing) = (self.root.clone(), listing.clone());
        blocking(move || Ok(catalog::list(&root, &listing))).await
    }

    async fn erase(&self, id: &str) -> Result<(), Error> {
        let (root, id) = (self.root.clone(), id.to_owned());
        blocking(move || catalog::erase(&root, &id)).await
    }
}

impl JsonlStore {
    async fn find(
        &self,
        id: &str,
        open: fn(&Path) -> Result<(Header, LogFile), Error>,
    ) -> Result<(Header, Box<dyn StoredLog>), Error> {
        let (root, path) = (self.root.clone(), self.locate(id).await?);
        let opened = blocking(move || {
            let (header, file) = open(&path)?;
            if paths::log_path(&root, &header).parent() != path.parent() {
                let message = format!("{}: its header belongs elsewhere", path.display());
                return Err(Error::new(code::SESSION_CORRUPT, message));
            }
            Ok((header, file))
        });
        let (header, file) = opened.await?;
        Ok((header, Shared::boxed(file)))
    }
}

/// The torn tail has a lock of its own, so that asking for it never waits for a write.
struct Shared(Arc<Mutex<LogFile>>, file::Torn, PathBuf);

impl Shared {
    fn boxed(file: LogFile) -> Box<dyn StoredLog> {
        let (torn, path) = (file.torn_tail(), file.path().into());
        Box::new(Self(Arc::new(file.into()), torn, path))
    }
}

#[async_trait]
impl StoredLog for Shared {
    async fn append(&self, records: Vec<Record>) -> Result<(), Error> {
        let file = self.0.clone();
        blocking(move || file.lock().append(&records)).await
    }

    async fn read(&self, from: u64) -> Result<Vec<Record>, Error> {
        let file = self.0.clone();
        blocking(move || {
            // The lock is not held over the read, so that a reader never delays the writer.
            let reader = file.lock().reader(from);
            let Some(reader) = reader else { return Ok(Vec::new()) };
            let page = reader.page(from)?;
            Ok(file.lock().note(page))
        })
        .await
    }

    async fn close(&self) -> Result<(), Error> {
        let file = self.0.clone();
        blocking(move || file.lock().close()).await
    }

    async fn changed(&self, _next_seq: u64) {
        tokio::time::sleep(crate::store::POLL_INTERVAL).await;
        let file = self.0.clone();
        let _found_by_the_next_read = blocking(move || {
            file.lock().forget_end();
            Ok(())
        })
        .await;
    }

    fn torn_tail(&self) -> Option<TornTail> {
        self.1.lock().clone()
    }

    fn file(&self) -> Option<&Path> {
        Some(&self.2)
    }

    async fn load_cache(&self) -> Result<Option<Vec<u8>>, Error> {
        let file = self.0.clone();
        blocking(move || {
            let path = file.lock().cache_path();
            match std::fs::read(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
                cache => cache.map(Some).map_err(failed(&path)),
            }
        })
        .await
    }

    async fn save_cache(&self, cache: Vec<u8>) -> Result<(), Error> {
        let file = self.0.clone();
        blocking(move || file.lock().save_cache(&cache)).await
    }
}

fn failed(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::from(error).context(path.display()).with_code(code::STORE_FAILED)
}

/// A log is opened anew for each page, so it can be erased under whoever has found it.
fn unopened(log: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| match error.kind() {
        std::io::ErrorKind::NotFound => failed(log)(error).with_code(code::SESSION_NOT_FOUND),
        _ => failed(log)(error),
    }
}
