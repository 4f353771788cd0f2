//! Saving what can be saved of a damaged log, as a new session.

use std::path::{Path, PathBuf};

use dsh_core::Error;

use super::pieces::{self, Compression};
use super::scan::Source;
use super::{JsonlStore, blocking, head};
use crate::code::corrupt;
use crate::decode::Format;
use crate::log::Log;
use crate::retell::retell;
use crate::{Header, Payload, Record, Session, SessionStore, code};

/// What [`JsonlStore::repair_file`] made of a log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Repaired {
    /// The new session's header.
    pub header: Header,
    /// How many of the file's events were kept.
    pub kept_events: u64,
    /// The bytes of a damaged header, and those from the first line or frame that was not kept
    /// whole to the end of the file.
    pub lost_bytes: u64,
    /// The first fault, with its position. `None` if the log was sound.
    pub cause: Option<Error>,
}

impl JsonlStore {
    /// Stores the longest prefix of a log that loads as the new session `new_id`. The file at
    /// `path` is only read. A damaged header is replaced by one with no owner or working directory.
    /// The copy of a log in format 3 holds the history that its prefix derives.
    ///
    /// Fails with `SESSION_EXISTS` if the id is stored, and with `SESSION_UNSUPPORTED` if the
    /// file's format is not one that is read.
    ///
    /// # Cancel safety
    /// If this future is dropped, the new session is stored whole or not at all.
    pub async fn repair_file(
        &self,
        path: impl Into<PathBuf>,
        new_id: &str,
    ) -> Result<Repaired, Error> {
        let (path, fresh) = (path.into(), Header { id: new_id.into(), ..Header::new() });
        fresh.check()?;
        let (repaired, records) = blocking(move || salvage(&path, fresh)).await?;
        let log = self.create(&repaired.header).await?;
        log.append(records).await?;
        log.close().await.map(|()| repaired)
    }
}

fn salvage(path: &Path, fresh: Header) -> Result<(Repaired, Vec<Record>), Error> {
    let (mut header, source, bad_header) = match Source::open(path) {
        Ok((old, source, _)) => {
            (Header { id: fresh.id, created_at: fresh.created_at, ..old }, source, None)
        }
        Err(error) if error.code() == code::SESSION_CORRUPT => {
            let source = headless(path, &fresh.id)?;
            (fresh, source, Some(error))
        }
        Err(error) => return Err(error),
    };
    let Prefix { mut log, lost_bytes, cause } = Prefix::of(&source)?;
    let kept_events = log.len;
    header.seed_length = header.seed_length.map(|length| length.min(kept_events));
    let records = match source.format {
        Format::Zero => log.unflushed(),
        Format::Three => retold(log, &header)?,
    };
    let lost_bytes = lost_bytes + bad_header.as_ref().map_or(0, |_| source.start);
    Ok((Repaired { header, kept_events, lost_bytes, cause: bad_header.or(cause) }, records))
}

/// The events begin after the first piece, or with it if the header is gone altogether.
fn headless(path: &Path, id: &str) -> Result<Source, Error> {
    let (compression, format) = (Compression::of(path)?, head::named_format(path)?);
    let mut source =
        Source { path: path.into(), session_id: id.into(), compression, format, start: 0 };
    let (mut scan, mut first) = (source.scan(source.first(), None)?, Vec::new());
    let (_is_known_to_be_damaged, length) = (scan.step(0, &mut first), scan.limit());
    if first.is_empty() {
        source.start = pieces::following(path, compression, 0)?.unwrap_or(length);
    }
    Ok(source)
}

struct Prefix {
    log: Log,
    lost_bytes: u64,
    cause: Option<Error>,
}

impl Prefix {
    fn of(source: &Source) -> Result<Self, Error> {
        let (mut scan, mut log) = (source.scan(source.first(), None)?, Log::default());
        loop {
            let (offset, mut piece) = (scan.next.offset, Vec::new());
            let stepped = scan.step(0, &mut piece);
            let loaded = piece.into_iter().try_for_each(|record| load(&mut log, record));
            let lost_bytes = scan.limit().saturating_sub(offset);
            let cause = match loaded.map_err(|error| source.locate(offset, error)).and(stepped) {
                Ok(Some(_)) => continue,
                Ok(None) if lost_bytes == 0 => None,
                Ok(None) => Some(source.locate(offset, corrupt("the log has a torn tail"))),
                Err(error) if error.code() == code::STORE_FAILED => return Err(error),
                Err(error) => Some(error),
            };
            return Ok(Self { log, lost_bytes, cause });
        }
    }
}

fn load(log: &mut Log, record: Record) -> Result<(), Error> {
    // Such a turn could not be closed when the copy is opened.
    if record.events(0, false).any(|event| matches!(event.payload, Payload::TurnStart { turn: 0 }))
    {
        return Err(corrupt("turns count from 1"));
    }
    log.load(record, &|_| false)
}

/// The records of a new conversation with the same history, as resuming would begin it.
fn retold(mut old: Log, header: &Header) -> Result<Vec<Record>, Error> {
    if old.fold.turn.1 {
        old.end_turn(crate::EndReason::Interrupted, None)?;
    }
    let new = Session::in_memory(header.clone())?;
    new.import(retell(old.fold.history()))?;
    Ok(new.0.log.lock().unflushed())
}
