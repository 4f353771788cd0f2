//! The folders that the user works in, as a file.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use dsh_core::{Context, Environment, Error, blocking, user_file};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::hash::short_hash;
use crate::http::{invalid, not_found};

const MAX_WORKSPACES: usize = 200;
const MAX_NAME_BYTES: usize = 200;

pub(crate) struct Workspaces {
    environment: Environment,
    /// A harness may have no home, and then has no workspaces.
    file: Result<PathBuf, Error>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Folder {
    pub(crate) name: String,
    /// Absolute and without links.
    pub(crate) path: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    workspaces: Vec<Folder>,
}

impl Folder {
    pub(crate) fn id(&self) -> String {
        short_hash(self.path.as_os_str().as_encoded_bytes())
    }
}

impl Workspaces {
    pub(crate) fn new(cx: &Context, file: Option<PathBuf>) -> Result<Self, Error> {
        let environment = cx.environment().clone();
        let file = match file {
            Some(file) => environment.cwd().map(|cwd| environment.anchor(&cwd, &file)),
            None => environment.home().map(|home| home.join("workspaces.json")),
        };
        file.iter().try_for_each(|file| cx.guard_path(file).map(drop))?;
        Ok(Self { environment, file })
    }

    pub(crate) async fn list(&self) -> Result<Vec<Folder>, Error> {
        let Ok(file) = self.file.clone() else { return Ok(Vec::new()) };
        blocking(move || Ok(read(&file)?.workspaces)).await
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Folder, Error> {
        let found = self.list().await?.into_iter().find(|folder| folder.id() == id);
        found.ok_or_else(|| not_found("workspace"))
    }

    /// The real path of a folder that the user named.
    pub(crate) async fn resolve(&self, typed: &Path) -> Result<PathBuf, Error> {
        let path = self.environment.anchor(Path::new(""), typed);
        let refusal = invalid(format!("`{:.300}` is not a folder", path.display().to_string()));
        if !path.is_absolute() {
            return Err(invalid("give a folder's whole path, or one that begins with `~`"));
        }
        let is_usable = |real: &PathBuf| real.is_dir() && real.to_str().is_some();
        blocking(move || path.canonicalize().ok().filter(is_usable).ok_or(refusal)).await
    }

    pub(crate) async fn add(&self, typed: &Path, name: Option<String>) -> Result<Folder, Error> {
        let (name, path) = (name.map(checked).transpose()?, self.resolve(typed).await?);
        self.edit(move |folders| {
            let known = folders.extract_if(.., |folder| folder.path == path).next();
            if folders.len() >= MAX_WORKSPACES {
                return Err(invalid(format!("there can be {MAX_WORKSPACES} workspaces")));
            }
            let usual = || path.file_name().unwrap_or(path.as_os_str()).display().to_string();
            let name = name.or(known.map(|folder| folder.name)).unwrap_or_else(usual);
            let added = Folder { name, path };
            folders.insert(0, added.clone());
            Ok(added)
        })
        .await
    }

    pub(crate) async fn rename(&self, id: String, name: String) -> Result<Folder, Error> {
        self.edit(move |folders| {
            let found = folders.iter_mut().find(|folder| folder.id() == id);
            let folder = found.ok_or_else(|| not_found("workspace"))?;
            folder.name = checked(name)?;
            Ok(folder.clone())
        })
        .await
    }

    pub(crate) async fn remove(&self, id: String) -> Result<Folder, Error> {
        self.edit(move |folders| {
            let removed = folders.extract_if(.., |folder| folder.id() == id).next();
            removed.ok_or_else(|| not_found("workspace"))
        })
        .await
    }

    /// Under a lock, since several servers may share a home.
    async fn edit(
        &self,
        change: impl FnOnce(&mut Vec<Folder>) -> Result<Folder, Error> + Send + 'static,
    ) -> Result<Folder, Error> {
        let file = self.file.clone()?;
        blocking(move || {
            let home = file.parent().unwrap_or(&file);
            fs::create_dir_all(home)?;
            let lock = File::create(file.with_added_extension("lock"))?;
            lock.lock()?;
            let mut stored = read(&file)?;
            let changed = change(&mut stored.workspaces)?;
            let mut draft = NamedTempFile::new_in(home)?;
            draft.write_all(&serde_json::to_vec_pretty(&stored)?)?;
            draft.as_file().sync_all()?;
            draft.persist(&file).map_err(Error::other)?;
            Ok(changed)
        })
        .await
    }
}

fn read(file: &Path) -> Result<Stored, Error> {
    let stored = match user_file::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Stored::default()),
        read => read.map_err(Error::from).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
    };
    stored.map_err(|error| error.context(format_args!("cannot read {}", file.display())))
}

fn checked(name: String) -> Result<String, Error> {
    let name = name.trim();
    match (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control) {
        true => Ok(name.into()),
        false => Err(invalid(format!("a name is one line of 1 to {MAX_NAME_BYTES} bytes"))),
    }
}
