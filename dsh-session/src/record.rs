//! The unit of storage: one event, or a packed run of deltas.

use std::sync::Arc;

use dsh_core::Error;
use dsh_llm::Chunk;
use serde::{Deserialize, Serialize};

use crate::{Payload, SessionEvent, code};

const MAX_RUN_MEMBERS: usize = 4096;
const MAX_RUN_BYTES: usize = 1024 * 1024;

/// Shorter runs take less room as plain events.
const MIN_ROW_MEMBERS: usize = 3;

/// What a [`SessionStore`](crate::SessionStore) keeps: one event, or a run of a reply's deltas.
#[derive(Clone, Debug)]
pub struct Record(pub(crate) Kind);

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Event(Arc<SessionEvent>),
    Run(Arc<Run>),
}

impl Record {
    /// The seqs of its events.
    pub fn seqs(&self) -> std::ops::Range<u64> {
        match &self.0 {
            Kind::Event(event) => event.seq..event.seq + 1,
            Kind::Run(run) => run.seq..run.end(),
        }
    }

    /// Appends its lines, each with its newline.
    ///
    /// Fails with `SESSION_READ_ONLY` on a system message of format 3, which has no such line.
    pub fn encode(&self, lines: &mut Vec<u8>) -> Result<(), Error> {
        fn line(lines: &mut Vec<u8>, value: &impl Serialize) -> Result<(), Error> {
            serde_json::to_writer(&mut *lines, value)?;
            lines.push(b'\n');
            Ok(())
        }
        match &self.0 {
            Kind::Event(event) if matches!(event.payload, Payload::SystemMessage { .. }) => {
                let message = "events of format 3 cannot be copied; resume the session first";
                Err(Error::new(code::SESSION_READ_ONLY, message))
            }
            Kind::Event(event) => line(lines, event),
            Kind::Run(run) if run.members.len() >= MIN_ROW_MEMBERS => line(lines, &run.to_row()),
            Kind::Run(run) => run.events(run.seq).try_for_each(|event| line(lines, &event)),
        }
    }

    /// Its events from seq `from` on.
    pub(crate) fn events(
        &self,
        from: u64,
        deltas: bool,
    ) -> impl Iterator<Item = Arc<SessionEvent>> {
        let (event, run) = match &self.0 {
            Kind::Event(event) if deltas || Delta::of(event).is_none() => (Some(event), None),
            Kind::Run(run) if deltas => (None, Some(run)),
            _ => (None, None),
        };
        let expanded = run.into_iter().flat_map(move |run| run.events(from)).map(Arc::new);
        event.filter(|event| event.seq >= from).cloned().into_iter().chain(expanded)
    }
}

/// What the members of a run agree on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Shape<S> {
    kind: RowKind,
    turn: u32,
    step: u32,
    index: u32,
    id: Option<S>,
    name: Option<S>,
}

/// A chunk that can join a run.
pub(crate) struct Delta<'a> {
    shape: Shape<&'a str>,
    text: &'a str,
}

impl<'a> Delta<'a> {
    pub(crate) fn new(turn: u32, step: u32, chunk: &'a Chunk) -> Option<Self> {
        let (kind, index, text, id, name) = match chunk {
            Chunk::TextDelta { index, text } => (RowKind::Text, index, text, None, None),
            Chunk::ReasoningDelta { index, text } => (RowKind::Reasoning, index, text, None, None),
            Chunk::ToolCallDelta { index, id, name, arguments_delta } => {
                (RowKind::ToolCall, index, arguments_delta, Some(id.as_str()), name.as_deref())
            }
            _ => return None,
        };
        Some(Self { shape: Shape { kind, turn, step, index: *index, id, name }, text })
    }

    /// Whether a run that holds it stays far below the limit on a line.
    pub(crate) fn is_small(&self) -> bool {
        let labels = self.shape.id.into_iter().chain(self.shape.name).map(str::len);
        self.text.len() + labels.sum::<usize>() <= MAX_RUN_BYTES
    }

    pub(crate) fn of(event: &'a SessionEvent) -> Option<Self> {
        match &event.payload {
            Payload::AssistantChunk { turn, step, chunk } => Self::new(*turn, *step, chunk),
            _ => None,
        }
    }
}

/// Consecutive deltas of one block, in two allocations.
#[derive(Debug)]
pub(crate) struct Run {
    seq: u64,
    shape: Shape<Box<str>>,
    text: String,
    /// Each member's time, and where its text ends.
    members: Vec<(i64, usize)>,
}

impl Run {
    pub(crate) fn new(seq: u64, time: i64, first: &Delta<'_>) -> Self {
        let Shape { kind, turn, step, index, id, name } = first.shape;
        let shape =
            Shape { kind, turn, step, index, id: id.map(Box::from), name: name.map(Box::from) };
        Self { seq, shape, text: first.text.into(), members: vec![(time, first.text.len())] }
    }

    /// Adds a member, unless it does not belong or the run is full.
    pub(crate) fn extend(&mut self, time: i64, delta: &Delta<'_>) -> bool {
        let fits = self.members.len() < MAX_RUN_MEMBERS
            && self.text.len() < MAX_RUN_BYTES
            && self.members.last().is_some_and(|(last, _)| time.checked_sub(*last).is_some())
            && self.shape() == delta.shape;
        if fits {
            self.push(time, delta.text);
        }
        fits
    }

    pub(crate) fn end(&self) -> u64 {
        self.seq + self.members.len() as u64
    }

    pub(crate) fn events(&self, from: u64) -> impl Iterator<Item = SessionEvent> {
        let Shape { kind, turn, step, index, id, name } = self.shape();
        (from.max(self.seq)..self.end()).filter_map(move |seq| {
            let (time, text) = self.member((seq - self.seq) as usize)?;
            let chunk = match kind {
                RowKind::Text => Chunk::TextDelta { index, text: text.into() },
                RowKind::Reasoning => Chunk::ReasoningDelta { index, text: text.into() },
                RowKind::ToolCall => Chunk::ToolCallDelta {
                    index,
                    id: id?.into(),
                    name: name.map(String::from),
                    arguments_delta: text.into(),
                },
            };
            Some(SessionEvent::new(seq, time, Payload::AssistantChunk { turn, step, chunk }))
        })
    }

    pub(crate) fn from_row(row: &Row<'_>) -> Option<Self> {
        let RowData { turn, step, index, id, name, ref dt, ref texts, ref args } = row.data;
        let pieces = match (row.kind, texts, args, id, name) {
            (RowKind::ToolCall, None, Some(args), Some(_), _) => args,
            (RowKind::Text | RowKind::Reasoning, Some(texts), None, None, None) => texts,
            _ => return None,
        };
        let (first, rest) = pieces.split_first().filter(|(_, rest)| rest.len() == dt.len())?;
        row.seq0.checked_add(pieces.len() as u64)?;
        let shape = Shape { kind: row.kind, turn, step, index, id, name };
        let (mut run, mut time) =
            (Self::new(row.seq0, row.time0, &Delta { shape, text: first }), row.time0);
        for (gap, text) in dt.iter().zip(rest) {
            time = time.checked_add(*gap)?;
            run.push(time, text);
        }
        Some(run)
    }

    fn to_row(&self) -> Row<'_> {
        let Shape { kind, turn, step, index, id, name } = self.shape();
        let pieces = (0..self.members.len()).filter_map(|k| Some(self.member(k)?.1)).collect();
        let (texts, args) = if id.is_some() { (None, Some(pieces)) } else { (Some(pieces), None) };
        let times = self.members.iter().map(|(time, _)| *time);
        let dt = times.clone().zip(times.clone().skip(1)).map(|(a, b)| b - a).collect();
        let data = RowData { turn, step, index, id, name, dt, texts, args };
        Row { kind, seq0: self.seq, time0: times.take(1).sum(), data }
    }

    fn shape(&self) -> Shape<&str> {
        let Shape { kind, turn, step, index, ref id, ref name } = self.shape;
        Shape { kind, turn, step, index, id: id.as_deref(), name: name.as_deref() }
    }

    fn push(&mut self, time: i64, text: &str) {
        self.text.push_str(text);
        self.members.push((time, self.text.len()));
    }

    fn member(&self, position: usize) -> Option<(i64, &str)> {
        let before = position.checked_sub(1).and_then(|before| self.members.get(before));
        let (time, end) = *self.members.get(position)?;
        Some((time, self.text.get(before.map_or(0, |(_, end)| *end)..end)?))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum RowKind {
    #[serde(rename = "text-chunks")]
    Text,
    #[serde(rename = "reasoning-chunks")]
    Reasoning,
    #[serde(rename = "tool-call-chunks")]
    ToolCall,
}

/// A run as one line.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Row<'a> {
    #[serde(rename = "type")]
    kind: RowKind,
    seq0: u64,
    time0: i64,
    #[serde(borrow)]
    data: RowData<'a>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RowData<'a> {
    turn: u32,
    step: u32,
    index: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    dt: Vec<i64>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    texts: Option<Vec<&'a str>>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    args: Option<Vec<&'a str>>,
}
