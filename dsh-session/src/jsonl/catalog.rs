//! The sessions of a root: finding, adding, listing and erasing them. Everything here blocks.

use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use dsh_core::Error;

use super::index::{self, Entry, Index};
use super::{failed, head, paths};
use crate::{Header, Listing, Summary, code};

/// The one log with this id.
pub(super) fn find(root: &Path, id: &str) -> Result<Option<PathBuf>, Error> {
    let mut found = logs(root, id, None)?;
    if found.len() > 1 {
        let message = format!("the session `{id}` is in two folders of {}", root.display());
        return Err(Error::new(code::SESSION_CORRUPT, message));
    }
    Ok(found.pop())
}

/// How many logs have this header's id.
pub(super) fn count(root: &Path, header: &Header) -> Result<usize, Error> {
    Ok(logs(root, &header.id, Some(root.join(paths::folder(header))))?.len())
}

/// Looks in every project, unless a large root's index can answer.
fn logs(root: &Path, id: &str, likely: Option<PathBuf>) -> Result<Vec<PathBuf>, Error> {
    let log = |folder: &PathBuf| paths::winning_log(folder).transpose();
    if let Some(mut known) = Index::lookup(root, &paths::session_folder(id)?) {
        known.folders.extend(likely);
        let found: Vec<_> = known.folders.iter().filter_map(log).collect::<Result<_, _>>()?;
        if known.is_recent || !found.is_empty() {
            return Ok(found);
        }
    }
    paths::possible_folders(root, id)?.iter().filter_map(log).collect()
}

/// Makes a new session's folder. It is entered before its log exists, so no crash can hide the log.
pub(super) fn add(root: &Path, header: &Header) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(root)?;
    let entry = Entry::new(paths::folder(header), Some(header));
    let (made, _the_index_is_disposable) = Index::update(root, |index| {
        index.check_if_large();
        let project = paths::project_folder(header.cwd.as_deref());
        index.change(&project, || builder.create(root.join(&entry.folder)))?;
        index.set(&entry, true);
        Ok(())
    });
    made
}

pub(super) fn list(root: &Path, listing: &Listing) -> Vec<Summary> {
    let (mut page, _the_root_may_be_read_only) = Index::update(root, |index| {
        index.catch_up();
        let (page, outdated) = read_page(root, index, listing);
        for (old, new) in &outdated {
            index.set(old, false);
            index.set(new, true);
        }
        if outdated.is_empty() { page } else { read_page(root, index, listing).0 }
    });
    page.sort_by(|a, b| Listing::order(&a.header, &b.header));
    page.truncate(listing.limit);
    page
}

pub(super) fn unreadable(root: &Path, cwd: Option<&Path>) -> Vec<(PathBuf, Error)> {
    let (entries, _the_root_may_be_read_only) = Index::update(root, |index| {
        index.catch_up();
        index.unread()
    });
    let within = cwd.map_or_else(|| root.into(), |_| root.join(paths::project_folder(cwd)));
    let folders = entries.iter().map(|entry| root.join(&entry.folder));
    let logs = folders.filter_map(|folder| paths::winning_log(&folder).ok()?);
    logs.filter(|log| log.starts_with(&within))
        .filter_map(|log| head::read(&log).err().map(|error| (log, error)))
        .filter(|(_, error)| error.code() != code::SESSION_NOT_FOUND)
        .collect()
}

/// The page with all that tie with its last, and the entries that their headers contradict.
fn read_page(
    root: &Path,
    index: &mut Index<'_>,
    listing: &Listing,
) -> (Vec<Summary>, Vec<(Entry, Entry)>) {
    let (mut page, mut outdated) = (Vec::<Summary>::new(), Vec::new());
    for entry in index.candidates(listing) {
        let is_tie = page
            .last()
            .is_some_and(|last| last.header.created_at.cast_unsigned() == entry.created_at);
        if page.len() >= listing.limit && !is_tie {
            break;
        }
        let summary = summary(&root.join(&entry.folder));
        let actual = Entry::new(entry.folder.clone(), summary.as_ref().map(|it| &it.header));
        if actual != entry {
            outdated.push((entry, actual));
        } else {
            page.extend(summary.filter(|summary| listing.matches(&summary.header)));
        }
    }
    (page, outdated)
}

/// `None` if the folder has no log with a readable header.
fn summary(folder: &Path) -> Option<Summary> {
    let path = paths::winning_log(folder).ok()??;
    let (header, facts) = (head::read(&path).ok()?.0, path.metadata().ok()?);
    let updated = facts.modified().ok()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    // The length alone can repeat, when a batch takes the place of a torn tail.
    let revision = (updated.as_nanos() as u64).wrapping_add(facts.len());
    Some(Summary::new(header, updated.as_millis() as i64, revision))
}

/// Also removes a folder without a log, where a crash may have left the draft of one.
pub(super) fn erase(root: &Path, id: &str) -> Result<(), Error> {
    let (name, mut folders) = (paths::session_folder(id)?, paths::possible_folders(root, id)?);
    folders.retain(|folder| folder.is_dir());
    let (erased, saved) = Index::update(root, |index| {
        let entries = index.named(&name);
        // A folder may have been made since the look above.
        for folder in folders.iter().cloned().chain(entries.iter().map(|it| root.join(&it.folder)))
        {
            let project = folder.parent().and_then(Path::file_name).unwrap_or_default();
            index.change(&project.to_string_lossy(), || remove(&folder))?;
        }
        entries.iter().for_each(|entry| index.set(entry, false));
        Ok::<_, Error>(())
    });
    let file = root.join(index::FILE);
    if saved.is_err() && file.is_file() {
        std::fs::remove_file(&file).map_err(failed(&file))?;
    }
    erased
}

fn remove(folder: &Path) -> Result<(), Error> {
    if folder.is_dir() {
        let _held = hold_files(folder)?;
        std::fs::remove_dir_all(folder).map_err(failed(folder))?;
    }
    // Its name tells the working directory.
    let _stays_unless_empty = folder.parent().map(std::fs::remove_dir);
    Ok(())
}

/// A writer locks the log, its draft or `session.lock`, depending on the format.
fn hold_files(folder: &Path) -> Result<Vec<File>, Error> {
    let mut held = Vec::new();
    for entry in std::fs::read_dir(folder).map_err(failed(folder))? {
        let path = entry.map_err(failed(folder))?.path();
        let Some(Ok(file)) = path.is_file().then(|| File::open(&path)) else { continue };
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            let message = format!("{}: another writer holds it", path.display());
            return Err(Error::new(code::SESSION_BUSY, message));
        }
        held.push(file);
    }
    Ok(held)
}
