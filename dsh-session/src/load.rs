//! A stored log into a session, with the repair of a turn that a crash left open.

use dsh_core::Error;
use tokio::runtime::Handle;

use crate::flush::Storage;
use crate::log::Log;
use crate::{EndReason, Header, Payload, Session, StoredLog, TornTail, code};

/// What opening a session found to be left over from a crash.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovery {
    /// Bytes after the last whole record.
    pub torn_tail: Option<TornTail>,
    /// The turn that was closed as `interrupted`.
    pub interrupted_turn: Option<u32>,
    /// The id of each call that was given a result, with `TOOL_OUTCOME_UNKNOWN` or
    /// `TOOL_NOT_STARTED`.
    pub closed_calls: Vec<(String, String)>,
}

impl Session {
    /// A read-only session from a log that [`SessionStore::inspect`](crate::SessionStore::inspect)
    /// gave. An open turn is closed in memory only. With no plugin to declare it, an event type
    /// that is unknown and not ignorable is `SESSION_UNSUPPORTED`.
    pub async fn inspect(header: Header, stored: Box<dyn StoredLog>) -> Result<Self, Error> {
        read_only(header, stored, &|_| false).await
    }

    /// The seq of the first event that was neither stored nor inherited when the session was opened.
    pub fn opened_at(&self) -> u64 {
        self.0.log.lock().loaded.max(self.header().seed_length.unwrap_or(0))
    }

    /// What was found when the session was opened.
    pub fn recovery(&self) -> Recovery {
        let torn_tail = self.0.storage.as_ref().and_then(|storage| storage.log.torn_tail());
        Recovery { torn_tail, ..self.0.log.lock().recovery.clone() }
    }
}

/// Says which event types plugins have declared.
pub(crate) type Known<'a> = &'a (dyn Fn(&str) -> bool + Sync);

pub(crate) async fn read_only(
    header: Header,
    stored: Box<dyn StoredLog>,
    known: Known<'_>,
) -> Result<Session, Error> {
    let mut log = load(&header.id, &*stored, known).await?;
    log.closed = true;
    Ok(Session::new(header, log, Some(Storage::read_only(stored, Handle::current())), None))
}

pub(crate) async fn load(id: &str, stored: &dyn StoredLog, known: Known<'_>) -> Result<Log, Error> {
    let mut log = Log::default();
    log.was_stored = true;
    loop {
        let records = stored.read(log.len).await?;
        if records.is_empty() {
            break;
        }
        for record in records {
            log.load(record, known)
                .map_err(|error| error.context(format_args!("cannot open `{id}`")))?;
            log.durable = log.len;
            log.trim();
        }
    }
    log.loaded = log.len;
    repair(&mut log).map_err(|error| {
        error.context(format_args!("cannot repair `{id}`")).with_code(code::SESSION_CORRUPT)
    })?;
    Ok(log)
}

fn repair(log: &mut Log) -> Result<(), Error> {
    let (turn, true) = log.fold.turn else { return Ok(()) };
    let mut seq = log.len;
    log.end_turn(EndReason::Interrupted, log.last().map(|last| last.time))?;
    log.recovery.interrupted_turn = Some(turn);
    while let Some(page) = log.page(seq, false).filter(|page| page.next > seq) {
        for event in &page.events {
            if let (Payload::ToolResult { error: Some(error), .. }, Some(result)) =
                (&event.payload, event.tool_result())
            {
                log.recovery.closed_calls.push((result.tool_call_id.clone(), error.code.clone()));
            }
        }
        seq = page.next;
    }
    Ok(())
}
