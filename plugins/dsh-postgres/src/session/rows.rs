//! Records as rows of `batches`, and back.

use dsh_core::Error;
use dsh_session::{Record, code};
use tokio_postgres::Row;

use crate::database::column;

/// A row ends with the record that takes it past this.
const ROW_BYTES: usize = 64 << 10;

/// The server takes no message of 1 GiB.
const BATCH_BYTES: usize = 900 << 20;

/// A page ends with the row that takes it past 256 KiB. Rows beyond it are measured, but not
/// fetched. A session that is stored gives at least one row.
pub(super) const PAGE: &str = "
    SELECT next_seq, end_seq, lines FROM sessions LEFT JOIN (
        SELECT end_seq, lines,
            sum(octet_length(lines)) OVER (ORDER BY end_seq) - octet_length(lines) AS bytes_before
        FROM (
            SELECT end_seq, lines FROM batches WHERE session = $1 AND end_seq > $2
            ORDER BY end_seq LIMIT 256
        ) AS following
    ) AS page ON bytes_before < 262144
    WHERE key = $1 ORDER BY end_seq";

/// Each row's lines, and the seq after its last event.
#[derive(Default)]
pub(super) struct Rows {
    pub(super) ends: Vec<i64>,
    pub(super) lines: Vec<Vec<u8>>,
}

impl Rows {
    pub(super) fn of(records: &[Record]) -> Result<Self, Error> {
        let (mut rows, mut lines, mut bytes) = (Self::default(), Vec::new(), 0);
        let mut records = records.iter().peekable();
        while let Some(record) = records.next() {
            let (end, next) = (record.seqs().end, records.peek().map(|next| next.seqs().start));
            if let Some(next) = next.filter(|next| *next != end) {
                return Err(out_of_place(end, next));
            }
            record.encode(&mut lines)?;
            if bytes + lines.len() > BATCH_BYTES {
                return Err(Error::new(code::STORE_FAILED, "one flush may hold at most 900 MiB"));
            }
            if next.is_none() || lines.len() >= ROW_BYTES {
                bytes += lines.len();
                rows.ends.push(end.cast_signed());
                rows.lines.push(std::mem::take(&mut lines));
            }
        }
        Ok(rows)
    }
}

/// The records in the answer to [`PAGE`], from the one that holds event `from`.
pub(super) fn records(page: &[Row], id: &str, from: u64) -> Result<Vec<Record>, Error> {
    let (mut records, mut next) = (Vec::new(), from);
    let at = |seq: u64, error: Error| error.context(format_args!("`{id}` at event {seq}"));
    let missing = |seq| at(seq, Error::new(code::SESSION_CORRUPT, "`batches` lacks this event"));
    for row in page {
        let lines = column::<Option<&[u8]>>(row, "lines")?.unwrap_or_default();
        for line in lines.split_inclusive(|byte| *byte == b'\n') {
            let record = Record::decode(line, id).map_err(|error| at(next, error))?;
            if record.seqs().contains(&next) {
                next = record.seqs().end;
                records.push(record);
            } else if record.seqs().end > from {
                return Err(missing(next));
            }
        }
        let end = column::<Option<i64>>(row, "end_seq")?.unwrap_or(column(row, "next_seq")?);
        if next < end.cast_unsigned() {
            return Err(missing(next));
        }
    }
    Ok(records)
}

pub(super) fn out_of_place(next: u64, given: u64) -> Error {
    Error::new(code::STORE_FAILED, format!("the log's next event is {next}, not {given}"))
}
