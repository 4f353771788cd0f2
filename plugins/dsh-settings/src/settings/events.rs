//! Tells listeners which sections have changed.

use std::collections::{BTreeMap, BTreeSet};

use dsh_core::compose::EntryInfo;
use dsh_core::{Event, mode};
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use super::Settings;
use crate::yaml::{Data, Fields};

/// An entry's config in force has changed, by a write or by a reload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SettingsUpdated {
    /// The entry's id.
    pub id: String,
    /// What [`Settings::get`] now gives, or null if the entry has left.
    pub value: Value,
}

/// A section of the settings file has changed, whether or not the config in force has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DocumentUpdated {
    /// The section's id.
    pub id: String,
    /// Its new [revision](crate::Section::revision).
    pub revision: u64,
}

macro_rules! notices {
    ($($event:ty: $name:literal),*) => {$(
        impl Event for $event {
            const NAME: &'static str = $name;
            const SCOPED: bool = false;
            const CONTAINED: bool = true;
            type Mode = mode::Emit;
        }
    )*};
}

notices!(SettingsUpdated: "settings/updated", DocumentUpdated: "settings/document-updated");

/// What listeners know of.
pub(super) struct Announced {
    entries: BTreeMap<String, EntryInfo>,
    sections: Fields,
}

impl Settings {
    /// The first call takes the state that later changes are measured from.
    pub(super) async fn announced(&self) -> &Mutex<Announced> {
        let first = || async {
            let sections = self.stored().await.unwrap_or_default();
            Mutex::new(Announced { entries: self.entries_by_id(), sections })
        };
        self.0.announced.get_or_init(first).await
    }

    /// Call it in turn with the writers, so that a trial which is undone is never told.
    pub(super) async fn announce(&self) {
        let (announced, stored) = (self.announced().await, self.stored().await);
        let (in_file, in_force) = {
            let mut old = announced.lock();
            let in_file =
                stored.map(|new| replace(&mut old.sections, new, Data::eq)).unwrap_or_default();
            let in_file: Vec<_> = (in_file.into_iter())
                .map(|id| DocumentUpdated { revision: self.revision(old.sections.get(&id)), id })
                .collect();
            (in_file, replace(&mut old.entries, self.entries_by_id(), |a, b| self.is_alike(a, b)))
        };
        in_file.iter().for_each(|event| drop(self.0.cx.emit(event)));
        for id in in_force {
            let value = self.get(&id).unwrap_or_default();
            let _contained = self.0.cx.emit(&SettingsUpdated { id, value });
        }
    }

    fn entries_by_id(&self) -> BTreeMap<String, EntryInfo> {
        self.0.loader.entries().into_iter().map(|entry| (entry.id.clone(), entry)).collect()
    }

    /// Stating a default changes nothing. Only that case needs a schema, which is slow to make.
    fn is_alike(&self, old: &EntryInfo, new: &EntryInfo) -> bool {
        let in_force = |entry: &EntryInfo| self.in_force(entry.clone()).0;
        old.plugin == new.plugin && (old.config == new.config || in_force(old) == in_force(new))
    }
}

/// Gives the keys whose values differ.
fn replace<T>(
    old: &mut BTreeMap<String, T>,
    new: BTreeMap<String, T>,
    is_alike: impl Fn(&T, &T) -> bool,
) -> BTreeSet<String> {
    let stays = |key: &String| old.get(key).zip(new.get(key)).is_some_and(|(a, b)| is_alike(a, b));
    let changed = old.keys().chain(new.keys()).filter(|key| !stays(key)).cloned().collect();
    *old = new;
    changed
}
