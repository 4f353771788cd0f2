//! The provider of this machine's files. Each operation is at most one hop to a blocking thread.

mod file;
mod lane;
mod locks;
mod walk;

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin};
use tokio_util::sync::CancellationToken;

use self::lane::Lane;
use self::locks::Locks;
use super::{Contents, Entry, Expect, Filter, Fs, Matches, Page, Query, Target, Version, Window};
use super::{errors, page};
use crate::blocking::blocking;
use crate::real_path::{real_path, real_path_at_once};
use crate::sandbox::kernel::writing_only_in;
use crate::sandbox::places::{Places, hidden_from_file_tools, within};

/// The plugin `fs-local`, which provides [`Fs`] on this machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalFsPlugin;

impl Plugin for LocalFsPlugin {
    const NAME: &'static str = "fs-local";
    type Config = ();
    type Inject = ();

    async fn apply(&self, cx: &Context, (): (), (): ()) -> Result<(), Error> {
        cx.provide::<dyn Fs>(Arc::new(LocalFs::default())).map(drop)
    }
}

#[derive(Default)]
struct LocalFs {
    locks: Arc<Locks>,
    reads: Lane,
}

#[async_trait]
impl Fs for LocalFs {
    async fn resolve(&self, path: &Path) -> Result<PathBuf, Error> {
        // Calls are admitted one by one, so a hop here would be paid in series.
        match real_path_at_once(path) {
            Some(real) => Ok(real),
            None => self.look("resolve", &Target::new(path, None), |found, _| Ok(found.real)).await,
        }
    }

    async fn read(&self, file: &Target, window: Window) -> Result<Page, Error> {
        self.look("read", file, move |found, dropped| {
            let (file, metadata) = found.open(&found.real)?;
            page::read(file, (metadata.len(), file::version(&metadata)), window, dropped)
        })
        .await
    }

    async fn load(&self, file: &Target, max_bytes: usize) -> Result<Contents, Error> {
        self.look("open", file, move |found, _| file::load(found.open(&found.real)?, max_bytes))
            .await
    }

    async fn store(&self, file: &Target, bytes: Vec<u8>, expect: Expect) -> Result<Version, Error> {
        self.change("write", file, move |real, dropped| file::store(real, &bytes, &expect, dropped))
            .await
    }

    async fn remove(&self, file: &Target, expect: Expect) -> Result<(), Error> {
        self.change("remove", file, move |real, _| file::remove(real, &expect)).await
    }

    async fn list(&self, folder: &Target, filter: Filter) -> Result<Vec<Entry>, Error> {
        on_path("list", folder, move |found, dropped| walk::list(&found, &filter, dropped)).await
    }

    async fn search(&self, place: &Target, query: Query) -> Result<Matches, Error> {
        on_path("search", place, move |found, dropped| walk::search(&found, &query, dropped)).await
    }
}

impl LocalFs {
    /// [`on_path`] for work that is usually short.
    async fn look<T: Send + 'static>(
        &self,
        verb: &'static str,
        target: &Target,
        work: impl FnOnce(Found, &CancellationToken) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let own = target.clone();
        let done = self.reads.run(move |dropped| work(Found::of(&own)?, dropped)).await;
        done.map_err(|error| target.failed(verb, error))
    }

    async fn change<T: Send + 'static>(
        &self,
        verb: &'static str,
        file: &Target,
        work: impl FnOnce(&Path, &CancellationToken) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (locks, target) = (self.locks.clone(), file.clone());
        on_path(verb, file, move |Found { real, .. }, dropped| {
            if target.names_folder() {
                return Err(errors::folder());
            }
            let _lock = locks.lock(&real);
            let Some(limits) = &target.sandbox else { return work(&real, dropped) };
            let places = Places::of(limits)?;
            if within(&real, &places.unwritable) {
                return Err(errors::denied(limits, "it is protected from tools"));
            } else if !places.may_write(&real) {
                let why = "the mode allows no change there. If the change is needed, call again \
                           with sandbox_permissions and a justification";
                return Err(errors::denied(limits, why));
            }
            writing_only_in(reach(&places, &real), || work(&real, dropped))
        })
        .await
    }
}

/// What the kernel lets a change of `real` touch, should a link appear on its way after our check.
fn reach(places: &Places, real: &Path) -> Vec<PathBuf> {
    let folder = real.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(real);
    // The new file is made beside the old one, so all of such a folder is needed.
    match places.guards_part_of(folder) || !places.may_write(folder) {
        true => vec![folder.into()],
        false => places.writable_around(&places.unwritable),
    }
}

/// A path that its caller may read.
struct Found {
    real: PathBuf,
    /// What the caller may not read, if it is confined.
    hidden: Option<Vec<PathBuf>>,
}

impl Found {
    fn of(target: &Target) -> Result<Self, Error> {
        let real = real_path(&target.path).map_err(errors::io)?;
        let Some(limits) = &target.sandbox else { return Ok(Self { real, hidden: None }) };
        let hidden = hidden_from_file_tools(limits)?;
        if within(&real, &hidden) {
            return Err(errors::denied(limits, "it is hidden from tools"));
        }
        Ok(Self { real, hidden: Some(hidden) })
    }

    /// This file, or one that a walk from here has met.
    fn open(&self, real: &Path) -> Result<(File, Metadata), Error> {
        file::open(real, self.hidden.is_some())
    }
}

async fn on_path<T: Send + 'static>(
    verb: &'static str,
    target: &Target,
    work: impl FnOnce(Found, &CancellationToken) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let own = target.clone();
    let done = blocking(move |dropped| work(Found::of(&own)?, dropped)).await;
    done.map_err(|error| target.failed(verb, error))
}
