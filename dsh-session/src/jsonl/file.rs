//! One log file and its writer's lock. Everything here blocks.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dsh_core::Error;
use parking_lot::Mutex;

use super::page::{End, MARK_BYTES, PAGE_BYTES, Page, Reader};
use super::pieces::Compression;
use super::scan::{Mark, Source};
use super::{catalog, failed, head, paths, unopened};
use crate::decode::Format;
use crate::{Header, Record, TornTail, code};

/// The projections, beside the log.
const CACHE: &str = "projections.json";

pub(super) type Torn = Arc<Mutex<Option<TornTail>>>;

pub(super) struct LogFile {
    source: Source,
    writer: Writer,
    /// In order, so that a read need not start at the top.
    marks: Vec<Mark>,
    /// Unknown until an opened log has been read through.
    end: Option<End>,
    /// What a crash left after `end`.
    torn: Torn,
    /// Whether bytes may follow `end`: a crash's, or our own failed write's.
    untidy: bool,
}

enum Writer {
    /// The header's line, waiting for the first batch.
    Unborn {
        root: Arc<Path>,
        header: Box<Header>,
        line: Vec<u8>,
    },
    Locked(File),
    Closed,
}

pub(super) fn already_stored(id: &str) -> Error {
    Error::new(code::SESSION_EXISTS, format!("a session `{id}` is already stored; resume it"))
}

fn lock(path: &Path) -> Result<File, Error> {
    let file = File::options().read(true).write(true).open(path).map_err(unopened(path))?;
    file.try_lock().map_err(|error| match error {
        TryLockError::Error(error) => failed(path)(error),
        TryLockError::WouldBlock => {
            Error::new(code::SESSION_BUSY, format!("{}: another writer holds it", path.display()))
        }
    })?;
    Ok(file)
}

pub(super) fn new_path(root: &Path, header: &Header, compression: Compression) -> PathBuf {
    let plain = paths::log_path(root, header);
    match compression {
        Compression::None => plain,
        Compression::Zstd => plain.with_added_extension("zstd"),
    }
}

impl LogFile {
    pub(super) fn create(
        root: Arc<Path>,
        header: Header,
        compression: Compression,
    ) -> Result<Self, Error> {
        let mut line = Vec::new();
        header.encode(&mut line)?;
        let first = compression.packer()?(line)?;
        let (path, start) = (new_path(&root, &header, compression).into(), first.len() as u64);
        let (session_id, format) = (header.id.as_str().into(), Format::Zero);
        let mut log = Self::new(Source { path, session_id, compression, format, start });
        log.writer = Writer::Unborn { root, header: header.into(), line: first };
        log.end = Some(End { offset: start, ..End::default() });
        Ok(log)
    }

    pub(super) fn open(path: &Path) -> Result<(Header, Self), Error> {
        if head::named_format(path)? == Format::Three {
            let message = format!("{}: format 3 is read but not written", path.display());
            return Err(Error::new(code::SESSION_READ_ONLY, message));
        }
        let file = lock(path)?;
        let (header, mut log) = Self::inspect(path)?;
        (log.writer, log.untidy) = (Writer::Locked(file), true);
        Ok((header, log))
    }

    pub(super) fn inspect(path: &Path) -> Result<(Header, Self), Error> {
        head::read(path).map(|(header, source)| (header, Self::new(source)))
    }

    pub(super) fn inspect_anywhere(path: &Path) -> Result<(Header, Self), Error> {
        head::read_anywhere(path).map(|(header, source)| (header, Self::new(source)))
    }

    fn new(source: Source) -> Self {
        let marks = vec![source.first()];
        Self {
            source,
            writer: Writer::Closed,
            marks,
            end: None,
            torn: Torn::default(),
            untidy: false,
        }
    }

    /// `None` if there is nothing to read.
    pub(super) fn reader(&self, from: u64) -> Option<Reader> {
        let start =
            *self.marks.get(self.marks.partition_point(|m| m.seq <= from).checked_sub(1)?)?;
        let is_end = |end: &End| end.offset == start.offset && end.rescued.is_empty();
        let reader = Reader { source: self.source.clone(), start, end: self.end.clone() };
        (!self.end.as_ref().is_some_and(is_end)).then_some(reader)
    }

    /// Learns from the first reading of an opened log.
    pub(super) fn note(&mut self, page: Page) -> Vec<Record> {
        if self.end.is_none() {
            let known = self.marks.last().copied();
            self.marks.extend(page.marks.into_iter().filter(|mark| Some(*mark) > known));
            if let Some((end, after)) = page.end {
                *self.torn.lock() = (after > 0).then(|| TornTail::new(end.offset, after));
                self.end = Some(end);
            }
        }
        page.records
    }

    /// Lets a reader see what another writer has added.
    pub(super) fn forget_end(&mut self) {
        if matches!(self.writer, Writer::Closed) {
            self.end = None;
        }
    }

    pub(super) fn torn_tail(&self) -> Torn {
        self.torn.clone()
    }

    pub(super) fn path(&self) -> &Path {
        &self.source.path
    }

    pub(super) fn cache_path(&self) -> PathBuf {
        self.source.path.with_file_name(CACHE)
    }

    pub(super) fn save_cache(&self, cache: &[u8]) -> Result<(), Error> {
        let path = self.cache_path();
        let (Writer::Locked(_), Some(folder)) = (&self.writer, path.parent()) else {
            return Ok(());
        };
        let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(failed(&path))?;
        draft.write_all(cache).map_err(failed(&path))?;
        draft.persist(&path).map(drop).map_err(|error| failed(&path)(error.error))
    }

    /// The bytes that store these records at `end`, and places among them. A large batch becomes
    /// several frames, so that none is more than a page and a line.
    fn pack(&self, end: &End, records: &[Record]) -> Result<(Vec<u8>, Vec<Mark>), Error> {
        let mut records = end.rescued.iter().chain(records).peekable();
        let (mut bytes, mut marks) = (Vec::new(), Vec::new());
        let mut pack = self.source.compression.packer()?;
        while let Some(first) = records.peek() {
            let mark = Mark { seq: first.seqs().start, offset: end.offset + bytes.len() as u64 };
            let last = marks.last().or(self.marks.last());
            if last.is_none_or(|last| mark.offset - last.offset > MARK_BYTES) {
                marks.push(mark);
            }
            let mut lines = Vec::new();
            while let Some(record) = records.next_if(|_| lines.len() as u64 <= PAGE_BYTES) {
                record.encode(&mut lines)?;
            }
            bytes.extend(pack(lines)?);
        }
        Ok((bytes, marks))
    }

    pub(super) fn append(&mut self, records: &[Record]) -> Result<(), Error> {
        let path = &self.source.path;
        let refuse = |why| Error::new(code::STORE_FAILED, format!("{}: {why}", path.display()));
        let end = self.end.as_ref();
        let end = end.ok_or_else(|| refuse("it must be read to its end before an append"))?;
        let ((lines, marks), end) = (self.pack(end, records)?, end.offset);
        match &mut self.writer {
            Writer::Closed => return Err(refuse("it is closed")),
            Writer::Unborn { root, header, line } => {
                let file = claim(root, path, header, &[line, &lines[..]].concat())?;
                self.writer = Writer::Locked(file);
            }
            Writer::Locked(file) => {
                let in_place = self.torn.lock().clone().filter(|torn| torn.saved_to.is_none());
                if let Some(torn) = in_place {
                    let saved_to = Some(set_aside(file, path, end).map_err(failed(path))?);
                    *self.torn.lock() = Some(TornTail { saved_to, ..torn });
                }
                extend(file, end, &mut self.untidy, &lines).map_err(failed(path))?;
            }
        }
        self.end = Some(End { offset: end + lines.len() as u64, ..End::default() });
        self.marks.extend(marks);
        Ok(())
    }

    pub(super) fn close(&mut self) -> Result<(), Error> {
        // Unlocked by hand: a child process that is being spawned shares the descriptor briefly.
        match std::mem::replace(&mut self.writer, Writer::Closed) {
            Writer::Locked(file) => file.unlock().map_err(failed(&self.source.path)),
            _ => Ok(()),
        }
    }
}

impl Drop for LogFile {
    fn drop(&mut self) {
        let _the_lock_ends_with_the_file_anyway = self.close();
    }
}

/// Publishes a new log unless the id is taken. A rival in another project's folder does not collide
/// with the path, so each creator looks again once its own file is there, and gives way.
fn claim(root: &Path, path: &Path, header: &Header, lines: &[u8]) -> Result<File, Error> {
    let id = &header.id;
    let at_most = |logs| match catalog::count(root, header)? <= logs {
        true => Ok(()),
        false => Err(already_stored(id)),
    };
    at_most(0)?;
    let file = publish(root, path, header, lines).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists if path.exists() => already_stored(id),
        _ => failed(path)(error),
    })?;
    if let Err(error) = at_most(1) {
        std::fs::remove_file(path).map_err(failed(path))?;
        return Err(error);
    }
    Ok(file)
}

/// Makes the file appear whole and locked, or not at all.
fn publish(root: &Path, path: &Path, header: &Header, lines: &[u8]) -> io::Result<File> {
    let folder = path.parent().unwrap_or(path);
    let created = folder.ancestors().take_while(|above| !above.exists()).count();
    catalog::add(root, header)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.as_file().lock()?;
    draft.write_all(lines)?;
    draft.as_file().sync_data()?;
    let file = draft.persist_noclobber(path)?;
    if let Err(error) = folder.ancestors().take(created + 1).try_for_each(sync_folder) {
        let _best_effort = std::fs::remove_file(path);
        return Err(error);
    }
    Ok(file)
}

fn extend(file: &mut File, end: u64, untidy: &mut bool, lines: &[u8]) -> io::Result<()> {
    if std::mem::replace(untidy, true) && file.metadata()?.len() > end {
        file.set_len(end)?;
        // Or a crash could leave the new bytes with the old tail after them.
        file.sync_data()?;
    }
    file.seek(SeekFrom::Start(end))?;
    if let Err(error) = file.write_all(lines).and_then(|()| file.sync_data()) {
        let _again_before_the_next_append = file.set_len(end);
        return Err(error);
    }
    *untidy = false;
    Ok(())
}

/// Repair never destroys bytes.
fn set_aside(file: &mut File, path: &Path, end: u64) -> io::Result<PathBuf> {
    let folder = path.parent().unwrap_or(path);
    let mut copy =
        tempfile::Builder::new().prefix(&format!("torn-at-{end}-")).tempfile_in(folder)?;
    file.seek(SeekFrom::Start(end))?;
    let bytes = io::copy(file, &mut copy)?;
    copy.as_file().sync_data()?;
    let (_, kept) = copy.keep()?;
    tracing::warn!(bytes, kept = %kept.display(), "the log had a torn tail, which was set aside");
    sync_folder(folder).map(|()| kept)
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    // Windows cannot open a folder, and a relative path's last ancestor is empty.
    if cfg!(windows) || folder.as_os_str().is_empty() {
        return Ok(());
    }
    File::open(folder)?.sync_all()
}
