//! A log file as a series of pieces: lines if it is plain, frames if it is compressed.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::path::Path;

use dsh_core::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::frames::{Decoder, Encoder, MAGIC};
use super::{failed, unopened};
use crate::code;
use crate::code::corrupt;
use crate::limits::MAX_LINE_BYTES;

/// How a [`JsonlStore`](super::JsonlStore) writes new logs. An existing log keeps its own way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Compression {
    /// Plain text, in `session.jsonl`.
    #[default]
    None,
    /// zstd frames, in `session.jsonl.zstd`. This needs the cargo feature `zstd`.
    Zstd,
}

impl Compression {
    /// By the file's first bytes, or by its name in case those are damaged.
    pub(super) fn of(path: &Path) -> Result<Self, Error> {
        let mut first = Vec::new();
        let read = |file: File| file.take(MAGIC.len() as u64).read_to_end(&mut first);
        File::open(path).and_then(read).map_err(unopened(path))?;
        let named = path.extension().is_some_and(|extension| extension == "zstd");
        Ok(if named || first == MAGIC { Self::Zstd } else { Self::None })
    }

    /// Gives a function that turns whole lines into the bytes to store.
    pub(super) fn packer(self) -> Result<impl FnMut(Vec<u8>) -> Result<Vec<u8>, Error>, Error> {
        let mut encoder = (self == Self::Zstd).then(Encoder::new).transpose()?;
        Ok(move |lines: Vec<u8>| match &mut encoder {
            Some(encoder) => encoder.frame(&lines),
            None => Ok(lines),
        })
    }
}

pub(super) struct Pieces {
    input: BufReader<Take<File>>,
    decoder: Option<Decoder>,
    /// Where this reading stops. Whatever a writer adds meanwhile is not seen.
    pub(super) limit: u64,
}

impl Pieces {
    pub(super) fn open(path: &Path, kind: Compression, range: Range<u64>) -> Result<Self, Error> {
        let decoder = (kind == Compression::Zstd).then(Decoder::new).transpose();
        let decoder = decoder.map_err(|error| error.context(path.display()))?;
        let mut file = File::open(path).map_err(unopened(path))?;
        let limit = file.metadata().map_err(failed(path))?.len().min(range.end);
        file.seek(SeekFrom::Start(range.start)).map_err(failed(path))?;
        let input = BufReader::new(file.take(limit.saturating_sub(range.start)));
        Ok(Self { input, decoder, limit })
    }

    /// Puts the next piece's text in `text`, and gives its stored size. `None` if the file ends
    /// first, with `text` holding what there was.
    pub(super) fn next(&mut self, text: &mut Vec<u8>) -> Result<Option<u64>, Error> {
        text.clear();
        if let Some(decoder) = &mut self.decoder {
            return decoder.frame(&mut self.input, text);
        }
        let read = (&mut self.input).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', text);
        read.map_err(|error| Error::from(error).with_code(code::STORE_FAILED))?;
        check_length(text)?;
        Ok(text.ends_with(b"\n").then_some(text.len() as u64))
    }
}

pub(super) fn check_length(line: &[u8]) -> Result<(), Error> {
    match line.len() > MAX_LINE_BYTES {
        true => Err(corrupt("a line is longer than 128 MiB")),
        false => Ok(()),
    }
}

/// Where the piece after the one at `offset` seems to begin, without trusting that one.
pub(super) fn following(path: &Path, kind: Compression, offset: u64) -> Result<Option<u64>, Error> {
    let mut file = File::open(path).map_err(unopened(path))?;
    file.seek(SeekFrom::Start(offset)).map_err(failed(path))?;
    let mut last_four = 0u32;
    for (end, byte) in (offset + 1..).zip(BufReader::new(file).bytes()) {
        last_four = last_four << 8 | u32::from(byte.map_err(failed(path))?);
        match (kind, last_four.to_be_bytes()) {
            (Compression::None, [.., b'\n']) => return Ok(Some(end)),
            (Compression::Zstd, MAGIC) if end - 4 > offset => return Ok(Some(end - 4)),
            _ => {}
        }
    }
    Ok(None)
}
