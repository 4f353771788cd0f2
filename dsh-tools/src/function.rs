//! Closures as tools.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Access, Call, CallContext, Tool, ToolError, code};

/// Makes a tool of a closure. The model reads a returned string as it is, and anything else as
/// JSON. On a cancel the future is dropped at once.
pub fn tool<A, O, F>(
    name: impl Into<String>,
    description: impl Into<String>,
    body: impl Fn(A) -> F + Send + Sync + 'static,
) -> FnTool<A>
where
    A: DeserializeOwned + JsonSchema + Send + Sync + 'static,
    O: Serialize,
    F: Future<Output = Result<O, ToolError>> + Send + 'static,
{
    FnTool {
        heeds_cancel: false,
        ..tool_with_context(name, description, move |args, _| body(args))
    }
}

/// Like [`tool`], for a closure that also takes the [`CallContext`]: host state, the session, the
/// cancel signal. On a cancel it gets a grace period to end by itself.
pub fn tool_with_context<A, O, F>(
    name: impl Into<String>,
    description: impl Into<String>,
    body: impl Fn(A, CallContext) -> F + Send + Sync + 'static,
) -> FnTool<A>
where
    A: DeserializeOwned + JsonSchema + Send + Sync + 'static,
    O: Serialize,
    F: Future<Output = Result<O, ToolError>> + Send + 'static,
{
    let to_json = |output: Result<O, ToolError>| {
        serde_json::to_value(output?).map_err(|error| {
            ToolError::new(
                code::INVALID_TOOL_OUTPUT,
                format!("the tool's output is invalid: {error}"),
            )
        })
    };
    FnTool {
        name: name.into(),
        description: description.into(),
        body: Arc::new(move |args, cx| body(args, cx).map(to_json).boxed()),
        access: Arc::new(|_| Access::exclusive()),
        needs_approval: Arc::new(|_| false),
        preview: None,
        side_effect_free: false,
        heeds_cancel: true,
        timeout: None,
    }
}

type Body<A> = dyn Fn(A, CallContext) -> BoxFuture<'static, Result<Value, ToolError>> + Send + Sync;
type Preview<A> = dyn Fn(&A) -> String + Send + Sync;

/// The tool that [`tool`] and [`tool_with_context`] make. By default its calls run one at a time.
#[must_use]
pub struct FnTool<A> {
    name: String,
    description: String,
    body: Arc<Body<A>>,
    access: Arc<dyn Fn(&A) -> Access + Send + Sync>,
    needs_approval: Arc<dyn Fn(&A) -> bool + Send + Sync>,
    preview: Option<Arc<Preview<A>>>,
    side_effect_free: bool,
    heeds_cancel: bool,
    timeout: Option<Duration>,
}

impl<A> Clone for FnTool<A> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            description: self.description.clone(),
            body: self.body.clone(),
            access: self.access.clone(),
            needs_approval: self.needs_approval.clone(),
            preview: self.preview.clone(),
            ..*self
        }
    }
}

impl<A> FnTool<A> {
    /// Declares what each call reads and writes, so that calls which do not conflict overlap.
    pub fn access(self, access: impl Fn(&A) -> Access + Send + Sync + 'static) -> Self {
        Self { access: Arc::new(access), ..self }
    }

    /// Has the host approve the calls for which `needed` holds. With no answerer they are denied.
    pub fn approve_if(self, needed: impl Fn(&A) -> bool + Send + Sync + 'static) -> Self {
        Self { needs_approval: Arc::new(needed), ..self }
    }

    /// Says what a call would do, for whoever is asked to approve it.
    pub fn preview(self, preview: impl Fn(&A) -> String + Send + Sync + 'static) -> Self {
        Self { preview: Some(Arc::new(preview)), ..self }
    }

    /// Declares that calls change nothing, so they need not wait for the log to be flushed. Whether
    /// they overlap is up to [`access`](Self::access).
    pub fn side_effect_free(self) -> Self {
        Self { side_effect_free: true, ..self }
    }

    /// Gives the body a deadline. Waiting for approval does not count.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

impl<A: DeserializeOwned + JsonSchema + Send + Sync + 'static> Tool for FnTool<A> {
    type Args = A;
    type Output = Value;

    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn call(&self, args: A, cx: CallContext) -> impl Future<Output = Result<Value, ToolError>> {
        (self.body)(args, cx)
    }

    async fn access(&self, args: &A, _: &Call) -> Result<Access, ToolError> {
        Ok((self.access)(args))
    }

    fn needs_approval(&self, args: &A) -> bool {
        (self.needs_approval)(args)
    }

    async fn preview(&self, args: &A, _: &Call) -> Option<String> {
        self.preview.as_ref().map(|preview| preview(args))
    }

    fn is_side_effect_free(&self) -> bool {
        self.side_effect_free
    }

    fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    fn heeds_cancel(&self) -> bool {
        self.heeds_cancel
    }
}

impl<A> fmt::Debug for FnTool<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FnTool").field(&self.name).finish()
    }
}
