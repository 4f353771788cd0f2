//! One hook, as its file and its plugin describe it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::condition::Condition;
use crate::dialect::{Dialect, Point};
use crate::matcher::Matcher;

pub(crate) struct Hook {
    pub(crate) source: Arc<Source>,
    pub(crate) point: Point,
    /// Its place among the file's hooks for this point, from 1.
    pub(crate) number: usize,
    pub(crate) matcher: Matcher,
    pub(crate) condition: Option<Condition>,
    pub(crate) command: String,
    /// If there are any, `command` is a program's name and no shell text.
    pub(crate) args: Option<Vec<String>>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) in_background: bool,
    pub(crate) failure_blocks: bool,
}

/// By its place, since a command may hold a secret.
impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} hook {} of {}", self.point, self.number, self.source.path.display())
    }
}

/// A file of hooks.
pub(crate) struct Source {
    pub(crate) dialect: Dialect,
    pub(crate) path: PathBuf,
    pub(crate) plugin_root: Option<PathBuf>,
    pub(crate) project_dir: Option<PathBuf>,
    pub(crate) model: Option<String>,
}

impl Source {
    pub(crate) fn new(dialect: Dialect, path: PathBuf) -> Self {
        Self { dialect, path, plugin_root: None, project_dir: None, model: None }
    }
}
