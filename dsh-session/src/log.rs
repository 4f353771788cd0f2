//! The events that are in memory, behind the session's lock.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use dsh_core::Error;
use dsh_llm::Chunk;

use crate::event::PLUGIN_TYPES;
use crate::fold::Fold;
use crate::header::now;
use crate::record::{Delta, Kind, Run};
use crate::{
    Payload, Record, Recovery, SessionEvent, SurfaceOp, code, decode, faithful, legacy, limits,
};

/// How many records stay in memory once they are durable. Older ones are read from the store.
const WINDOW: usize = 256;

/// The most events that a reader takes under the lock.
const PAGE: usize = 256;

#[derive(Default)]
pub(crate) struct Log {
    records: VecDeque<Record>,
    /// Deltas after the last record, to which more may be added.
    open_run: Option<Run>,
    pub(crate) len: u64,
    /// How many events the store holds.
    pub(crate) durable: u64,
    pub(crate) fold: Fold,
    /// The chunks of the latest attempt, and whether its finish has come.
    attempt: (Vec<Range<u64>>, bool),
    /// Old events whose id only the fold knows, so that the store's copy is not the last word.
    adopted: HashMap<u64, Arc<SessionEvent>>,
    /// Whether a request header was logged since the session was opened.
    pub(crate) announced: bool,
    pub(crate) closed: bool,
    pub(crate) flush_scheduled: bool,
    /// Whether it was read from a store.
    pub(crate) was_stored: bool,
    /// How many events that gave.
    pub(crate) loaded: u64,
    pub(crate) recovery: Recovery,
    /// When the projections were last saved: the log's length then.
    pub(crate) cached_at: u64,
}

/// Events from some seq on.
pub(crate) struct Page {
    pub(crate) events: Vec<Arc<SessionEvent>>,
    /// Where the next page begins.
    pub(crate) next: u64,
}

impl Page {
    pub(crate) fn of<'a>(
        records: impl Iterator<Item = &'a Record>,
        from: u64,
        deltas: bool,
        most: usize,
    ) -> Self {
        let mut page = Self { events: Vec::new(), next: from };
        for record in records {
            match &record.0 {
                // Every projection passes here, so the usual record is spared the general iterator.
                Kind::Event(event) if event.seq >= from && Delta::of(event).is_none() => {
                    page.events.push(event.clone());
                    page.next = event.seq + 1;
                }
                Kind::Run(run) if !deltas => page.next = run.end().max(page.next),
                _ => page.take(record.events(from, deltas), record.seqs().end, most),
            }
            if page.events.len() == most {
                break;
            }
        }
        page
    }

    fn take(&mut self, events: impl Iterator<Item = Arc<SessionEvent>>, end: u64, most: usize) {
        self.events.extend(events.take(most - self.events.len()));
        let stopped_at = self.events.last().filter(|_| self.events.len() == most);
        self.next = stopped_at.map_or(end.max(self.next), |last| last.seq + 1);
    }
}

pub(crate) fn refused(problem: impl std::fmt::Display) -> Error {
    Error::new(code::INVALID_EVENT, format!("the log refused an event: {problem}"))
}

/// What a new event must pass so that its line reads back.
pub(crate) fn check_writable(event: &SessionEvent) -> Result<(), String> {
    limits::check(event)?;
    event.message().map_or(Ok(()), faithful::check)
}

impl Log {
    /// An event that would be next.
    pub(crate) fn draft(&self, payload: Payload) -> SessionEvent {
        let mut event = SessionEvent::new(self.len, now(), payload);
        event.surface_op = event.message().map(|_| SurfaceOp::Append);
        event
    }

    pub(crate) fn append(&mut self, payload: Payload) -> Result<u64, Error> {
        self.commit(self.draft(payload))
    }

    pub(crate) fn commit(&mut self, event: SessionEvent) -> Result<u64, Error> {
        let event = Arc::new(event);
        let accepted = check_writable(&event).and_then(|()| self.fold.accept(&event));
        accepted.map_err(|problem| refused(format_args!("`{}`: {problem}", event.kind())))?;
        self.seal();
        self.records.push_back(Record(Kind::Event(event)));
        self.len += 1;
        Ok(self.len - 1)
    }

    pub(crate) fn append_chunk(
        &mut self,
        turn: u32,
        step: u32,
        chunk: &Chunk,
    ) -> Result<(), Error> {
        let seq = self.len;
        match Delta::new(turn, step, chunk).filter(Delta::is_small) {
            Some(delta) => self.push_delta(now(), &delta),
            None => {
                self.append(Payload::AssistantChunk { turn, step, chunk: chunk.clone() })?;
            }
        }
        let (seqs, finished) = &mut self.attempt;
        if std::mem::replace(finished, matches!(chunk, Chunk::Finish { .. })) {
            seqs.clear();
        }
        match seqs.last_mut() {
            Some(last) if last.end == seq => last.end += 1,
            _ => seqs.push(seq..seq + 1),
        }
        Ok(())
    }

    /// Adds a copy of another log's event, if it is a plain delta.
    pub(crate) fn pack(&mut self, event: &SessionEvent) -> bool {
        let plain = event.stored.is_none() && !event.ignorable;
        let delta = Delta::of(event).filter(|delta| plain && delta.is_small());
        delta.map(|delta| self.push_delta(event.time, &delta)).is_some()
    }

    fn push_delta(&mut self, time: i64, delta: &Delta<'_>) {
        if !self.open_run.as_mut().is_some_and(|run| run.extend(time, delta)) {
            self.seal();
            self.open_run = Some(Run::new(self.len, time, delta));
        }
        self.len += 1;
    }

    pub(crate) fn last(&self) -> Option<Arc<SessionEvent>> {
        self.page(self.len.checked_sub(1)?, true)?.events.pop()
    }

    /// The seqs of the latest attempt's chunks.
    pub(crate) fn attempt(&self) -> Vec<u64> {
        self.attempt.0.iter().cloned().flatten().collect()
    }

    pub(crate) fn forget_attempt(&mut self) {
        self.attempt = Default::default();
    }

    /// Takes in a record of an existing log. `declared` says which further event types this program knows.
    pub(crate) fn load(
        &mut self,
        mut record: Record,
        declared: &dyn Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let seqs = record.seqs();
        let at = |problem: &str| format!("event {}: {problem}", seqs.start);
        if seqs.start != self.len {
            return Err(code::corrupt(at(&format!("event {} should be here", self.len))));
        }
        if let Kind::Event(event) = &mut record.0 {
            if let Payload::Plugin { kind, .. } = &event.payload
                && kind != decode::CHUNK
                && !(event.ignorable || PLUGIN_TYPES.contains(&&**kind) || declared(kind))
            {
                let problem = format!("`{kind}` is unknown; mount the plugin that wrote it");
                return Err(Error::new(code::SESSION_UNSUPPORTED, at(&problem)));
            }
            self.adopt_legacy_id(event);
            self.fold.accept(event).map_err(|problem| code::corrupt(at(&problem)))?;
        }
        self.seal();
        self.records.push_back(record);
        self.len = seqs.end;
        Ok(())
    }

    /// An old replacing result has no id, and takes that of the message which it replaces.
    fn adopt_legacy_id(&mut self, event: &mut Arc<SessionEvent>) {
        if let Some(SurfaceOp::Replace { start, .. }) = event.surface_op
            && let SessionEvent { payload: Payload::ToolResult { message, .. }, stored, .. } =
                Arc::make_mut(event)
            && message.id().starts_with(legacy::ID_PREFIX)
            && let Some(old) = self.fold.surface.iter().rfind(|node| node.seq == start)
        {
            *message = message.with_id(old.message.id());
            if let Some(id) = stored.as_mut().and_then(|data| data.pointer_mut("/message/id")) {
                *id = message.id().into();
            }
            self.adopted.insert(event.seq, event.clone());
        }
    }

    /// Makes a page from the store agree with what was loaded.
    pub(crate) fn restore_ids(&self, page: &mut Page) {
        for event in &mut page.events {
            if let Some(adopted) = self.adopted.get(&event.seq) {
                *event = adopted.clone();
            }
        }
    }

    /// The records that the store does not hold yet.
    pub(crate) fn unflushed(&mut self) -> Vec<Record> {
        self.seal();
        self.records.range(self.position(self.durable)..).cloned().collect()
    }

    /// Whether enough durable records have gathered that [`trim`](Self::trim) is due.
    pub(crate) fn is_crowded(&self) -> bool {
        self.position(self.durable) > WINDOW + WINDOW / 4
    }

    pub(crate) fn trim(&mut self) {
        self.records.drain(..self.position(self.durable).saturating_sub(WINDOW));
    }

    /// `None` if the events at `from` are no longer in memory.
    pub(crate) fn page(&self, from: u64, deltas: bool) -> Option<Page> {
        if self.records.front().is_some_and(|oldest| from < oldest.seqs().start) {
            return None;
        }
        let mut page = Page::of(self.records.range(self.position(from)..), from, deltas, PAGE);
        if let Some(run) = self.open_run.as_ref().filter(|_| page.events.len() < PAGE) {
            let start = if deltas { from } else { run.end() };
            page.take(run.events(start).map(Arc::new), run.end(), PAGE);
        }
        Some(page)
    }

    /// The first record that holds `seq` or a later event.
    fn position(&self, seq: u64) -> usize {
        self.records.partition_point(|record| record.seqs().end <= seq)
    }

    fn seal(&mut self) {
        self.records.extend(self.open_run.take().map(|run| Record(Kind::Run(Arc::new(run)))));
    }
}
