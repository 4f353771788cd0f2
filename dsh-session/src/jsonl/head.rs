//! What a log's name and first line say. Everything here blocks.

use std::path::Path;

use dsh_core::Error;

use super::page;
use super::scan::Source;
use crate::Header;
use crate::code::corrupt;
use crate::decode::Format;

/// The format in a name such as `session.v3.jsonl`. Any other name stands for format 0.
pub(super) fn named_format(path: &Path) -> Result<Format, Error> {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let version = name.strip_prefix("session.v").and_then(|rest| rest.split('.').next());
    let version = version.and_then(|version| version.parse::<u64>().ok());
    Format::numbered(version.unwrap_or(0)).map_err(|error| error.context(path.display()))
}

/// Of a log in a store, whose name must state its format.
pub(super) fn read(path: &Path) -> Result<(Header, Source), Error> {
    let named = named_format(path)?;
    let (header, source) = read_anywhere(path)?;
    if source.format != named {
        return Err(corrupt("its name and its header differ in format").context(path.display()));
    }
    Ok((header, source))
}

pub(super) fn read_anywhere(path: &Path) -> Result<(Header, Source), Error> {
    let (mut header, source, seeded) = Source::open(path)?;
    if seeded {
        header.seed_length = Some(page::inherited(&source)?);
    }
    Ok((header, source))
}
