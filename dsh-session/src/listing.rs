//! Choosing a page of sessions.

use std::cmp::Ordering;
use std::path::PathBuf;

use crate::Header;

/// Which sessions to list, newest first. All that is set must match.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Listing {
    /// Only this owner's.
    pub owner: Option<String>,
    /// Only those with this working directory.
    pub cwd: Option<PathBuf>,
    /// Only those forked or delegated from this session.
    pub parent: Option<String>,
    /// Only those that follow the one with this creation time and id.
    pub after: Option<(i64, String)>,
    /// The most to give.
    pub limit: usize,
}

impl Listing {
    /// The largest page.
    pub const MAX_LIMIT: usize = 1000;

    /// The newest 20 of all.
    pub fn new() -> Self {
        Self { owner: None, cwd: None, parent: None, after: None, limit: 20 }
    }

    /// Only this owner's.
    pub fn owner(self, owner: impl Into<String>) -> Self {
        Self { owner: Some(owner.into()), ..self }
    }

    /// Only those with this working directory.
    pub fn cwd(self, cwd: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(cwd.into()), ..self }
    }

    /// Only the children of this session.
    pub fn parent(self, id: impl Into<String>) -> Self {
        Self { parent: Some(id.into()), ..self }
    }

    /// The page that follows the one which ended with this session.
    pub fn after(self, last: &Header) -> Self {
        Self { after: Some((last.created_at, last.id.clone())), ..self }
    }

    /// The size of a page: 20 by default, and up to [`MAX_LIMIT`](Self::MAX_LIMIT).
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// For stores: whether a session passes every filter.
    pub fn matches(&self, header: &Header) -> bool {
        fn passes<T: PartialEq>(wanted: &Option<T>, found: &Option<T>) -> bool {
            wanted.is_none() || wanted == found
        }
        passes(&self.owner, &header.owner)
            && passes(&self.cwd, &header.cwd)
            && passes(&self.parent, &header.parent_session)
            && self
                .after
                .as_ref()
                .is_none_or(|(at, id)| (header.created_at, &header.id) < (*at, id))
    }

    /// For stores: by creation time and then by the bytes of the id, both descending.
    pub fn order(a: &Header, b: &Header) -> Ordering {
        (b.created_at, &b.id).cmp(&(a.created_at, &a.id))
    }
}

impl Default for Listing {
    fn default() -> Self {
        Self::new()
    }
}

/// A session, as a listing gives it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Summary {
    /// What was fixed at its creation.
    pub header: Header,
    /// About when it was last stored, in Unix milliseconds.
    pub updated_at: i64,
    /// Changes whenever more of it is stored, and means nothing else. 0 if nothing is.
    pub revision: u64,
    /// Whether it is live in this harness.
    pub live: bool,
}

impl Summary {
    /// For stores: a stored session.
    pub fn new(header: Header, updated_at: i64, revision: u64) -> Self {
        Self { header, updated_at, revision, live: false }
    }
}
