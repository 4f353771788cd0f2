//! The entries that the layers add up to.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Patch;
use super::entry::short_name;
use super::entry::{Fields, GROUP, Item, Mistake, read_items, suggest};
use super::patch::Form;

/// How deep groups may nest.
const MAX_GROUP_DEPTH: usize = 8;

/// Each suggestion compares every id, so a file full of wrong ones gets only this many.
const MAX_SUGGESTIONS: usize = 20;

pub(super) struct Entry {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) fields: Fields,
    /// The ids in a group, or `None` for a plugin.
    pub(super) children: Option<Vec<String>>,
    /// The layer that added it, then those that changed it.
    pub(super) layers: Vec<Arc<str>>,
    /// Where it was last added or changed.
    pub(super) place: String,
    /// The folder of the patch file that added it.
    pub(super) folder: PathBuf,
    /// How many groups it is in.
    depth: usize,
}

#[derive(Default)]
pub(super) struct Tree {
    entries: HashMap<String, Entry>,
    top: Vec<String>,
    /// How many ids have been made up for each plugin name.
    generated: HashMap<String, usize>,
    unknown_ids: usize,
    pub(super) warnings: Vec<String>,
}

pub(super) fn place(patch: &Patch, line: u64) -> String {
    match line {
        0 => patch.label.to_string(),
        line => format!("{}:{line}", patch.label),
    }
}

impl Tree {
    /// The entries of a group, or of the top level.
    pub(super) fn children<'a>(&'a self, of: Option<&'a Entry>) -> impl Iterator<Item = &'a Entry> {
        let ids = of.map_or(Some(&self.top), |group| group.children.as_ref());
        ids.into_iter().flatten().filter_map(|id| self.entries.get(id))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub(super) fn apply(&mut self, patch: &Patch, mut item: Item, mistakes: &mut Vec<Mistake>) {
        let (line, inserted) = (item.line, item.insert.take());
        if let Err(problem) = self.check_target(patch.form, &item, inserted.is_some()) {
            if item.id.as_ref().is_some_and(|id| patch.optional_ids.contains(id)) {
                return;
            }
            if patch.lenient {
                self.warnings.push(format!("{}: skipped: {problem}", place(patch, line)));
            } else {
                mistakes.push((line, problem));
            }
            return;
        }
        if let Some(entry) = item.id.as_ref().and_then(|id| self.entries.get_mut(id)) {
            if entry.layers.last() != Some(&patch.label) {
                entry.layers.push(patch.label.clone());
            }
            entry.place = place(patch, line);
            let id = entry.id.clone();
            self.set_fields(patch, &id, item.fields, mistakes);
        }
        for entry in inserted.into_iter().flatten() {
            self.insert(patch, item.id.as_deref(), entry, mistakes);
        }
    }

    fn check_target(&mut self, form: Form, item: &Item, inserts: bool) -> Result<(), String> {
        let Some(id) = &item.id else {
            let Fields { config, disabled, inject, isolate, intercept } = &item.fields;
            let states_more = item.name.is_some()
                || config.is_some()
                || disabled.is_some()
                || inject.is_some()
                || isolate.is_some()
                || intercept.is_some();
            return match inserts && !states_more {
                true => Ok(()),
                false => {
                    Err("needs the `id` of the entry to change; new ones go under `insert`".into())
                }
            };
        };
        match self.entries.get(id) {
            None if self.unknown_ids >= MAX_SUGGESTIONS => {
                Err(format!("no entry has the id `{id}`"))
            }
            None => {
                self.unknown_ids += 1;
                let mut known: Vec<_> = self.entries.keys().map(String::as_str).collect();
                known.sort_unstable();
                let hint = suggest(id, known);
                let hint = hint.as_deref().unwrap_or(match form {
                    Form::Items => {
                        "; new entries go under `insert`, and a patch sees only the layers before it"
                    }
                    Form::Entries => "; a new entry needs the `name` of its plugin",
                    Form::Settings => "",
                });
                Err(format!("no entry has the id `{id}`{hint}"))
            }
            Some(entry) if inserts && entry.children.is_none() => {
                Err(format!("cannot insert into `{id}`, which is not a group"))
            }
            Some(Entry { name: actual, .. }) => match &item.name {
                Some(name) if short_name(name) != short_name(actual) => Err(format!(
                    "`{id}` is a `{actual}`, not a `{name}`; \
                     to swap plugins, disable it and insert another entry"
                )),
                _ => Ok(()),
            },
        }
    }

    fn insert(
        &mut self,
        patch: &Patch,
        into: Option<&str>,
        item: Item,
        mistakes: &mut Vec<Mistake>,
    ) {
        let name = item.name.or_else(|| item.group.then(|| GROUP.into()));
        let Some(name) = name.filter(|_| item.insert.is_none()) else {
            let problem = "a new entry needs the `name` of its plugin, and takes no `insert`";
            return mistakes.push((item.line, problem.into()));
        };
        if item.group && name != GROUP {
            return mistakes.push((item.line, format!("a group's `name` must be `{GROUP}`")));
        }
        let depth =
            into.and_then(|group| self.entries.get(group)).map_or(0, |group| group.depth + 1);
        if name == GROUP && depth >= MAX_GROUP_DEPTH {
            return mistakes
                .push((item.line, format!("groups nest more than {MAX_GROUP_DEPTH} deep")));
        }
        let id = item.id.unwrap_or_else(|| self.generate_id(short_name(&name)));
        if let Some(first) = self.entries.get(&id) {
            let problem = format!("the id `{id}` is already taken ({})", first.place);
            return mistakes.push((item.line, problem));
        }
        let group = into.and_then(|group| self.entries.get_mut(group)?.children.as_mut());
        group.unwrap_or(&mut self.top).push(id.clone());
        let entry = Entry {
            id: id.clone(),
            children: (name == GROUP).then(Vec::new),
            name,
            fields: Fields::default(),
            layers: vec![patch.label.clone()],
            place: place(patch, item.line),
            folder: patch.folder.clone(),
            depth,
        };
        self.entries.insert(id.clone(), entry);
        self.set_fields(patch, &id, item.fields, mistakes);
    }

    /// A group's `config` is its children, so stating it replaces them.
    fn set_fields(
        &mut self,
        patch: &Patch,
        id: &str,
        mut new: Fields,
        mistakes: &mut Vec<Mistake>,
    ) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        if patch.form == Form::Settings {
            let Some(config) = new.config else { return };
            return match entry.children {
                Some(_) => {
                    mistakes.push((config.line, format!("the group `{id}` has no settings")))
                }
                None => entry.fields.config.get_or_insert_default().merge(config),
            };
        }
        let children = new.config.take_if(|_| entry.children.is_some());
        entry.fields.replace_with(new);
        let Some(children) = children else { return };
        let mut leaving = entry.children.replace(Vec::new()).unwrap_or_default();
        while let Some(old) = leaving.pop() {
            leaving
                .extend(self.entries.remove(&old).and_then(|old| old.children).unwrap_or_default());
        }
        for child in read_items(&children, mistakes) {
            self.insert(patch, Some(id), child, mistakes);
        }
    }

    /// The same from one reload to the next, so that an unchanged entry keeps running.
    fn generate_id(&mut self, name: &str) -> String {
        let count = self.generated.entry(name.into()).or_default();
        loop {
            *count += 1;
            let id = format!("{name}#{count}");
            if !self.entries.contains_key(&id) {
                return id;
            }
        }
    }
}
