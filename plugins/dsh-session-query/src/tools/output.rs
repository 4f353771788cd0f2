//! What a model reads. Every part is bounded, and says when it was cut.

use std::sync::Arc;

use dsh_core::Error;
use dsh_session::{Header, SessionEvent};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::entry::text_of;
use crate::words::snippet;
use crate::{EventTrace, Found, Hit, Lineage};

const MAX_ITEMS: usize = 100;
const MAX_EVENT_BYTES: usize = 64 * 1024;

pub(super) fn found(found: &Found) -> Value {
    let hit = |hit: &Hit| {
        json!({
            "session_id": hit.session.id,
            "seq": hit.seq,
            "time": date(hit.time),
            "type": hit.kind,
            "surface": hit.surface,
            "snippet": hit.snippet,
        })
    };
    json!({
        "hits": list(&found.hits, hit),
        "more": found.next.is_some(),
        "unreadable_sessions": list(&found.skipped, |skipped| json!(skipped.id)),
    })
}

pub(super) fn lineage(lineage: &Lineage) -> Value {
    let session = |header: &Header| {
        json!({
            "session_id": header.id,
            "created_at": date(header.created_at),
            "parent_session_id": header.parent_session,
        })
    };
    json!({
        "session": session(&lineage.session),
        "ancestors": list(&lineage.ancestors, session),
        "complete": lineage.complete,
        "descendants": list(&lineage.descendants, session),
    })
}

pub(super) fn trace(trace: &EventTrace) -> Value {
    let seqs = |seqs: &[u64]| list(seqs, |seq| json!(seq));
    json!({
        "event": outline(&trace.event),
        "surface": trace.surface,
        "replaced": seqs(&trace.replaced),
        "replaced_by": seqs(&trace.replaced_by),
        "cites": seqs(&trace.cites),
        "cited_by": seqs(&trace.cited_by),
    })
}

pub(super) fn window(events: &[Arc<SessionEvent>], seq: u64) -> Result<Value, Error> {
    let (mut before, mut target, mut after) = (Vec::new(), Value::Null, Vec::new());
    for event in events {
        match event.seq.cmp(&seq) {
            std::cmp::Ordering::Less => before.push(outline(event)),
            std::cmp::Ordering::Equal => target = whole(event)?,
            std::cmp::Ordering::Greater => after.push(outline(event)),
        }
    }
    Ok(json!({ "before": before, "event": target, "after": after }))
}

/// The event as it is logged or, if that is too large, the start of its text.
fn whole(event: &SessionEvent) -> Result<Value, Error> {
    let line = serde_json::to_string(event)?;
    if line.len() <= MAX_EVENT_BYTES {
        return Ok(serde_json::to_value(event)?);
    }
    let mut text = Some(text_of(event)).filter(|text| !text.is_empty()).unwrap_or(line);
    text.truncate(text.floor_char_boundary(MAX_EVENT_BYTES));
    let time = date(event.time);
    Ok(json!({ "seq": event.seq, "time": time, "type": event.kind(), "text": text, "cut": true }))
}

fn outline(event: &SessionEvent) -> Value {
    let text = snippet(&text_of(event), 0);
    json!({ "seq": event.seq, "time": date(event.time), "type": event.kind(), "text": text })
}

fn list<T>(items: &[T], show: impl Fn(&T) -> Value) -> Value {
    let more = (items.len() > MAX_ITEMS).then(|| json!("and more"));
    items.iter().take(MAX_ITEMS).map(show).chain(more).collect()
}

fn date(milliseconds: i64) -> Option<String> {
    Timestamp::from_millisecond(milliseconds).ok().map(|time| time.to_string())
}
