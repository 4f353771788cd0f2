//! One call, as listeners and its own body see it.

use std::fmt;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use dsh_core::{Context, Error};
use dsh_llm::{Message, ToolCall};
use dsh_session::Session;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::batch::Shared;
use crate::scheduler;
use crate::tool::invalid_output;
use crate::{Access, AnyTool, Outcome, ToolError, ToolProgress};
use crate::{arguments, code, registry};

const MAX_NESTING: usize = 16;

/// A call in the pipeline. Nothing can change its name or arguments, so what is logged, approved
/// and run is the same. [Amending](crate::AmendArguments) makes a new one, before any policy is asked.
#[derive(Clone)]
pub struct Call(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) raw: ToolCall,
    arguments: Value,
    syntax_error: Option<String>,
    pub(crate) batch: Arc<Shared>,
    /// The tool that the name meant when the call was admitted.
    pub(crate) tool: Option<AnyTool>,
    pub(crate) state: Mutex<State>,
    nested_calls: AtomicU64,
}

#[derive(Default)]
pub(crate) struct State {
    /// The log's length once the call was admitted.
    pub(crate) admitted_at: u64,
    /// What the tool declared at admission, if it could.
    pub(crate) declared: Option<Access>,
    pub(crate) approved: bool,
    pub(crate) started: bool,
    pub(crate) parked: bool,
    pub(crate) concludes_turn: bool,
    /// Kept here, so that it survives the body's failure.
    pub(crate) context: Vec<Message>,
}

impl Call {
    pub(crate) fn new(raw: ToolCall, tool: Option<AnyTool>, batch: Arc<Shared>) -> Self {
        let (arguments, syntax_error) = arguments::read(&raw.arguments);
        let (state, nested_calls) = Default::default();
        Self(Arc::new(Inner { raw, arguments, syntax_error, batch, tool, state, nested_calls }))
    }

    /// The call's id.
    pub fn id(&self) -> &str {
        &self.0.raw.id
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.0.raw.name
    }

    /// The arguments. Text that was not JSON is a string here.
    pub fn arguments(&self) -> &Value {
        &self.0.arguments
    }

    /// The arguments as a type, or `INVALID_ARGS` with the path of the first problem.
    pub fn parse<A: DeserializeOwned>(&self) -> Result<A, Error> {
        arguments::parse(&self.0.arguments, self.0.syntax_error.as_deref())
    }

    /// The caller's scoped context, for its services and events.
    pub fn context(&self) -> &Context {
        &self.0.batch.cx
    }

    /// The host's state of this type for the calling agent. The model never sees it.
    pub fn state<T: Send + Sync + 'static>(&self) -> Result<Arc<T>, Error> {
        self.context().value().ok_or_else(|| {
            let message =
                format!("the agent has no state of type `{}`", std::any::type_name::<T>());
            Error::new(code::MISSING_STATE, message)
        })
    }

    /// The calling session, unless the batch runs outside any.
    pub fn session(&self) -> Option<&Session> {
        self.0.batch.session.as_ref()
    }

    /// The turn and the step that it belongs to.
    pub fn turn_and_step(&self) -> Option<(u32, u32)> {
        self.0.batch.turn_and_step
    }

    /// Where relative paths start: the folder that the session has
    /// [entered](crate::Workdir::enter), else its [`origin`](Self::origin).
    pub fn cwd(&self) -> Result<PathBuf, Error> {
        self.entered().map_or_else(|| self.origin(), Ok)
    }

    /// The call whose body made this one.
    pub fn parent(&self) -> Option<&Self> {
        self.0.batch.parent.as_ref()
    }

    /// Whether it was made in a session that another delegated to, such as a subagent's.
    pub fn is_delegated(&self) -> bool {
        self.session().is_some_and(|session| session.header().delegation_depth > 0)
    }

    /// The tool's own deadline.
    pub fn timeout(&self) -> Option<Duration> {
        self.0.tool.as_ref()?.0.timeout
    }

    /// Whether the tool declares that it changes nothing.
    pub fn is_side_effect_free(&self) -> bool {
        self.0.tool.as_ref().is_some_and(|tool| tool.0.side_effect_free)
    }

    /// Whether it was granted [approval](crate::Approvals). A listener's `Allow` is not that.
    pub fn is_approved(&self) -> bool {
        self.0.state.lock().approved
    }

    /// Makes the call and its approval durable. Calls that wait together share one flush.
    pub async fn flush(&self) -> Result<(), Error> {
        let seq = self.0.state.lock().admitted_at;
        match self.session() {
            Some(session) => session.flush_before(seq).await,
            None => Ok(()),
        }
    }

    /// A success with this value, as if the tool had returned it: checked against the tool's
    /// output type and rendered by the tool. If it does not fit, the outcome is a failure.
    pub fn success(&self, value: impl Serialize) -> Outcome {
        match (&self.0.tool, serde_json::to_value(value)) {
            (Some(tool), Ok(value)) => tool.0.tool.adopt(value, self.parent().is_none()),
            (Some(_), Err(error)) => invalid_output(error.into()),
            (None, _) => Outcome::failure(registry::unknown_tool(self.context(), self.name())),
        }
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("id", &self.id()).field("name", &self.name()).finish()
    }
}

/// What a tool's body is given: its [`Call`], and ways to take part in the turn.
#[derive(Clone, Debug)]
pub struct CallContext {
    pub(crate) call: Call,
    pub(crate) cancel: CancellationToken,
}

impl CallContext {
    /// Returns once the turn is cancelled or the deadline has passed.
    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }

    /// A token that is cancelled at the same moment, to hand on.
    pub fn cancel_token(&self) -> CancellationToken {
        self.cancel.child_token()
    }

    /// Tells listeners of [`ToolProgress`] how the work is going. It is not logged.
    pub fn progress(&self, update: impl Serialize) {
        let update = serde_json::to_value(update).unwrap_or_else(|error| error.to_string().into());
        let _contained = self.context().emit(&ToolProgress { call: self.call.clone(), update });
    }

    /// Adds a message that enters history after all of the step's results, even if the body fails.
    pub fn add_context(&self, message: Message) {
        self.call.0.state.lock().context.push(message);
    }

    /// If the call succeeds, the turn ends after this step without another request.
    pub fn conclude_turn(&self) {
        self.call.0.state.lock().concludes_turn = true;
    }

    /// Calls another tool through the whole pipeline, and gives its value.
    pub async fn call_tool(&self, name: &str, arguments: Value) -> Result<Value, ToolError> {
        let outcome = self.call_tools([(name, arguments)]).await?.pop();
        Ok(outcome.map_or(Ok(Value::Null), |outcome| outcome.result)?)
    }

    /// Calls other tools through the whole pipeline, scheduled in a pool of their own.
    ///
    /// They are not logged. Their context and any conclusion of the turn pass to this call, whose
    /// [`Access`](crate::Access) must cover theirs.
    pub async fn call_tools<N: Into<String>>(
        &self,
        calls: impl IntoIterator<Item = (N, Value)>,
    ) -> Result<Vec<Outcome>, Error> {
        if std::iter::successors(Some(&self.call), |call| call.parent()).count() > MAX_NESTING {
            return Err(Error::new(
                code::NESTING_TOO_DEEP,
                "tools call each other more than 16 deep",
            ));
        }
        let calls = calls.into_iter().map(|(name, arguments)| {
            let number = self.call.0.nested_calls.fetch_add(1, Relaxed) + 1;
            ToolCall::new(format!("{}:{number}", self.id()), name, arguments.to_string())
        });
        let calls = calls.collect();
        let (parent, cancel) = (Some(self.call.clone()), self.cancel.clone());
        let (review_is_stuck, suspended) = Default::default();
        let batch = Shared {
            parent,
            cancel,
            review_is_stuck,
            suspended,
            ..Shared::clone(&self.call.0.batch)
        };
        let outcomes = scheduler::run(batch, calls).await?;
        let mut state = self.call.0.state.lock();
        for outcome in &outcomes {
            state.context.extend_from_slice(outcome.context());
            state.concludes_turn |= outcome.concludes_turn();
        }
        Ok(outcomes)
    }
}

impl Deref for CallContext {
    type Target = Call;

    fn deref(&self) -> &Call {
        &self.call
    }
}
