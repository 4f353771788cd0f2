//! Sessions to store, and ways to compare what comes back.

use std::fmt::{Debug, Display};
use std::ops::Range;

use dsh_core::Error;
use serde_json::{Value, json};

use crate::{Header, Record, SessionStore, StoredLog};

pub(super) const ID: &str = "session";
pub(super) const OTHER: &str = "session-2";

/// Ids that a path, a pattern or a collation could confuse or misorder.
pub(super) const ODD_IDS: [&str; 10] =
    ["Zed", "apple", "..", "a/b", "a\\b", "a%", "a_", "it's \"x\"", "会话", "é\u{1f600}"];

/// Every id that a rule may store.
pub(super) fn ids() -> impl Iterator<Item = String> {
    [ID, OTHER].into_iter().chain(ODD_IDS).map(String::from).chain([longest_id()])
}

pub(super) fn longest_id() -> String {
    "x".repeat(200)
}

pub(super) fn header(id: &str) -> Header {
    Header { id: id.into(), ..Header::new() }
}

fn record(line: &Value) -> Result<Record, Error> {
    Record::decode(&serde_json::to_vec(line)?, ID)
}

/// An event for each seq, which holds this text.
pub(super) fn notes_of(seqs: Range<u64>, text: &str) -> Result<Vec<Record>, Error> {
    let data = json!({ "text": text, "ratio": 0.1 });
    seqs.map(|seq| {
        record(&json!({ "type": "check/note", "seq": seq, "time": 7, "data": data, "ignorable": true }))
    })
    .collect()
}

pub(super) fn notes(seqs: Range<u64>) -> Result<Vec<Record>, Error> {
    notes_of(seqs, "line\nbreak\r\u{2028}\u{85}\0 'où' 你好 \u{1f600}")
}

/// One record of deltas.
pub(super) fn run(seqs: Range<u64>) -> Result<Vec<Record>, Error> {
    let texts: Vec<_> = seqs.clone().map(|seq| format!("piece {seq}")).collect();
    let dt: Vec<_> = seqs.clone().skip(1).collect();
    let data = json!({ "turn": 1, "step": 1, "index": 0, "dt": dt, "texts": texts });
    Ok(vec![record(
        &json!({ "type": "text-chunks", "seq0": seqs.start, "time0": 7, "data": data }),
    )?])
}

/// A new log that holds the notes 0 and 1, with its writer.
pub(super) async fn begin(
    store: &dyn SessionStore,
    header: &Header,
) -> Result<Box<dyn StoredLog>, Error> {
    let log = store.create(header).await?;
    log.append(notes(0..2)?).await.map(|()| log)
}

/// Stores the notes 0 and 1, and lets go.
pub(super) async fn put(store: &dyn SessionStore, header: &Header) -> Result<(), Error> {
    begin(store, header).await?.close().await
}

/// Opens a log and reads it to its end, as a session does before it appends.
pub(super) async fn reopen(store: &dyn SessionStore) -> Result<Box<dyn StoredLog>, Error> {
    let (_, log) = store.open(ID).await?;
    read_all(&*log).await.map(|_| log)
}

/// A page, which must begin at the right record and have no gap.
pub(super) async fn read_page(log: &dyn StoredLog, from: u64) -> Result<Vec<Record>, Error> {
    let page = log.read(from).await?;
    if let Some(first) = page.first().map(Record::seqs) {
        ensure(first.contains(&from), format!("read({from}) began with the events {first:?}"))?;
    }
    let mut pairs = page.iter().zip(page.iter().skip(1));
    let whole = pairs.all(|(a, b)| a.seqs().end == b.seqs().start);
    ensure(whole, format!("read({from}) has a gap or a repeat")).map(|()| page)
}

pub(super) async fn read_all(log: &dyn StoredLog) -> Result<Vec<Record>, Error> {
    let mut all = Vec::new();
    loop {
        let page = read_page(log, end(&all)).await?;
        if page.is_empty() {
            return Ok(all);
        }
        all.extend(page);
    }
}

pub(super) fn end(records: &[Record]) -> u64 {
    records.last().map_or(0, |last| last.seqs().end)
}

/// Compares events, because a store may split a run.
pub(super) async fn holds(who: &str, log: &dyn StoredLog, wanted: &[Record]) -> Result<(), Error> {
    let found = read_all(log).await.map_err(|error| error.context(who))?;
    same(format!("the number of events in {who}"), end(&found), end(wanted))?;
    let events = |record: &Record| record.events(0, true).collect::<Vec<_>>();
    let mut pairs = found.iter().flat_map(events).zip(wanted.iter().flat_map(events));
    pairs.try_for_each(|(a, b)| ensure(a == b, format_args!("event {} differs in {who}", b.seq)))
}

/// What a new reader finds.
pub(super) async fn stored(
    store: &dyn SessionStore,
    id: &str,
    wanted: &[Record],
) -> Result<(), Error> {
    holds("an inspected log", &*store.inspect(id).await?.1, wanted).await
}

pub(super) fn ensure(holds: bool, problem: impl Display) -> Result<(), Error> {
    if holds {
        Ok(())
    } else {
        Err(Error::new(dsh_core::code::NOT_CONFORMANT, problem.to_string()))
    }
}

pub(super) fn same<T: PartialEq + Debug>(
    what: impl Display,
    found: T,
    wanted: T,
) -> Result<(), Error> {
    ensure(found == wanted, format_args!("{what} is {found:?}, not {wanted:?}"))
}

pub(super) fn fails<T>(what: &str, outcome: Result<T, Error>, code: &str) -> Result<(), Error> {
    match outcome {
        Ok(_) => ensure(false, format_args!("{what} succeeded, and should give {code}")),
        Err(error) => same(format_args!("the code from {what} ({error})"), error.code(), code),
    }
}
