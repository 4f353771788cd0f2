//! A model that follows a script, for tests and examples.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Chunk, ChunkStream, Failure, FinishReason, LlmAdapter, ModelInfo, Request};
use crate::{RetryPolicy, Usage};

/// An adapter that needs no key or network. Clones share one script.
///
/// It is retried like any other, but with waits of a millisecond.
///
/// ```
/// use dsh_llm::{ScriptedModel, ScriptedReply};
///
/// let model = ScriptedModel::new([
///     ScriptedReply::call("track", serde_json::json!({ "id": 7 })),
///     ScriptedReply::text("It has shipped."),
/// ]);
/// assert_eq!(model.remaining(), 2);
/// ```
#[derive(Clone)]
pub struct ScriptedModel(Arc<Script>);

type Answer = Box<dyn Fn(&Request) -> ScriptedReply + Send + Sync>;

#[derive(Default)]
struct Script {
    replies: Mutex<VecDeque<ScriptedReply>>,
    requests: Mutex<Vec<Request>>,
    answer: Option<Answer>,
    info: Mutex<ModelInfo>,
}

impl ScriptedModel {
    /// Gives these replies in order, and keeps the requests. One request too many fails with
    /// `SCRIPT_EXHAUSTED`.
    pub fn new(replies: impl IntoIterator<Item = ScriptedReply>) -> Self {
        let replies = Mutex::new(replies.into_iter().collect());
        Self(Arc::new(Script { replies, ..Script::default() }))
    }

    /// Computes each reply from its request, and keeps nothing.
    pub fn from_fn(answer: impl Fn(&Request) -> ScriptedReply + Send + Sync + 'static) -> Self {
        Self(Arc::new(Script { answer: Some(Box::new(answer)), ..Script::default() }))
    }

    /// Claims these facts for every model, such as structured output.
    #[must_use]
    pub fn with_info(self, info: ModelInfo) -> Self {
        *self.0.info.lock() = info;
        self
    }

    /// Adds a reply to the end of the script.
    pub fn push(&self, reply: ScriptedReply) {
        self.0.replies.lock().push_back(reply);
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.0.requests.lock().clone()
    }

    /// How many replies have not been asked for.
    pub fn remaining(&self) -> usize {
        self.0.replies.lock().len()
    }
}

#[async_trait]
impl LlmAdapter for ScriptedModel {
    async fn stream(&self, mut request: Request) -> Result<ChunkStream, Failure> {
        let scripted = self.0.replies.lock().pop_front();
        let reply = match &self.0.answer {
            Some(answer) => scripted.unwrap_or_else(|| answer(&request)),
            None => {
                // The caller's context would keep its kernel alive.
                request.caller = None;
                let mut requests = self.0.requests.lock();
                requests.push(request);
                scripted.ok_or_else(|| {
                    let message = format!("the script has no reply for request {}", requests.len());
                    Failure::new("SCRIPT_EXHAUSTED", message)
                })?
            }
        };
        let chunks = stream::iter(reply.chunks).map(Ok);
        Ok(match reply.ending {
            Some(ending) => chunks.chain(stream::iter([ending])).boxed(),
            None => chunks.chain(stream::pending()).boxed(),
        })
    }

    fn model_info(&self, _: &str) -> ModelInfo {
        self.0.info.lock().clone()
    }

    fn retry_policy(&self) -> RetryPolicy {
        let mut policy = RetryPolicy::default();
        (policy.backoff.initial_delay_ms, policy.backoff.max_delay_ms) = (1, 1);
        policy
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedModel").field("remaining", &self.remaining()).finish()
    }
}

/// One reply of a [`ScriptedModel`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ScriptedReply {
    chunks: Vec<Chunk>,
    /// `None` never ends.
    ending: Option<Result<Chunk, Failure>>,
}

impl ScriptedReply {
    /// Says this, a word to a chunk.
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::chunks(text.as_ref().split_inclusive(' ').map(Chunk::text))
    }

    /// Calls a tool.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::chunks([]).and_call(name, arguments)
    }

    /// Fails before saying anything.
    pub fn failure(failure: Failure) -> Self {
        Self::chunks([]).then_fail(failure)
    }

    /// Sends exactly these chunks, then stops.
    pub fn chunks(chunks: impl IntoIterator<Item = Chunk>) -> Self {
        Self { chunks: chunks.into_iter().collect(), ending: Some(Ok(Chunk::stop())) }
    }

    /// Also calls a tool, in the same step.
    pub fn and_call(mut self, name: &str, arguments: Value) -> Self {
        let labels = self.chunks.iter().filter_map(|chunk| match chunk {
            Chunk::ToolCallDelta { index, .. } | Chunk::BlockEnd { index, .. } => Some(*index),
            _ => None,
        });
        let label = labels.max().map_or(0, |last| last.wrapping_add(1));
        self.chunks.push(Chunk::tool_call(label, "", name, arguments.to_string()));
        self
    }

    /// Reports these token counts.
    pub fn with_usage(mut self, input_tokens: u64, output_tokens: u64) -> Self {
        self.chunks.push(Chunk::usage(Usage::new(input_tokens, output_tokens)));
        self
    }

    /// Ends at the output limit.
    pub fn then_truncate(self) -> Self {
        Self { ending: Some(Ok(Chunk::finish(FinishReason::MaxTokens))), ..self }
    }

    /// Ends in a failure.
    pub fn then_fail(self, failure: Failure) -> Self {
        Self { ending: Some(Err(failure)), ..self }
    }

    /// Never ends, so that a test can cancel in mid-stream.
    pub fn then_stall(self) -> Self {
        Self { ending: None, ..self }
    }
}
