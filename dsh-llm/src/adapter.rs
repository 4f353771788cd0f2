//! The seam between dsh and one vendor's API.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::stream::BoxStream;

use crate::{Chunk, Failure, KeyUse, Modality, Request, RetryPolicy, StructuredOutput};

/// An adapter's reply: deltas and then a finish. An `Err` ends it as a failure.
pub type ChunkStream = BoxStream<'static, Result<Chunk, Failure>>;

/// Translates between dsh's messages and one vendor's API.
#[async_trait]
pub trait LlmAdapter: Send + Sync + 'static {
    /// Makes one attempt; retrying is a plugin's job. On cancellation this future or its stream
    /// is dropped, which must close the connection.
    ///
    /// In the request's messages, each call is followed by its one result.
    async fn stream(&self, request: Request) -> Result<ChunkStream, Failure>;

    /// The ids of the models that it knows. This is advice: others are sent too.
    fn models(&self) -> Vec<String> {
        Vec::new()
    }

    /// What it knows about a model.
    fn model_info(&self, _model: &str) -> ModelInfo {
        ModelInfo::default()
    }

    /// Which failures are worth another attempt, and when.
    fn retry_policy(&self) -> RetryPolicy {
        RetryPolicy::default()
    }

    /// The key that it asks [`Request::key`] for, so that a host can tell whether it is set.
    fn key_use(&self) -> KeyUse {
        KeyUse::None
    }
}

/// For an adapter that is chosen at run time, or that its owner keeps a handle on.
#[async_trait]
impl<A: LlmAdapter + ?Sized> LlmAdapter for Arc<A> {
    async fn stream(&self, request: Request) -> Result<ChunkStream, Failure> {
        A::stream(self, request).await
    }

    fn models(&self) -> Vec<String> {
        A::models(self)
    }

    fn model_info(&self, model: &str) -> ModelInfo {
        A::model_info(self, model)
    }

    fn retry_policy(&self) -> RetryPolicy {
        A::retry_policy(self)
    }

    fn key_use(&self) -> KeyUse {
        A::key_use(self)
    }
}

/// Facts about one model. All are optional.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The most tokens of a request and its reply together.
    pub context_window: Option<u64>,
    /// The output limit when the caller sets none.
    pub default_max_tokens: Option<u64>,
    /// The reasoning efforts that it takes. `None` lets any through.
    pub reasoning_efforts: Option<Vec<String>>,
    /// The effort when the caller sets none.
    pub default_reasoning_effort: Option<String>,
    /// The kinds of input that it takes.
    pub input_modalities: Option<Vec<Modality>>,
    /// When it takes a [`Request::response_format`].
    pub structured_output: StructuredOutput,
}

impl ModelInfo {
    /// The default output limit in a window of this size. Servers count it against the window, so
    /// one that would take more than half becomes an eighth.
    pub fn max_tokens_within(&self, window: u64) -> Option<u64> {
        self.default_max_tokens
            .map(|most| if most > window / 2 { window.div_ceil(8) } else { most })
    }
}
