//! The stack of layers, and the catalogue that comes with it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::entry::short_name;
use super::patch::{Contents, Form};
use super::plan::Plan;
use super::tree::Tree;
use super::{Bundle, Dump, Patch, dump, schema};
use crate::plugin::AnyPlugin;
use crate::{Environment, Error, code};

/// Layers that, applied in order to an empty list, give the entries to mount.
#[derive(Clone, Default)]
pub struct Composition {
    pub(super) catalogue: BTreeMap<String, AnyPlugin>,
    patches: Vec<Arc<Patch>>,
}

impl Composition {
    /// No layers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a [`Bundle`] or a [`Patch`] on top.
    #[must_use]
    pub fn layer(mut self, layer: impl Into<Bundle>) -> Self {
        let Bundle { plugins, patches, .. } = layer.into();
        let named = |plugin: AnyPlugin| (short_name(plugin.label()).to_owned(), plugin);
        self.catalogue.extend(plugins.into_iter().map(named));
        self.patches.extend(patches.into_iter().map(Arc::new));
        self
    }

    /// The same plugins with no entries, to compose another tree from.
    #[must_use]
    pub fn catalogue(&self) -> Self {
        Self { catalogue: self.catalogue.clone(), patches: Vec::new() }
    }

    /// Fails as [`Loader::start`](super::Loader::start) would for a wrong patch, an unknown plugin
    /// or invalid config. It starts nothing.
    pub async fn check(&self, environment: &Environment) -> Result<(), Error> {
        self.plan(&self.read(environment).await?, environment).verdict()
    }

    /// The topmost [settings file](Patch::settings_file), as it was named.
    pub fn settings_file(&self) -> Option<&Path> {
        self.patches.get(self.settings_layer()?)?.path()
    }

    pub(super) fn settings_layer(&self) -> Option<usize> {
        self.patches.iter().rposition(|patch| patch.form == Form::Settings)
    }

    /// The composed entries as a patch that loads, with comments that name the layers. It starts
    /// nothing and evaluates no expression, so it shows no variable's value.
    pub async fn dump(&self, environment: &Environment) -> Result<Dump, Error> {
        let (tree, mistakes) = self.compose(&self.read(environment).await?);
        if !mistakes.is_empty() {
            return Err(Error::list(code::INVALID_PATCH, "the patches have mistakes", &mistakes));
        }
        dump::dump(tree)
    }

    /// A JSON Schema for a patch file on top of these layers, with each plugin's config.
    pub async fn schema(&self, environment: &Environment) -> Result<serde_json::Value, Error> {
        let (tree, _) = self.compose(&self.read(environment).await?);
        Ok(schema::patch_schema(&self.catalogue, &tree))
    }

    /// The patch files, in order.
    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        self.patches.iter().filter_map(|patch| patch.path())
    }

    /// The contents of each patch, in order.
    pub(super) async fn read(&self, environment: &Environment) -> Result<Vec<Contents>, Error> {
        let (patches, cwd) = (self.patches.clone(), environment.cwd().unwrap_or_default());
        let read = move || patches.iter().map(|patch| patch.read(&cwd)).collect();
        if self.files().next().is_some() {
            tokio::task::spawn_blocking(read).await.map_err(Error::other)
        } else {
            Ok(read())
        }
    }

    pub(super) fn plan(&self, contents: &[Contents], environment: &Environment) -> Plan {
        let (tree, problems) = self.compose(contents);
        Plan::new(&self.catalogue, tree, problems, environment)
    }

    /// Applies every layer. What is wrong is left out and listed.
    pub(super) fn compose(&self, contents: &[Contents]) -> (Tree, Vec<String>) {
        let (mut tree, mut all) = (Tree::default(), Vec::new());
        for (patch, contents) in self.patches.iter().zip(contents) {
            let mut mistakes = Vec::new();
            for item in patch.items(contents, &mut mistakes) {
                tree.apply(patch, item, &mut mistakes);
            }
            mistakes.sort_by_key(|(line, _)| *line);
            all.extend(
                mistakes.into_iter().map(|(line, problem)| {
                    format!("{}: {problem}", super::tree::place(patch, line))
                }),
            );
        }
        (tree, all)
    }
}

impl fmt::Debug for Composition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Composition")
            .field("catalogue", &self.catalogue.keys())
            .finish_non_exhaustive()
    }
}
