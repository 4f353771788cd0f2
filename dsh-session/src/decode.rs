//! Stored lines into records.

use std::fmt::Display;
use std::sync::Arc;

use dsh_core::Error;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::code::corrupt;
use crate::record::{Kind, Row, RowKind, Run};
use crate::{Payload, Record, SessionEvent, SurfaceOp, code, format3, legacy};

/// History does not depend on chunks, so one of an unknown shape is kept as a plugin's event is.
pub(crate) const CHUNK: &str = "assistant/chunk";

/// The formats that are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Zero,
    Three,
}

impl Format {
    pub(crate) fn numbered(version: impl Display) -> Result<Self, Error> {
        match version.to_string().as_str() {
            "0" => Ok(Self::Zero),
            "3" => Ok(Self::Three),
            other => Err(Error::new(
                code::SESSION_UNSUPPORTED,
                format!("the log has format {other}; this program reads formats 0 and 3"),
            )),
        }
    }
}

impl Record {
    /// Reads one line of the session with this id, and upgrades older shapes in memory.
    ///
    /// Fails with `SESSION_CORRUPT`.
    pub fn decode(line: &[u8], session_id: &str) -> Result<Self, Error> {
        record(object(line)?, session_id, Format::Zero)
    }
}

pub(crate) fn object(line: &[u8]) -> Result<Map<String, Value>, Error> {
    match serde_json::from_slice(line) {
        Err(_) if line.contains(&b'\\') => serde_json::from_slice(&dsh_core::mend_surrogates(line)),
        parsed => parsed,
    }
    // The parser sees one line, so its line number would pass for the file's.
    .map_err(|error| corrupt(error.to_string().replace(" at line 1 column ", " at column ")))
}

pub(crate) fn is_row(fields: &Map<String, Value>) -> bool {
    fields.get("type").is_some_and(|kind| RowKind::deserialize(kind).is_ok())
}

pub(crate) fn record(
    fields: Map<String, Value>,
    session_id: &str,
    format: Format,
) -> Result<Record, Error> {
    if format == Format::Three || !is_row(&fields) {
        return event(fields, session_id, format).map(|event| Record(Kind::Event(Arc::new(event))));
    }
    let row = Row::deserialize(&fields).map_err(corrupt)?;
    let run = Run::from_row(&row).ok_or_else(|| corrupt("a packed row is malformed"))?;
    Ok(Record(Kind::Run(Arc::new(run))))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Envelope {
    r#type: String,
    seq: u64,
    time: i64,
    data: Value,
    surface_op: Option<Value>,
    source_event_seqs: Option<Vec<u64>>,
    ignorable: Option<bool>,
}

fn event(
    mut fields: Map<String, Value>,
    session_id: &str,
    format: Format,
) -> Result<SessionEvent, Error> {
    if format == Format::Three {
        format3::respell(&mut fields)?;
    }
    if !fields.contains_key("data") {
        return Err(corrupt("an event has no `data`"));
    }
    let Envelope {
        r#type: mut kind,
        seq,
        time,
        mut data,
        surface_op,
        source_event_seqs,
        ignorable,
    } = serde_json::from_value(fields.into()).map_err(corrupt)?;
    if ignorable == Some(false) || seq == u64::MAX {
        return Err(corrupt("an event's `ignorable` or `seq` is out of range"));
    }
    if legacy::WITHDRAWN.contains(&kind.as_str()) {
        return Err(corrupt(format_args!("`{kind}` belongs to a format that was withdrawn")));
    }
    if format == Format::Zero {
        legacy::upgrade(&mut kind, &mut data, || {
            format!("{}{session_id}:{seq}", legacy::ID_PREFIX)
        });
    }
    if kind == "turn/end" && data.as_object().is_some_and(|fields| fields.len() > 2) {
        return Err(corrupt("`turn/end` holds more than `turn` and `reason`"));
    }
    let (payload, stored) = payload(kind, data, format)?;
    Ok(SessionEvent {
        surface_op: surface_op.map(|op| surface(&op)).transpose()?,
        sources: source_event_seqs,
        ignorable: ignorable.is_some(),
        stored,
        ..SessionEvent::new(seq, time, payload)
    })
}

/// The typed payload, and the data itself if the type would lose some of it.
fn payload(
    kind: String,
    data: Value,
    format: Format,
) -> Result<(Payload, Option<Box<Value>>), Error> {
    let foreign = match format {
        Format::Zero => kind == format3::SYSTEM_MESSAGE,
        Format::Three => format3::REMOVED.contains(&kind.as_str()),
    };
    if foreign || !Payload::TYPED.contains(&kind.as_str()) {
        return Ok((Payload::Plugin { kind: kind.into(), data }, None));
    }
    let mut tagged = Map::from_iter([("type".into(), kind.as_str().into()), ("data".into(), data)]);
    let payload = match Payload::deserialize(&tagged) {
        Ok(payload) => payload,
        Err(_) if kind == CHUNK => {
            let data = tagged.remove("data").unwrap_or_default();
            return Ok((Payload::Plugin { kind: kind.into(), data }, None));
        }
        Err(error) => return Err(corrupt(format_args!("`{kind}`: {error}"))),
    };
    let whole = serde_json::to_value(&payload)?.as_object() == Some(&tagged);
    Ok((payload, tagged.remove("data").filter(|_| !whole).map(Box::new)))
}

fn surface(op: &Value) -> Result<SurfaceOp, Error> {
    #[derive(Deserialize)]
    #[serde(tag = "op", rename_all = "lowercase", deny_unknown_fields)]
    enum Stored {
        Replace { start: u64, end: u64 },
    }
    if op == "append" {
        return Ok(SurfaceOp::Append);
    }
    let Stored::Replace { start, end } = Stored::deserialize(op).map_err(corrupt)?;
    Ok(SurfaceOp::Replace { start, end })
}
