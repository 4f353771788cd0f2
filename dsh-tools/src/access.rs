//! What a call reads and writes.

use std::path::{Component, Path};

/// What a call touches, which decides what it may overlap with.
///
/// Two calls conflict if one writes a key that is, holds or lies within a key of the other. If
/// declarations are truthful, a batch gives the same results as its calls run one at a time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Access {
    /// `None` is exclusive. Each key comes with whether it is written.
    keys: Option<Vec<(Key, bool)>>,
}

impl Access {
    /// May touch anything, so it runs alone. This is the default.
    pub fn exclusive() -> Self {
        Self { keys: None }
    }

    /// Touches nothing that another call does.
    pub fn none() -> Self {
        Self { keys: Some(Vec::new()) }
    }

    /// Also reads this key.
    pub fn read(self, key: impl Into<Key>) -> Self {
        self.and(Self { keys: Some(vec![(key.into(), false)]) })
    }

    /// Also writes this key.
    pub fn write(self, key: impl Into<Key>) -> Self {
        self.and(Self { keys: Some(vec![(key.into(), true)]) })
    }

    /// Also touches all that `other` does.
    pub fn and(self, other: Self) -> Self {
        let both = self.keys.zip(other.keys).map(|(mut keys, more)| {
            keys.extend(more);
            keys
        });
        Self { keys: both }
    }

    /// Whether it runs alone.
    pub(crate) fn is_exclusive(&self) -> bool {
        self.keys.is_none()
    }

    pub(crate) fn keys(&self) -> &[(Key, bool)] {
        self.keys.as_deref().unwrap_or_default()
    }
}

impl Default for Access {
    fn default() -> Self {
        Self::exclusive()
    }
}

/// The name of something that calls share. Keys nest like paths: `orders` holds `orders/7`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key(String);

impl Key {
    /// A file or folder. Give its real path, so that two routes to one file are one key.
    pub fn file(path: impl AsRef<Path>) -> Self {
        let names = path.as_ref().components().filter(|part| *part != Component::RootDir);
        Self(
            names.fold("file:".into(), |key, name| key + "/" + &name.as_os_str().to_string_lossy()),
        )
    }

    pub(crate) fn segments(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').filter(|segment| !segment.is_empty())
    }
}

impl From<String> for Key {
    fn from(key: String) -> Self {
        Self(key)
    }
}

impl From<&str> for Key {
    fn from(key: &str) -> Self {
        Self(key.into())
    }
}
