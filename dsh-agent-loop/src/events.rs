//! The live events of agents. Each follows its agent's scope.

use dsh_core::{Error, Event, mode};
use dsh_llm::{Block, CallConfig, Failure, Message, ModelInfo, RetryPolicy};
use dsh_session::{EndReason, RequestHeader};
use tokio_util::sync::CancellationToken;

use crate::{Agent, Status};

macro_rules! agent_events {
    ($(
        $(#[$doc:meta])* $event:ident $name:literal $mode:ty, contained: $contained:literal
        { $($(#[$field_doc:meta])* $field:ident: $kind:ty,)* }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub struct $event {
            /// The agent. This handle does not own it.
            pub agent: Agent,
            $($(#[$field_doc])* pub $field: $kind,)*
        }

        impl Event for $event {
            const NAME: &'static str = $name;
            const CONTAINED: bool = $contained;
            const SETTLED: bool = true;
            type Mode = $mode;
        }
    )*};
}

agent_events! {
    /// An agent has its session and scope, and its own options are yet to be applied: the moment to
    /// choose what it [inherits](Agent::inherit_from). A listener's error undoes its creation.
    AgentOpening "agent/opening" mode::Parallel, contained: false {}

    /// An agent became live. A listener's error undoes its creation.
    AgentCreated "agent/created" mode::Emit, contained: false {}

    /// Follows [`AgentCreated`]: the moment to inject context for the first request.
    SessionStarted "agent/session-start" mode::Emit, contained: true {
        /// Whether the session was reopened.
        resumed: bool,
    }

    /// An agent began or stopped working. One stretch of work may span several turns.
    StatusChanged "agent/status" mode::Emit, contained: true {
        /// The new status.
        status: Status,
    }

    /// An agent was unloaded. Its own scope has ended, so only outer listeners hear this.
    AgentDisposed "agent/disposed" mode::Emit, contained: true {}

    /// A message joined the inbox.
    InputQueued "agent/inbox/inserted" mode::Emit, contained: true {
        /// The message.
        message: Message,
    }

    /// A turn took a message from the inbox. Only a crash or a shutdown can put it back.
    InputClaimed "agent/inbox/claimed" mode::Emit, contained: true {
        /// The message.
        message: Message,
        /// The turn.
        turn: u32,
    }

    /// A message was removed from the inbox unused.
    InputDiscarded "agent/inbox/discarded" mode::Emit, contained: true {
        /// The message.
        message: Message,
    }

    /// Decides whether a step opens, and which messages enter history with it. The default is
    /// `messages`, followed by any change of runtime context.
    PreStep "agent/pre-step" mode::Waterfall<StepDecision>, contained: false {
        /// The turn.
        turn: u32,
        /// The number that the step would have.
        step: u32,
        /// What was claimed from the inbox.
        messages: Vec<Message>,
        /// The turn's cancel signal.
        cancel: CancellationToken,
    }

    /// Chooses the model and its settings for one attempt. The answer is logged, and is the
    /// default from then on.
    ConfigureRequest "agent/request" mode::Waterfall<CallConfig>, contained: false {
        /// The turn.
        turn: u32,
        /// The step.
        step: u32,
        /// The turn's cancel signal.
        cancel: CancellationToken,
    }

    /// Has the last word on one attempt's header, once its model is known. The answer is logged,
    /// and must keep the config. The default is `header`.
    ShapeRequest "agent/request-header" mode::Waterfall<RequestHeader>, contained: false {
        /// The turn.
        turn: u32,
        /// The step.
        step: u32,
        /// All of the request but its messages.
        header: RequestHeader,
        /// What the adapter knows of the model.
        model: ModelInfo,
        /// The turn's cancel signal.
        cancel: CancellationToken,
    }

    /// An attempt failed. The default is to give up, which ends the turn with the failure.
    RequestFailed "agent/request-error" mode::Waterfall<Remedy>, contained: false {
        /// The turn.
        turn: u32,
        /// The step.
        step: u32,
        /// The route that was tried.
        provider: String,
        /// What went wrong.
        failure: Failure,
        /// The route's policy, unless it has no adapter.
        retry_policy: Option<RetryPolicy>,
        /// The turn's cancel signal.
        cancel: CancellationToken,
    }

    /// The turn is about to complete. Input that a listener steers or injects continues it. An
    /// answer only keeps later listeners from running.
    TurnStopping "agent/turn-stopping" mode::Serial<()>, contained: false {
        /// The turn.
        turn: u32,
        /// Whether a reply hit the output limit, so that the turn will end as `max-tokens`.
        truncated: bool,
        /// The turn's cancel signal.
        cancel: CancellationToken,
    }

    /// A turn's end is logged, and whoever awaits it is told once the listeners return. An error
    /// is told in place of the reply.
    TurnEnded "agent/turn-ended" mode::Parallel, contained: false {
        /// The turn.
        turn: u32,
        /// Why it ended.
        reason: EndReason,
    }

    /// A turn ended in an error. The agent still serves later input.
    AgentFailed "agent/error" mode::Emit, contained: true {
        /// The turn.
        turn: u32,
        /// Its last step, or 0.
        step: u32,
        /// What went wrong.
        error: Error,
    }
}

impl SessionStarted {
    /// Whether the session is neither reopened nor a fork, so that its log has no settings yet.
    pub fn is_new(&self) -> bool {
        !self.resumed && self.agent.session().header().seed_length.is_none()
    }
}

/// The answer to [`PreStep`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum StepDecision {
    /// Open the step with these messages. If there are none but the runtime context, and no reply
    /// is owed, the turn completes instead.
    Enter(Vec<Message>),
    /// Open the step with these messages, and take `reply` as the assistant's without asking the
    /// model or the driver. Its tool calls run like any others.
    Answer {
        /// What enters history first.
        messages: Vec<Message>,
        /// The reply's content.
        reply: Vec<Block>,
    },
    /// End the turn, as [`EndReason::Blocked`] or for a reason of the plugin's own.
    Reject(EndReason),
}

/// The answer to [`RequestFailed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// Make another attempt in the same step.
    Retry,
    /// End the turn.
    GiveUp,
}
