//! Reading the records of a log file, and telling a torn tail from damage.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use dsh_core::Error;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::pieces::{self, Compression, Pieces};
use crate::code::corrupt;
use crate::decode::{self, Format};
use crate::{Header, Record};

/// Where a piece begins, and the seq of its first event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mark {
    pub(super) seq: u64,
    pub(super) offset: u64,
}

/// A log file, and how to read it.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) path: Arc<Path>,
    pub(super) session_id: Arc<str>,
    pub(super) compression: Compression,
    pub(super) format: Format,
    /// Where its events begin.
    pub(super) start: u64,
}

impl Source {
    /// Reads just the header, and says whether format 3 marks the log as seeded.
    pub(super) fn open(path: &Path) -> Result<(Header, Self, bool), Error> {
        let (compression, mut line) = (Compression::of(path)?, Vec::new());
        let located = |error: Error| error.context(format_args!("{}, byte 0", path.display()));
        let size =
            Pieces::open(path, compression, 0..u64::MAX)?.next(&mut line).map_err(located)?;
        let start = size.ok_or_else(|| located(corrupt("the header is missing or cut off")))?;
        let first = lines(&line).next().unwrap_or_default();
        let decoded = pieces::check_length(first).and_then(|()| Header::decode_any(first));
        let (header, format, seeded) = decoded.map_err(located)?;
        if first.len() < line.len() || !first.ends_with(b"\n") {
            return Err(located(corrupt("the first frame must be exactly the header's line")));
        }
        let (path, session_id) = (path.into(), header.id.as_str().into());
        Ok((header, Self { path, session_id, compression, format, start }, seeded))
    }

    pub(super) fn first(&self) -> Mark {
        Mark { seq: 0, offset: self.start }
    }

    pub(super) fn locate(&self, offset: u64, error: Error) -> Error {
        error.context(format_args!("{}, byte {offset}", self.path.display()))
    }

    /// `end` is where the good pieces end, if that is known. No tail is torn before it.
    pub(super) fn scan(&self, start: Mark, end: Option<u64>) -> Result<Scan<'_>, Error> {
        let range = start.offset..end.unwrap_or(u64::MAX);
        let pieces = Pieces::open(&self.path, self.compression, range)?;
        Ok(Scan { source: self, pieces, text: Vec::new(), next: start, may_tear: end.is_none() })
    }

    /// Takes in a line that should begin with event `seq`, and gives the seq after it. Its record
    /// is decoded only if it reaches `from`.
    fn line(&self, line: &[u8], seq: u64, from: u64, out: &mut Vec<Record>) -> Result<u64, Fault> {
        pieces::check_length(line).map_err(Fault::Wrong)?;
        let has_place = |seqs: &Range<u64>| seqs.start == seq;
        if seq < from
            && let Some(seqs) = outline(line).filter(has_place).filter(|seqs| seqs.end <= from)
        {
            return Ok(seqs.end);
        }
        let fields =
            decode::object(line).map_err(|error| match outline(line).filter(has_place) {
                // It is JSON, but past a limit of the parser's.
                Some(_) => Fault::Wrong(error),
                None => Fault::Bad(error),
            })?;
        let is_row = self.format == Format::Zero && decode::is_row(&fields);
        if fields.get(if is_row { "seq0" } else { "seq" }).and_then(Value::as_u64) != Some(seq) {
            return Err(Fault::Bad(corrupt(format_args!("event {seq} should be here"))));
        }
        let record = decode::record(fields, &self.session_id, self.format);
        let record = record.map_err(if is_row { Fault::Bad } else { Fault::Wrong })?;
        let end = record.seqs().end;
        out.extend(Some(record).filter(|_| end > from));
        Ok(end)
    }
}

enum Fault {
    /// A line that a crash could have left.
    Bad(Error),
    /// A whole event that is wrong, which is never dropped.
    Wrong(Error),
}

pub(super) struct Scan<'a> {
    source: &'a Source,
    pieces: Pieces,
    text: Vec<u8>,
    may_tear: bool,
    /// The piece that has yet to be read, or that was not whole and good.
    pub(super) next: Mark,
}

impl Scan<'_> {
    /// The file's length when the scan began.
    pub(super) fn limit(&self) -> u64 {
        self.pieces.limit
    }

    /// Adds the next piece's records that reach `from`, and gives the size of its text.
    ///
    /// `None` is the end of the good pieces, and then all that a torn frame holds has been added.
    /// After an error, the records before the fault have been added.
    pub(super) fn step(&mut self, from: u64, out: &mut Vec<Record>) -> Result<Option<u64>, Error> {
        let (source, offset) = (self.source, self.next.offset);
        self.read(from, out).map_err(|error| source.locate(offset, error))
    }

    fn read(&mut self, from: u64, out: &mut Vec<Record>) -> Result<Option<u64>, Error> {
        let size = self.pieces.next(&mut self.text)?;
        let (plain, mut seq) = (self.source.compression == Compression::None, self.next.seq);
        let may_tear = self.may_tear && (plain || size.is_none());
        let from = if size.is_some() { from } else { 0 };
        let (mut rest, mut bad) = (self.text.as_slice(), None);
        for line in lines(&self.text) {
            let taken = match line.ends_with(b"\n") {
                false if size.is_none() => break,
                false => return Err(corrupt("a frame ends inside a line")),
                true if plain && line.trim_ascii().is_empty() => Ok(seq),
                true => self.source.line(line, seq, from, out),
            };
            match taken {
                Ok(next) => (seq, rest) = (next, rest.get(line.len()..).unwrap_or_default()),
                Err(Fault::Bad(error)) if may_tear && !lines(rest).any(ends_a_turn) => {
                    bad = Some(error);
                    break;
                }
                Err(Fault::Bad(error) | Fault::Wrong(error)) => return Err(error),
            }
        }
        match (size, bad) {
            (Some(size), None) => {
                self.next = Mark { seq, offset: self.next.offset + size };
                Ok(Some(self.text.len() as u64))
            }
            (Some(_), Some(error)) if self.a_later_turn_ends()? => Err(error),
            (None, _) if !plain && self.a_whole_frame_follows()? => {
                Err(corrupt("a frame is damaged: it runs over the next one"))
            }
            _ => Ok(None),
        }
    }

    /// A bad line is a torn tail only if no finished turn would be lost with it.
    fn a_later_turn_ends(&mut self) -> Result<bool, Error> {
        while self.pieces.next(&mut self.text)?.is_some() {
            if ends_a_turn(&self.text) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A damaged length can make a frame in mid-file look cut off.
    fn a_whole_frame_follows(&mut self) -> Result<bool, Error> {
        let Source { path, compression, .. } = self.source;
        if self.next.offset >= self.limit() {
            return Ok(false);
        }
        let Some(start) = pieces::following(path, *compression, self.next.offset)? else {
            return Ok(false);
        };
        let mut later = Pieces::open(path, *compression, start..self.limit())?;
        Ok(matches!(later.next(&mut self.text), Ok(Some(_))))
    }
}

/// Each with its newline, but perhaps the last.
fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = memchr::memchr(b'\n', text).map_or(text.len(), |at| at + 1);
        text.split_off(..length).filter(|line| !line.is_empty())
    })
}

fn ends_a_turn(line: &[u8]) -> bool {
    let is_end = |kind: &Value| kind == "turn/end";
    line.ends_with(b"\n")
        && decode::object(line).is_ok_and(|all| all.get("type").is_some_and(is_end))
}

/// The seqs that a line claims, without building its data.
fn outline(line: &[u8]) -> Option<Range<u64>> {
    #[derive(Deserialize)]
    struct Line<'a> {
        seq: Option<u64>,
        seq0: Option<u64>,
        #[serde(borrow)]
        data: &'a RawValue,
    }
    #[derive(Deserialize)]
    struct Gaps {
        dt: Vec<IgnoredAny>,
    }
    let Line { seq, seq0, data } = serde_json::from_slice(line).ok()?;
    let (first, more) = match (seq, seq0) {
        (Some(seq), None) => (seq, 0),
        (None, Some(seq)) => (seq, serde_json::from_str::<Gaps>(data.get()).ok()?.dt.len()),
        _ => return None,
    };
    Some(first..first.checked_add(more as u64 + 1)?)
}
