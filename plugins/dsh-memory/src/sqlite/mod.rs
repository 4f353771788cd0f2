//! Memories in one SQLite database, ranked by their words.

mod database;
mod search;
mod tables;
mod terms;
mod vocabulary;
mod work;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::database::Database;
use crate::{Filter, Memory, MemoryStore, Scope};

/// The plugin `memory-sqlite`, which provides a [`SqliteMemory`] and hides its file from tools.
#[derive(Clone, Copy, Debug, Default)]
pub struct SqliteMemoryPlugin;

/// The config of [`SqliteMemoryPlugin`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct SqliteMemoryConfig {
    /// The database's file. The default is `memory.db` in the dsh home.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
}

impl SqliteMemoryConfig {
    /// Keeps memories in this file.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()) }
    }
}

impl Plugin for SqliteMemoryPlugin {
    const NAME: &'static str = "memory-sqlite";
    type Config = SqliteMemoryConfig;
    type Inject = ();

    async fn apply(&self, cx: &Context, config: SqliteMemoryConfig, (): ()) -> Result<(), Error> {
        let path = match config.path {
            None => cx.environment().home()?.join("memory.db"),
            Some(path) if path.is_relative() => cx.environment().cwd()?.join(path),
            Some(path) => path,
        };
        // Hidden as well, since it holds every owner's memories.
        cx.guard_secret_path(&path)?;
        let mut journal = path.clone().into_os_string();
        journal.push("-journal");
        cx.guard_secret_path(journal)?;
        cx.provide::<dyn MemoryStore>(Arc::new(SqliteMemory::new(path))).map(drop)
    }
}

/// A [`MemoryStore`] in one file on a local disk, which several processes may share.
///
/// The first save creates the file, readable by its owner alone. A database with a later schema,
/// or another program's, gives `MEMORY_UNSUPPORTED`. A delete rewrites the file, in time that grows
/// with it. A change that has begun goes on if its future is dropped.
#[derive(Debug)]
pub struct SqliteMemory(Database);

impl SqliteMemory {
    /// Keeps memories in this file. Nothing is opened yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(Database::new(path.into()))
    }
}

#[async_trait]
impl MemoryStore for SqliteMemory {
    async fn save(&self, memory: Memory) -> Result<(), Error> {
        self.save_all(vec![memory]).await
    }

    async fn save_all(&self, memories: Vec<Memory>) -> Result<(), Error> {
        self.0.create_and_write(move |sql| tables::save(sql, &memories)).await
    }

    async fn search(
        &self,
        scopes: &[Scope],
        query: &str,
        limit: usize,
    ) -> Result<Vec<Memory>, Error> {
        let (scopes, query) = (scopes.to_vec(), query.to_owned());
        self.0.read(move |sql| search::search(sql, &scopes, &query, limit)).await
    }

    async fn get(&self, ids: &[String]) -> Result<Vec<Memory>, Error> {
        let ids = ids.to_vec();
        self.0.read(move |sql| tables::get(sql, &ids)).await
    }

    async fn list(&self, filter: &Filter) -> Result<Vec<Memory>, Error> {
        let filter = filter.clone();
        self.0.read(move |sql| tables::list(sql, &filter)).await
    }

    async fn delete(&self, ids: &[String]) -> Result<(), Error> {
        let ids = ids.to_vec();
        self.0.write(move |sql| tables::delete(sql, &ids)).await
    }
}
