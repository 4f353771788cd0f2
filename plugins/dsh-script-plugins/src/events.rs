//! What the host is told of scripts.

use std::path::PathBuf;

use dsh_core::{Context, Error, Event, mode};

/// A new version of a script file took the place of the old one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScriptReloaded {
    /// The entry's id.
    pub id: String,
    /// The file.
    pub file: PathBuf,
}

impl Event for ScriptReloaded {
    const NAME: &'static str = "script-plugin/reloaded";
    const SCOPED: bool = false;
    const CONTAINED: bool = true;
    type Mode = mode::Emit;
}

/// An edit was refused, so that the old version runs on; or an agent's plugin was not restored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScriptFailed {
    /// The id of the entry, or of the agent's plugin.
    pub id: String,
    /// The file, unless an agent mounted it.
    pub file: Option<PathBuf>,
    /// The line as written, from 1, if the problem has one.
    pub line: Option<usize>,
    /// The problem. Its message begins with the file and the line.
    pub error: Error,
}

impl Event for ScriptFailed {
    const NAME: &'static str = "script-plugin/failed";
    const SCOPED: bool = false;
    const CONTAINED: bool = true;
    type Mode = mode::Emit;
}

impl ScriptFailed {
    pub(crate) fn report(self, cx: &Context) -> Error {
        tracing::warn!(plugin = self.id, error = %self.error, "a script plugin was not loaded");
        let _contained = cx.emit(&self);
        self.error
    }
}
