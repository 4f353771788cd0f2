//! One layer of changes to the entry list.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::entry::{Fields, Item, Mistake, read_items, read_settings};
use super::yaml::Node;
use crate::{config, user_file};

/// Changes to the entry list: YAML in the `cordis.patch.yml` format, calls in code, or both.
///
/// Making a patch cannot fail. Its mistakes are reported, all at once, when it is applied.
#[derive(Clone, Debug)]
pub struct Patch {
    pub(super) label: Arc<str>,
    source: Source,
    pub(super) form: Form,
    /// Where the files that its entries name are; empty for the working directory.
    pub(super) folder: PathBuf,
    /// From the builder methods; they follow the source's.
    edits: Vec<Result<Item, String>>,
    /// Whether an item that finds no target is skipped with a warning.
    pub(super) lenient: bool,
    /// The ids that need not exist.
    pub(super) optional_ids: Vec<String>,
}

#[derive(Clone, Debug)]
enum Source {
    Text(Arc<str>),
    File { path: PathBuf, optional: bool },
}

/// What the YAML holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Form {
    Items,
    Entries,
    Settings,
}

/// What reading a patch's file gave.
pub(super) type Contents = Result<Vec<u8>, String>;

impl Patch {
    /// An empty patch. The label names it in errors and dumps.
    pub fn new(label: &str) -> Self {
        Self::yaml(label, "")
    }

    /// A patch from YAML text.
    pub fn yaml(label: &str, text: impl AsRef<str>) -> Self {
        Self {
            label: label.into(),
            source: Source::Text(text.as_ref().into()),
            form: Form::Items,
            folder: PathBuf::new(),
            edits: vec![],
            lenient: false,
            optional_ids: vec![],
        }
    }

    /// A patch from a file of at most 1 MiB, read again at each reload.
    pub fn file(path: impl AsRef<Path>) -> Self {
        Self::from_path(path.as_ref(), false)
    }

    /// Like [`file`](Self::file), but a missing file changes nothing.
    pub fn optional_file(path: impl AsRef<Path>) -> Self {
        Self::from_path(path.as_ref(), true)
    }

    /// The user's settings: a mapping from entries' ids to config, which is merged key by key into
    /// what earlier layers gave them. A missing file changes nothing, and a section that finds no
    /// entry is only a warning.
    pub fn settings_file(path: impl AsRef<Path>) -> Self {
        Self { form: Form::Settings, lenient: true, ..Self::optional_file(path) }
    }

    /// A patch from a YAML list of entries, as an `insert` takes them. An item without a `name`
    /// changes an earlier entry, as in any patch.
    pub fn entries(label: &str, text: &str) -> Self {
        Self { form: Form::Entries, ..Self::yaml(label, text) }
    }

    /// Where the files that its entries name are. The default is the patch file's folder, or else
    /// the working directory.
    #[must_use]
    pub fn in_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// Appends an entry that mounts the catalogue's plugin `name`.
    #[must_use]
    pub fn insert(mut self, id: &str, name: &str, config: impl Serialize) -> Self {
        let entry = configured(id, &config).map(|item| Item { name: Some(name.into()), ..item });
        self.edits.push(entry.map(|entry| Item { insert: Some(vec![entry]), ..Item::default() }));
        self
    }

    /// Replaces an entry's whole config.
    #[must_use]
    pub fn configure(mut self, id: &str, config: impl Serialize) -> Self {
        self.edits.push(configured(id, &config));
        self
    }

    /// Stops an entry, or a group with all its descendants.
    #[must_use]
    pub fn disable(self, id: &str) -> Self {
        self.set_disabled(id, true)
    }

    /// Like [`disable`](Self::disable), but does nothing if no earlier layer has the entry. It is
    /// for a bundle that works with or without another.
    #[must_use]
    pub fn disable_if_present(mut self, id: &str) -> Self {
        self.optional_ids.push(id.into());
        self.disable(id)
    }

    /// Undoes an earlier layer's [`disable`](Self::disable).
    #[must_use]
    pub fn enable(self, id: &str) -> Self {
        self.set_disabled(id, false)
    }

    fn set_disabled(mut self, id: &str, disabled: bool) -> Self {
        let disabled = Some(serde_json::Value::from(disabled).into());
        let fields = Fields { disabled, ..Fields::default() };
        self.edits.push(Ok(Item { id: Some(id.into()), fields, ..Item::default() }));
        self
    }

    fn from_path(path: &Path, optional: bool) -> Self {
        let source = Source::File { path: path.into(), optional };
        Self { source, ..Self::new(&path.to_string_lossy()) }
            .in_folder(path.parent().unwrap_or(path))
    }

    pub(super) fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::File { path, .. } => Some(path),
            Source::Text(_) => None,
        }
    }

    /// Blocks if the patch is a file. A relative path starts at `cwd`.
    pub(super) fn read(&self, cwd: &Path) -> Contents {
        let (path, optional) = match &self.source {
            Source::Text(text) => return Ok(text.as_bytes().to_vec()),
            Source::File { path, optional } => (cwd.join(path), *optional),
        };
        match user_file::read(&path) {
            Err(error) if optional && error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            read => read.map_err(|error| format!("cannot be read: {error}")),
        }
    }

    pub(super) fn items(&self, contents: &Contents, mistakes: &mut Vec<Mistake>) -> Vec<Item> {
        let parse = |bytes: &[u8]| match bytes {
            [] => Ok(Node::default()),
            bytes => Node::parse(bytes),
        };
        let mut items = match contents.as_deref().map_err(String::clone).and_then(parse) {
            Ok(node) => match self.form {
                Form::Items => read_items(&node, mistakes),
                Form::Entries => read_items(&node, mistakes).into_iter().map(inserted).collect(),
                Form::Settings => read_settings(&node, mistakes),
            },
            Err(problem) => {
                mistakes.push((0, problem));
                Vec::new()
            }
        };
        for edit in self.edits.iter().cloned() {
            match edit {
                Ok(item) => items.push(item),
                Err(problem) => mistakes.push((0, problem)),
            }
        }
        items
    }
}

fn inserted(item: Item) -> Item {
    match item.name.is_some() || item.group {
        true => Item { line: item.line, insert: Some(vec![item]), ..Item::default() },
        false => item,
    }
}

fn configured(id: &str, config: &impl Serialize) -> Result<Item, String> {
    let config = config::to_json(config).map_err(|error| format!("config of `{id}`: {error}"))?;
    let fields = Fields { config: Some(config.into()), ..Fields::default() };
    Ok(Item { id: Some(id.into()), fields, ..Item::default() })
}
