//! Which folders a root holds, in the order of listings. Everything here blocks.
//!
//! The folders are the truth. An entry only says where to look, and a project's stamp says whether
//! anyone has changed the project's folder without the index.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::tree::{Key, MAX_VALUE_BYTES, Tree, hash, take_words, to_bytes};
use super::{head, paths};
use crate::header::now;
use crate::{Header, Listing};

pub(super) const FILE: &str = ".index";

/// Up to this many project folders, looking in each is cheap enough to do every time.
const FEW_PROJECTS: usize = 256;

// The first word of a key. In any other row it is a list, followed by a creation time and the last
// two words of an entry's key.
/// When a large root was last checked, and how many projects it had.
const CHECKED: u64 = 1;
/// A project's stamp, by the hash of its name.
const STAMPS: u64 = 2;
/// An entry, by the hash of its session folder's name and its own hash.
const ENTRIES: u64 = 3;
/// The list of all sessions.
const ALL: u64 = 4;
/// The list of folders with no readable header. A log may still be on its way there.
const UNREAD: u64 = 5;

/// A session's folder, and the lists that it is in.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Entry {
    /// `<project>/<id>`.
    pub(super) folder: String,
    pub(super) created_at: u64,
    /// 0 is no list.
    lists: [u64; 6],
}

impl Entry {
    pub(super) fn new(folder: String, header: Option<&Header>) -> Self {
        let project = project_list(hash(folder.split('/').next().unwrap_or_default()));
        let Some(Header { owner, cwd, parent_session, created_at, .. }) = header else {
            return Self { folder, created_at: 0, lists: [project, UNREAD, 0, 0, 0, 0] };
        };
        let (owner, cwd, parent) = (owner.as_deref(), cwd.as_deref(), parent_session.as_deref());
        let lists = [
            project,
            ALL,
            owner.map_or(0, |_| list(owner, None, None)),
            cwd.map_or(0, |_| list(None, cwd, None)),
            owner.and(cwd).map_or(0, |_| list(owner, cwd, None)),
            parent.map_or(0, |_| list(None, None, parent)),
        ];
        Self { folder, created_at: created_at.cast_unsigned(), lists }
    }

    fn read(root: &Path, folder: String) -> Option<Self> {
        let path = Some(root.join(&folder)).filter(|path| path.is_dir())?;
        let log = paths::winning_log(&path).ok().flatten();
        let header = log.and_then(|log| head::read(&log).ok()).map(|(header, _)| header);
        Some(Self::new(folder, header.as_ref()))
    }

    fn decode(mut bytes: &[u8]) -> Option<Self> {
        let [created_at, lists @ ..] = take_words::<7>(&mut bytes)?;
        Some(Self { folder: str::from_utf8(bytes).ok()?.into(), created_at, lists })
    }
}

/// The shortest list that holds all the sessions with these labels.
fn list(owner: Option<&str>, cwd: Option<&Path>, parent: Option<&str>) -> u64 {
    match (owner, cwd, parent) {
        (None, None, None) => ALL,
        (_, _, Some(parent)) => hash(("parent", parent)),
        _ => hash(("labels", owner, cwd)),
    }
}

fn project_list(project: u64) -> u64 {
    hash(("project", project))
}

/// Changes when a folder gains or loses a name. `None` if it is no folder.
fn stamp(folder: &Path) -> Option<u64> {
    let facts = folder.metadata().ok().filter(|facts| facts.is_dir())?;
    // A clock may be coarse, and a copy may put the time of modification back.
    #[cfg(unix)]
    let more = {
        use std::os::unix::fs::MetadataExt;
        (facts.ino(), facts.nlink(), facts.ctime(), facts.ctime_nsec())
    };
    #[cfg(not(unix))]
    let more = ();
    Some(hash((facts.modified().ok(), facts.len(), more)))
}

fn names(folder: &Path) -> io::Result<impl Iterator<Item = String> + use<>> {
    Ok(folder.read_dir()?.flatten().filter_map(|it| it.file_name().into_string().ok()))
}

/// Where a large root's index places a session.
pub(super) struct Known {
    pub(super) folders: BTreeSet<PathBuf>,
    /// Whether the projects were checked so recently that no other folder need be looked in.
    pub(super) is_recent: bool,
}

/// A large root's projects are checked at most once in as many milliseconds as there are projects,
/// which bounds the share of time that it takes.
fn is_due([at, projects]: [u64; 2]) -> bool {
    now().unsigned_abs().abs_diff(at) >= projects
}

pub(super) struct Index<'a> {
    root: &'a Path,
    tree: Tree,
}

impl<'a> Index<'a> {
    /// The folders known under this name, or `None` if each project should be looked in instead.
    pub(super) fn lookup(root: &'a Path, name: &str) -> Option<Known> {
        let mut index = Self { root, tree: Tree::read(&root.join(FILE)) };
        let is_recent = !is_due(index.last_check()?);
        let folders = index.named(name).into_iter().map(|it| root.join(it.folder)).collect();
        (!index.tree.is_damaged()).then_some(Known { folders, is_recent })
    }

    /// Runs `work` under the index's lock, and again on an empty index if it met damage. Also says
    /// whether the index was saved; one that was not is rebuilt or brought up to date later.
    pub(super) fn update<T>(
        root: &'a Path,
        mut work: impl FnMut(&mut Self) -> T,
    ) -> (T, io::Result<()>) {
        let mut index = Self { root, tree: Tree::write(&root.join(FILE)) };
        let mut outcome = work(&mut index);
        if index.tree.is_damaged() {
            index.tree.clear();
            outcome = work(&mut index);
        }
        (outcome, index.tree.save())
    }

    /// Makes a change to a project's folder that the caller enters itself.
    pub(super) fn change<T>(&mut self, project: &str, change: impl FnOnce() -> T) -> T {
        let (path, key) = (self.root.join(project), [STAMPS, 0, hash(project), 0]);
        let was_current = self.words(key) == stamp(&path).map(|stamp| [stamp]);
        let outcome = change();
        match stamp(&path) {
            Some(stamp) => {
                self.tree.set(key, Some(to_bytes(&[if was_current { stamp } else { 0 }])))
            }
            None => self.forget_project(hash(project)),
        }
        outcome
    }

    /// Keeps lookups quick in a root that is too large to look through, even if nobody lists it.
    pub(super) fn check_if_large(&mut self) {
        let root = self.root;
        // One of the names is the index's own.
        let is_large = || names(root).is_ok_and(|mut all| all.nth(FEW_PROJECTS + 1).is_some());
        if self.last_check().map_or_else(is_large, is_due) {
            self.check_projects();
        }
    }

    /// Takes in what others have copied in or deleted.
    pub(super) fn catch_up(&mut self) {
        if self.last_check().is_none_or(is_due) {
            self.check_projects();
        }
        for unread in self.unread() {
            let found = Entry::read(self.root, unread.folder.clone());
            if found.as_ref() != Some(&unread) {
                self.set(&unread, false);
                found.inspect(|found| self.set(found, true));
            }
        }
    }

    /// Newest first, from the time at which the page begins. Some may not match.
    pub(super) fn candidates(&mut self, listing: &Listing) -> impl Iterator<Item = Entry> {
        let Listing { owner, cwd, parent, after, .. } = listing;
        let list = list(owner.as_deref(), cwd.as_deref(), parent.as_deref());
        self.descend(
            list,
            after.as_ref().map_or(u64::MAX, |(at, _)| u64::try_from(*at).unwrap_or(0)),
        )
    }

    /// The entries whose folder had no readable header when it was last looked at.
    pub(super) fn unread(&mut self) -> Vec<Entry> {
        self.entries(UNREAD)
    }

    /// The entries of every session folder with this name.
    pub(super) fn named(&mut self, name: &str) -> Vec<Entry> {
        let rows = self.rows(&[ENTRIES, 0, hash(name)]).into_iter();
        let entries = rows.filter_map(|(_, value)| Entry::decode(&value));
        entries.filter(|entry| entry.folder.rsplit('/').next() == Some(name)).collect()
    }

    /// Adds or removes an entry. Rival creators each have their own, even for one folder.
    pub(super) fn set(&mut self, entry: &Entry, present: bool) {
        let Entry { folder, created_at, lists } = entry;
        let value = [to_bytes(&[*created_at]), to_bytes(lists), folder.clone().into()].concat();
        // No id or working directory escapes to such a name.
        if value.len() > MAX_VALUE_BYTES {
            return;
        }
        let (name, own) = (hash(folder.rsplit('/').next().unwrap_or_default()), hash(entry));
        self.tree.set([ENTRIES, 0, name, own], present.then_some(value));
        for list in lists.iter().filter(|list| **list != 0) {
            self.tree.set([*list, *created_at, name, own], present.then(Vec::new));
        }
    }

    fn last_check(&mut self) -> Option<[u64; 2]> {
        self.words([CHECKED, 0, 0, 0])
    }

    fn check_projects(&mut self) {
        let mut present = HashSet::new();
        for project in names(self.root).into_iter().flatten() {
            // Taken before the folder is read, so that a change meanwhile shows next time.
            let Some(stamp) = stamp(&self.root.join(&project)) else { continue };
            let key = [STAMPS, 0, hash(project.as_str()), 0];
            present.insert(key);
            if self.words(key) != Some([stamp]) && self.read_project(&project).is_ok() {
                self.tree.set(key, Some(to_bytes(&[stamp])));
            }
        }
        for (key @ [.., project, _], _) in self.rows(&[STAMPS]) {
            if !present.contains(&key) {
                self.forget_project(project);
            }
        }
        let check = to_bytes(&[now().unsigned_abs(), present.len() as u64]);
        let check = Some(check).filter(|_| present.len() > FEW_PROJECTS);
        if check.is_some() || self.last_check().is_some() {
            self.tree.set([CHECKED, 0, 0, 0], check);
        }
    }

    fn read_project(&mut self, project: &str) -> io::Result<()> {
        let folders = names(&self.root.join(project))?.map(|name| format!("{project}/{name}"));
        let found: BTreeSet<_> = folders.filter_map(|it| Entry::read(self.root, it)).collect();
        let known = BTreeSet::from_iter(self.entries(project_list(hash(project))));
        for entry in found.symmetric_difference(&known) {
            self.set(entry, found.contains(entry));
        }
        Ok(())
    }

    fn forget_project(&mut self, project: u64) {
        for entry in self.entries(project_list(project)) {
            self.set(&entry, false);
        }
        self.tree.set([STAMPS, 0, project, 0], None);
    }

    fn entries(&mut self, list: u64) -> Vec<Entry> {
        self.descend(list, u64::MAX).collect()
    }

    fn descend(&mut self, list: u64, newest: u64) -> impl Iterator<Item = Entry> {
        let mut key = [list, newest, u64::MAX, u64::MAX];
        std::iter::from_fn(move || {
            (key, _) = self.tree.before(key).filter(|([found, ..], _)| *found == list)?;
            let [.., name, own] = key;
            Entry::decode(&self.value([ENTRIES, 0, name, own])?)
        })
    }

    fn rows(&mut self, prefix: &[u64]) -> Vec<(Key, Vec<u8>)> {
        let mut key = std::array::from_fn(|at| prefix.get(at).copied().unwrap_or(u64::MAX));
        let mut rows = Vec::new();
        while let Some(row) = self.tree.before(key).filter(|(key, _)| key.starts_with(prefix)) {
            key = row.0;
            rows.push(row);
        }
        rows
    }

    fn value(&mut self, key @ [a, b, c, last]: Key) -> Option<Vec<u8>> {
        let (found, value) = self.tree.before([a, b, c, last.saturating_add(1)])?;
        (found == key).then_some(value)
    }

    fn words<const N: usize>(&mut self, key: Key) -> Option<[u64; N]> {
        take_words(&mut self.value(key)?.as_slice())
    }
}
