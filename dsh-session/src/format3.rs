//! The events of format 3, which is read but never written.

use dsh_core::Error;
use serde_json::{Map, Value};

use crate::code::corrupt;
use crate::{code, legacy};

pub(crate) const SYSTEM_MESSAGE: &str = "system/message";

/// Types that format 0 lacks. None bears on history, so each is read as ignorable.
const ADDED: [&str; 10] = [
    "assistant/attempt",
    "deliverables/presented",
    "feedback/message-delete",
    "feedback/message-put",
    "model/selection",
    "session-log-deepseek/delivery-accepted",
    "subagent/catalog",
    "subagent/model-selection-policy",
    "tool/ptc-dispatch",
    "tool/ptc-dispatch-start",
];

/// Types of format 0 that are unknown here.
pub(crate) const REMOVED: [&str; 4] =
    ["assistant/chunk", legacy::STEERING, "tool/code-dispatch", "tool/code-dispatch-start"];

/// Checks what only this format requires, and respells the envelope as that of format 0.
pub(crate) fn respell(fields: &mut Map<String, Value>) -> Result<(), Error> {
    check(fields)?;
    if ADDED.iter().any(|added| fields.get("type").is_some_and(|kind| kind == added)) {
        fields.entry("ignorable").or_insert(true.into());
    }
    if let Some(Value::Object(op)) = fields.get_mut("surfaceOp") {
        for (stored, read) in [("startSeq", "start"), ("endSeq", "end")] {
            if op.remove(stored).is_none_or(|seq| op.insert(read.into(), seq).is_some()) {
                return Err(corrupt("a replace must have just `op`, `startSeq` and `endSeq`"));
            }
        }
    }
    let seq = fields.get("seq").and_then(Value::as_u64).unwrap_or_default();
    if let Some(Value::Array(sources)) = fields.get_mut("sourceEventSeqs")
        && sources.iter().any(Value::is_array)
    {
        *sources = expand(sources, seq).ok_or_else(|| {
            corrupt("`sourceEventSeqs` with pairs must ascend through earlier events")
        })?;
    }
    Ok(())
}

fn check(fields: &Map<String, Value>) -> Result<(), Error> {
    let kind = fields.get("type").and_then(Value::as_str).unwrap_or_default();
    let data = |pointer| fields.get("data")?.pointer(pointer);
    let is_failure = || data("/message/content/0/isError").is_some_and(|flag| flag == true);
    match kind {
        "assistant/message" if fields.contains_key("sourceEventSeqs") => {
            Err(corrupt("an assistant's message cites no events in format 3"))
        }
        "request/header" if data("/header/system").is_some() => {
            Err(corrupt("a request's header holds no system prompt in format 3"))
        }
        "tool/result" if data("/error").is_some() && !is_failure() => {
            Err(corrupt("a result with `error` must have `isError`"))
        }
        _ if REMOVED.contains(&kind) && !fields.contains_key("ignorable") => {
            Err(Error::new(code::SESSION_UNSUPPORTED, format!("`{kind}` is unknown in format 3")))
        }
        _ => Ok(()),
    }
}

/// Each range is checked before it is expanded, so the list is never longer than the log.
fn expand(items: &[Value], own_seq: u64) -> Option<Vec<Value>> {
    let (mut seqs, mut lowest) = (Vec::new(), 0);
    for item in items {
        let (first, last) = match item.as_array().map(Vec::as_slice) {
            Some([first, last]) => (first.as_u64()?, last.as_u64()?),
            _ => (item.as_u64()?, item.as_u64()?),
        };
        if !(lowest <= first && first <= last && last < own_seq) {
            return None;
        }
        seqs.extend((first..=last).map(Value::from));
        lowest = last + 1;
    }
    Some(seqs)
}
