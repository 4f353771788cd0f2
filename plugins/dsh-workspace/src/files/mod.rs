//! The file tools, and the events by which policies take part in what they do.

pub(crate) mod change;
mod edit;
pub(crate) mod editor;
mod image;
mod nearest;
pub(crate) mod observed;
mod read;
pub(crate) mod rewrite;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dsh_core::{Context, Error, Event, Plugin, mode};
use dsh_tools::code::INVALID_ARGS;
use dsh_tools::{Access, Call, Key, Tools};

use crate::fs::{Expect, Target, Version};
use crate::sandbox::Escalation;
use crate::{Fs, code};

/// The plugin `tool-fs`, which offers `read`, `write` and `edit` over any [`Fs`], and `read_image`
/// while there is an attachment store.
#[derive(Clone, Copy, Debug, Default)]
pub struct FsToolsPlugin;

impl Plugin for FsToolsPlugin {
    const NAME: &'static str = "tool-fs";
    type Config = ();
    type Inject = (Arc<Tools>, Arc<dyn Fs>);

    async fn apply(&self, cx: &Context, (): (), (tools, fs): Self::Inject) -> Result<(), Error> {
        let files = Files(fs);
        tools.register(cx, read::Read(files.clone()))?;
        tools.register(cx, edit::Write(files.clone()))?;
        tools.register(cx, edit::Edit(files))?;
        cx.mount(image::ImageToolPlugin, ()).map(drop)
    }
}

macro_rules! file_events {
    ($($(#[$doc:meta])* $event:ident $name:literal $mode:ty { $($field:tt)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct $event {
            /// The tool's call.
            pub call: Call,
            /// The file's real path.
            pub path: PathBuf,
            $($field)*
        }

        impl Event for $event {
            const NAME: &'static str = $name;
            const SETTLED: bool = true;
            type Mode = $mode;
        }
    )*};
}

file_events! {
    /// Asks what must hold of a file for all of it to be written. The default is nothing.
    WriteIntent "fs/write-intent" mode::Waterfall<Expect> {}

    /// Asks what must hold of a file for a part of it to be changed. The default is nothing.
    EditIntent "fs/edit-intent" mode::Waterfall<Expect> {}

    /// A tool has read or changed a file, or has found it missing.
    FileObserved "fs/observed" mode::Emit {
        /// `None` if it is missing.
        pub version: Option<Version>,
    }

    /// Wraps the storing of a file by a tool. The answer is the new version.
    FileChanging "fs/changing" mode::Waterfall<Version> {
        /// Its text now, or `None` if it is new.
        pub before: Option<Arc<str>>,
        /// The text that it is to have.
        pub after: Arc<str>,
    }
}

/// What the tools share.
#[derive(Clone)]
struct Files(Arc<dyn Fs>);

impl Files {
    async fn target(
        &self,
        path: &str,
        call: &Call,
        escalation: &Escalation,
    ) -> Result<Target, Error> {
        Ok(Target::new(absolute(path, call)?, escalation.confinement(call).await?))
    }

    async fn key(&self, path: &str, call: &Call) -> Result<Key, Error> {
        self.0.resolve(&absolute(path, call)?).await.map(Key::file)
    }

    async fn reads(&self, path: &str, call: &Call) -> Result<Access, Error> {
        Ok(Access::none().read(self.key(path, call).await?))
    }

    /// A call that must be approved waits for all before it, so that its diff is the true one.
    async fn writes(
        &self,
        path: &str,
        call: &Call,
        escalation: &Escalation,
    ) -> Result<Access, Error> {
        match escalation.is_asked() {
            true => Ok(Access::exclusive()),
            false => Ok(Access::none().write(self.key(path, call).await?)),
        }
    }

    /// Tells what a read of `file` has shown.
    async fn observe<T>(
        &self,
        call: &Call,
        file: &Target,
        read: Result<T, Error>,
        version: impl FnOnce(&T) -> &Version,
    ) -> Result<T, Error> {
        let version = match &read {
            Ok(found) => Some(version(found).clone()),
            Err(error) if error.code() == code::FS_NOT_FOUND => None,
            Err(_) => return read,
        };
        let path = self.0.resolve(&file.path).await?;
        call.context().emit(&FileObserved { call: call.clone(), path, version })?;
        read
    }
}

fn absolute(path: &str, call: &Call) -> Result<PathBuf, Error> {
    if path.trim().is_empty() {
        return Err(Error::new(INVALID_ARGS, "the path is empty; name a file"));
    } else if Path::new(path).starts_with("~") {
        return Err(Error::new(INVALID_ARGS, "`~` is not expanded; give the whole path"));
    }
    Ok(call.cwd()?.join(path))
}
