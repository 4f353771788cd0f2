//! The schema and every query. Everything here blocks.
//!
//! `secure_delete` zeroes what is freed, but not the copies that SQLite leaves when it moves rows
//! between pages. So text never moves: rows are added only at the end of a table, are never deleted
//! or enlarged, and are erased by blanking them. Indexes, which do move, hold only numbers.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use dsh_core::Error;
use rusqlite::{Connection, OptionalExtension, Row, params, params_from_iter};

use super::fault::Outcome;
use crate::{Header, Listing, Record, Summary, code, header};

pub(super) const VERSION: i64 = 1;

pub(super) const SCHEMA: &str = "
    CREATE TABLE sessions (
        key INTEGER PRIMARY KEY,
        name INTEGER,
        created INTEGER,
        id_hash INTEGER,
        owner_hash INTEGER,
        cwd_hash INTEGER,
        parent_hash INTEGER,
        checksum INTEGER,
        id TEXT,
        header BLOB
    );
    CREATE INDEX by_id ON sessions (id_hash) WHERE id_hash IS NOT NULL;
    CREATE INDEX by_age ON sessions (created) WHERE created IS NOT NULL;
    CREATE INDEX by_owner ON sessions (owner_hash, created) WHERE owner_hash IS NOT NULL;
    CREATE INDEX by_cwd ON sessions (cwd_hash, created) WHERE cwd_hash IS NOT NULL;
    CREATE INDEX by_parent ON sessions (parent_hash, created) WHERE parent_hash IS NOT NULL;
    CREATE INDEX by_owner_cwd ON sessions (owner_hash, cwd_hash, created)
        WHERE owner_hash IS NOT NULL AND cwd_hash IS NOT NULL;
    CREATE TABLE batches (
        key INTEGER PRIMARY KEY,
        session INTEGER,
        end_seq INTEGER,
        stored_at INTEGER,
        checksum INTEGER,
        lines BLOB
    );
    CREATE INDEX by_seq ON batches (session, end_seq) WHERE session IS NOT NULL;";

/// A row ends with the record that takes it past this, and a page with the row that does.
const ROW_BYTES: usize = 64 * 1024;
const PAGE_BYTES: usize = 256 * 1024;

/// A stored session.
pub(super) struct Entry {
    pub(super) key: i64,
    /// What its side files are called.
    pub(super) name: i64,
    /// A damaged one can still be locked and erased.
    pub(super) header: Result<Header, Error>,
}

pub(super) fn find(sql: &Connection, id: &str) -> Outcome<Option<Entry>> {
    let query = "SELECT checksum, header, key, name FROM sessions WHERE id_hash = ? AND id = ?";
    let entry = sql.query_row(query, params![hash(id), id], |row| {
        let header = header_of(row).map_err(|e| e.context(format_args!("the header of `{id}`")));
        Ok(Entry { key: row.get(2)?, name: row.get(3).unwrap_or_default(), header })
    });
    Ok(entry.optional()?)
}

pub(super) fn ensure_unused(sql: &Connection, id: &str) -> Outcome<()> {
    if find(sql, id)?.is_some() {
        let message = format!("a session `{id}` is already stored; resume it");
        return Err(Error::new(code::SESSION_EXISTS, message).into());
    }
    Ok(())
}

pub(super) fn insert(sql: &Connection, header: &Header, name: i64) -> Outcome<i64> {
    ensure_unused(sql, &header.id)?;
    let mut line = Vec::new();
    header.encode(&mut line)?;
    let values = params![
        name,
        header.created_at,
        hash(&header.id),
        header.owner.as_ref().map(hash),
        header.cwd.as_deref().map(hash_path),
        header.parent_session.as_ref().map(hash),
        hash(&line),
        header.id,
        line,
    ];
    sql.execute("INSERT INTO sessions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
    Ok(sql.last_insert_rowid())
}

pub(super) fn append(sql: &Connection, key: i64, records: &[Record]) -> Outcome<()> {
    let query = "SELECT coalesce(max(end_seq), 0) FROM batches WHERE session = ?";
    let mut end = sql.query_row(query, [key], |row| row.get::<_, i64>(0))?.cast_unsigned();
    let mut insert = sql.prepare("INSERT INTO batches VALUES (NULL, ?, ?, ?, ?, ?)")?;
    let (mut lines, mut records) = (Vec::new(), records.iter().peekable());
    while let Some(record) = records.next() {
        let seqs = record.seqs();
        if seqs.start != end {
            let message = format!("the log's next event is {end}, not {}", seqs.start);
            return Err(Error::new(code::STORE_FAILED, message).into());
        }
        record.encode(&mut lines)?;
        end = seqs.end;
        if lines.len() >= ROW_BYTES || records.peek().is_none() {
            insert.execute(params![key, end.cast_signed(), header::now(), hash(&lines), lines])?;
            lines.clear();
        }
    }
    Ok(())
}

pub(super) fn page(sql: &Connection, key: i64, id: &str, from: u64) -> Outcome<Vec<Record>> {
    let mut query = sql.prepare(
        "SELECT checksum, lines, key, end_seq FROM batches
        WHERE session = ? AND end_seq > ? ORDER BY end_seq",
    )?;
    let mut rows = query.query([key, i64::try_from(from).unwrap_or(i64::MAX)])?;
    let (mut page, mut bytes, mut next) = (Vec::new(), 0, from);
    while bytes < PAGE_BYTES
        && let Some(row) = rows.next()?
    {
        let (row_key, end) = (row.get::<_, i64>(2)?, row.get(3).map_or(0, i64::cast_unsigned));
        let damaged = |error: Error| {
            error.context(format_args!("`{id}` at event {next}, in row {row_key} of `batches`"))
        };
        let lines = verified(row).map_err(damaged)?;
        decode_row(lines, id, next..end, &mut page).map_err(damaged)?;
        (bytes, next) = (bytes + lines.len(), end);
    }
    // A reader must not take an erase for the end of the log.
    if page.is_empty() && is_erased(sql, key)? {
        return Err(erased(id).into());
    }
    Ok(page)
}

/// Adds the records that hold these events, the last of which ends the row.
fn decode_row(
    lines: &[u8],
    id: &str,
    mut wanted: Range<u64>,
    page: &mut Vec<Record>,
) -> Result<(), Error> {
    for line in lines.split_inclusive(|byte| *byte == b'\n') {
        let record = Record::decode(line, id)?;
        let seqs = record.seqs();
        if seqs.start > wanted.start {
            return Err(damage(format_args!("the events before {} are missing", seqs.start)));
        }
        if seqs.end > wanted.start {
            wanted.start = seqs.end;
            page.push(record);
        }
    }
    if wanted.start == wanted.end { Ok(()) } else { Err(damage("its end is not as recorded")) }
}

pub(super) fn list(sql: &Connection, listing: &Listing) -> Outcome<Vec<Summary>> {
    let (query, values) = listing_query(listing);
    let mut query = sql.prepare(&query)?;
    let mut latest = sql.prepare(
        "SELECT stored_at, end_seq FROM batches WHERE session = ? ORDER BY end_seq DESC LIMIT 1",
    )?;
    let (mut rows, mut page) = (query.query(params_from_iter(values))?, Vec::new());
    while page.len() < listing.limit
        && let Some(row) = rows.next()?
    {
        let key: i64 = row.get(2)?;
        match header_of(row) {
            // The query compares only hashes and times.
            Ok(header) if listing.matches(&header) => {
                let stored = latest.query_row([key], |row| <(i64, i64)>::try_from(row));
                let (at, end) = stored.unwrap_or((header.created_at, 0));
                page.push(Summary::new(header, at, end.cast_unsigned()));
            }
            Ok(_) => {}
            Err(error) => tracing::warn!(row = key, %error, "a damaged session is not listed"),
        }
    }
    Ok(page)
}

/// It names its index, so SQLite fails rather than scan the table.
fn listing_query(listing: &Listing) -> (String, Vec<i64>) {
    let index = match (&listing.parent, &listing.owner, &listing.cwd) {
        (Some(_), _, _) => "by_parent",
        (None, Some(_), Some(_)) => "by_owner_cwd",
        (None, Some(_), None) => "by_owner",
        (None, None, Some(_)) => "by_cwd",
        (None, None, None) => "by_age",
    };
    let newest = listing.after.as_ref().map_or(i64::MAX, |(created_at, _)| *created_at);
    let filters = [
        ("created <= ?", Some(newest)),
        ("owner_hash = ?", listing.owner.as_ref().map(hash)),
        ("cwd_hash = ?", listing.cwd.as_deref().map(hash_path)),
        ("parent_hash = ?", listing.parent.as_ref().map(hash)),
    ];
    let (tests, values): (Vec<_>, _) =
        filters.into_iter().filter_map(|(test, value)| Some((test, value?))).unzip();
    let query = format!(
        "SELECT checksum, header, key FROM sessions INDEXED BY {index}
        WHERE {} ORDER BY created DESC, id DESC",
        tests.join(" AND ")
    );
    (query, values)
}

pub(super) fn blank(sql: &Connection, key: i64) -> Outcome<()> {
    sql.execute(
        "UPDATE batches SET session = NULL, end_seq = NULL, stored_at = NULL, checksum = NULL,
        lines = NULL WHERE session = ?",
        [key],
    )?;
    sql.execute(
        "UPDATE sessions SET name = NULL, created = NULL, id_hash = NULL, owner_hash = NULL,
        cwd_hash = NULL, parent_hash = NULL, checksum = NULL, id = NULL, header = NULL
        WHERE key = ?",
        [key],
    )?;
    Ok(())
}

pub(super) fn is_erased(sql: &Connection, key: i64) -> Outcome<bool> {
    let query = "SELECT NOT EXISTS (SELECT 1 FROM sessions WHERE key = ? AND id IS NOT NULL)";
    Ok(sql.query_row(query, [key], |row| row.get(0))?)
}

pub(super) fn erased(id: &str) -> Error {
    Error::new(code::SESSION_NOT_FOUND, format!("the session `{id}` was erased"))
}

fn header_of(row: &Row<'_>) -> Result<Header, Error> {
    Header::decode(verified(row)?)
}

/// The second column, if the first is its checksum.
fn verified<'a>(row: &'a Row<'_>) -> Result<&'a [u8], Error> {
    let bytes = row.get_ref(1).ok().and_then(|value| value.as_bytes().ok());
    bytes.filter(|bytes| row.get(0) == Ok(hash(bytes))).ok_or_else(|| damage("its checksum fails"))
}

fn damage(problem: impl Display) -> Error {
    code::corrupt(format_args!("the row is damaged: {problem}"))
}

/// Equal paths may be spelled differently, as with a slash at the end.
fn hash_path(path: &Path) -> i64 {
    hash(path.components().collect::<PathBuf>().to_string_lossy().replace('\\', "/"))
}

/// FNV-1a. It is part of the schema.
fn hash(bytes: impl AsRef<[u8]>) -> i64 {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    bytes.as_ref().iter().fold(0xcbf2_9ce4_8422_2325, mix).cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listing_seeks_an_index_and_sorts_only_ties() -> Result<(), rusqlite::Error> {
        let sql = Connection::open_in_memory()?;
        sql.execute_batch(SCHEMA)?;
        for filters in 0..16 {
            let set = |bit: u8| (filters & bit != 0).then(|| "/a".to_owned());
            let (cwd, after) = (set(4).map(PathBuf::from), set(8).map(|id| (7, id)));
            let listing = Listing { owner: set(1), parent: set(2), cwd, after, limit: 20 };
            let (query, values) = listing_query(&listing);
            let mut plan = sql.prepare(&format!("EXPLAIN QUERY PLAN {query}"))?;
            let steps = plan.query_map(params_from_iter(values), |row| row.get::<_, String>(3))?;
            let plan = steps.collect::<Result<Vec<_>, _>>()?.join("; ");
            assert!(plan.starts_with("SEARCH") && plan.contains("created<?"), "{plan}");
            assert!(plan.ends_with("FOR LAST TERM OF ORDER BY"), "{plan}");
        }
        Ok(())
    }
}
