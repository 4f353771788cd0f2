//! The calls of a script's tools: which were judged, and what a running one may call.

use std::collections::HashSet;

use dsh_core::Error;
use dsh_tools::code::TOOL_DENIED;
use dsh_tools::{Call, CallContext};
use parking_lot::Mutex;
use serde_json::{Value, json};

/// The calls of a version's tools that its listeners have seen, and that have not yet started.
#[derive(Default)]
pub(crate) struct Judged(Mutex<HashSet<(Option<String>, String)>>);

impl Judged {
    pub(crate) fn note(&self, call: &Call) {
        self.0.lock().insert(Self::key(call));
    }

    pub(crate) fn take(&self, call: &Call) -> bool {
        self.0.lock().remove(&Self::key(call))
    }

    fn key(call: &Call) -> (Option<String>, String) {
        (call.session().map(|session| session.id().into()), call.id().into())
    }
}

/// A running call of a script's tool, through which it calls others.
pub(crate) struct Caller {
    pub(crate) cx: CallContext,
    /// A script has no other way to have an effect, so this makes `sideEffectFree` true.
    pub(crate) may_call: bool,
    /// A policy that redacts a result's text leaves its value as it was.
    pub(crate) reads_values: bool,
}

impl Caller {
    pub(crate) async fn call(&self, name: &str, arguments: Value) -> Result<Value, Error> {
        if !self.may_call {
            return Err(Error::new(
                TOOL_DENIED,
                "a tool that is `sideEffectFree` can call no other",
            ));
        }
        let outcomes = self.cx.call_tools([(name, arguments)]).await?;
        let Some(outcome) = outcomes.first() else { return Ok(Value::Null) };
        let text = outcome.text();
        match outcome.result() {
            Ok(value) if self.reads_values => Ok(json!({ "text": text, "value": value })),
            Ok(_) => Ok(json!({ "text": text })),
            Err(error) => {
                let message = text.strip_prefix("Error: ").unwrap_or(&text);
                Err(Error::new(error.code().to_owned(), message))
            }
        }
    }
}
