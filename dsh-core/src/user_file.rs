//! Reads the files that people write, so that every plugin takes and refuses the same ones.

use std::io::{self, ErrorKind, Read};
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::{Error, code};

/// The largest file that is read.
pub const MAX_BYTES: u64 = 1024 * 1024;

/// How deep YAML may nest. An unoptimised parser takes about 45 KiB of stack for each level.
const MAX_DEPTH: usize = 32;

/// A file's bytes, or [`ErrorKind::FileTooLarge`] past [`MAX_BYTES`]. It blocks.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::new(ErrorKind::FileTooLarge, "it is larger than 1 MiB"));
    }
    Ok(bytes)
}

/// UTF-8 text without its byte order mark, and with `\n` for each line ending. Anything else fails
/// with [`code::INVALID_FILE`] and the line.
pub fn text(bytes: &[u8]) -> Result<String, Error> {
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    // UTF-16 without a mark is valid UTF-8, but for its zeros.
    let valid = valid.split('\0').next().unwrap_or_default();
    let text = valid.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    if valid.len() < bytes.len() {
        let line = text.split('\n').count();
        let message = format!("line {line} is not UTF-8 text; save the file as UTF-8");
        return Err(Error::new(code::INVALID_FILE, message));
    }
    Ok(text)
}

/// Parses YAML in UTF-8, or in UTF-16 with a byte order mark. Only `true` and `false` are booleans.
///
/// The error, [`code::INVALID_FILE`], gives the line. It shows none of the file, unless `T`'s own
/// message quotes a value.
pub fn yaml<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_depth: MAX_DEPTH },
    };
    serde_saphyr::from_reader_with_options(bytes, options).map_err(|error| {
        let message = match error {
            // Reading from memory fails only in decoding.
            serde_saphyr::Error::IOError { .. } => "cannot be decoded; save it as UTF-8".into(),
            error => error.render_with_formatter(&serde_saphyr::UserMessageFormatter),
        };
        Error::new(code::INVALID_FILE, message + &hidden_cause(bytes).unwrap_or_default())
    })
}

/// Text that is copied from a web page brings spaces that only look like YAML's.
fn hidden_cause(bytes: &[u8]) -> Option<String> {
    let misleads = |line: &str| {
        line.trim_start_matches([' ', '-']).starts_with('\u{a0}') || line.contains(":\u{a0}")
    };
    let line = text(bytes).ok()?.lines().position(misleads)? + 1;
    Some(format!("; line {line} has a no-break space, where YAML needs a plain one"))
}
