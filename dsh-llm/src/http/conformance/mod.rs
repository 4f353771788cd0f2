//! Checks that an adapter for an HTTP API keeps the contract that agents rely on.
//!
//! A [`Dialect`] says how the vendor's server writes a reply, and [`check_adapter`] plays that server.

mod failures;
mod fixture;
mod replies;
mod requests;
mod server;

use std::time::Duration;

use dsh_core::{Error, contain_async};
use serde_json::json;

use crate::{LlmAdapter, ToolCall, Usage};

/// Far more than any check takes.
const PATIENCE: Duration = Duration::from_secs(120);

/// An adapter, and the way in which its server talks.
pub trait Dialect {
    /// The adapter, for a server at this URL that answers on every path. The key comes with each
    /// request: see [`Request::key`](crate::Request::key).
    fn adapter(&self, base_url: &str) -> Result<impl LlmAdapter, Error>;

    /// The whole body in which the server streams this reply.
    fn stream(&self, reply: &Sample) -> String;

    /// The body of a refusal. By default it is `{"error": {"code": status, "message": message}}`.
    fn error(&self, status: u16, message: &str) -> String {
        json!({ "error": { "code": status, "message": message } }).to_string()
    }
}

/// A reply for a [`Dialect`] to write out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// The text, in pieces that are each an event. There may be none.
    pub text: Vec<String>,
    /// The calls that follow the text. The arguments of each are a JSON object.
    pub calls: Vec<ToolCall>,
    /// The counts of input and output. Nothing is cached.
    pub usage: Usage,
    /// Whether the output limit ended it.
    pub hit_limit: bool,
}

/// Runs every check, each with a new adapter against a server of its own on loopback.
///
/// It fails with `NOT_CONFORMANT`, and a message that has a line for each failed check. An
/// adapter that panics, or takes two minutes over a check, fails that check. The runtime needs I/O
/// and a clock that is not paused.
pub async fn check_adapter(dialect: &impl Dialect) -> Result<(), Error> {
    let mut failed = String::new();
    macro_rules! checks {
        ($($name:literal $check:path,)*) => {$(
            if let Err(error) = bounded(Box::pin($check(dialect))).await {
                failed += &format!("\n- {}: {error}", $name);
            }
        )*};
    }
    checks! {
        "text arrives whole" replies::text,
        "a reply may be split anywhere" replies::split,
        "a tool call arrives whole" replies::one_call,
        "several calls stay apart" replies::several_calls,
        "usage is reported" replies::usage,
        "the output limit is reported" replies::output_limit,
        "a cut stream fails" failures::cut,
        "a refused key is AUTH" failures::auth,
        "a rate limit keeps its wait" failures::rate_limit,
        "a server's error is SERVER" failures::server_error,
        "an overflow is CONTEXT_WINDOW_EXCEEDED" failures::overflow,
        "no failure shows the key" failures::secrecy,
        "the key is sent" requests::key,
        "the request is sent whole" requests::content,
        "dropping the stream closes the connection" requests::dropping,
        "one call is one attempt" requests::one_attempt,
    }
    fixture::ensure(failed.is_empty(), format_args!("the adapter fails these checks:{failed}"))
}

async fn bounded(check: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    contain_async(fixture::within(PATIENCE, "it did not end", check)).await??
}
