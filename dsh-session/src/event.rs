//! The entries of a log.

use std::borrow::Cow;
use std::sync::Arc;

use dsh_llm::{AdapterDefaults, CallConfig, Chunk, Message, ResponseFormat, ToolChoice};
use dsh_llm::{ToolResult, ToolSpec, Usage};
use serde::de::DeserializeOwned;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::EndReason;

/// One entry of a session's log. It serialises to its line in the log's format.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SessionEvent {
    /// Its position, from 0, with no gaps.
    pub seq: u64,
    /// When it was appended, in Unix milliseconds. The clock may go backwards.
    pub time: i64,
    /// What happened.
    pub payload: Payload,
    /// How a message joins what the model sees.
    pub surface_op: Option<SurfaceOp>,
    /// The events that a message was made from.
    pub sources: Option<Vec<u64>>,
    /// Whether a program that does not know the type may skip it.
    pub ignorable: bool,
    /// The stored `data`, where it holds more than the payload's type does.
    pub(crate) stored: Option<Box<Value>>,
}

impl SessionEvent {
    pub(crate) fn new(seq: u64, time: i64, payload: Payload) -> Self {
        Self { seq, time, payload, surface_op: None, sources: None, ignorable: false, stored: None }
    }

    /// The `type` in the log, such as `tool/call`.
    pub fn kind(&self) -> &str {
        self.payload.kind()
    }

    /// The data of a plugin's event, if this is an `E`. Data that does not fit `E` gives `None`.
    pub fn get<E: LogEvent>(&self) -> Option<E> {
        self.try_get().ok()?
    }

    /// Like [`get`](Self::get), but data that does not fit `E` fails with `INVALID_EVENT`.
    pub fn try_get<E: LogEvent>(&self) -> Result<Option<E>, dsh_core::Error> {
        match &self.payload {
            Payload::Plugin { kind, data } if kind == E::TYPE => {
                E::deserialize(data).map(Some).map_err(|problem| {
                    let message = format!("event {}, `{kind}`: {problem}", self.seq);
                    dsh_core::Error::new(crate::code::INVALID_EVENT, message)
                })
            }
            _ => Ok(None),
        }
    }

    /// The next piece of the reply's text, if this is one.
    pub fn text_delta(&self) -> Option<&str> {
        match &self.payload {
            Payload::AssistantChunk { chunk, .. } => chunk.as_text(),
            _ => None,
        }
    }

    /// The message that this event holds.
    pub fn message(&self) -> Option<&Message> {
        match &self.payload {
            Payload::UserMessage(message)
            | Payload::SystemMessage { message, .. }
            | Payload::AssistantMessage { message, .. }
            | Payload::ToolResult { message, .. } => Some(message),
            _ => None,
        }
    }

    /// The tool's result, if this is one.
    pub fn tool_result(&self) -> Option<&ToolResult> {
        self.message()?.tool_result()
    }
}

impl Serialize for SessionEvent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Verbatim<'a> {
            r#type: &'a str,
            data: &'a Value,
        }
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Line<'a, T> {
            seq: u64,
            time: i64,
            #[serde(flatten)]
            typed: T,
            #[serde(skip_serializing_if = "Option::is_none")]
            surface_op: Option<SurfaceOp>,
            #[serde(skip_serializing_if = "Option::is_none")]
            source_event_seqs: Option<&'a [u64]>,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            ignorable: bool,
        }
        fn line<T>(event: &SessionEvent, typed: T) -> Line<'_, T> {
            let SessionEvent { seq, time, surface_op, ignorable, .. } = *event;
            let source_event_seqs = event.sources.as_deref();
            Line { seq, time, typed, surface_op, source_event_seqs, ignorable }
        }
        match (self.stored.as_deref(), &self.payload) {
            (Some(data), _) | (_, Payload::Plugin { data, .. }) => {
                line(self, Verbatim { r#type: self.kind(), data }).serialize(serializer)
            }
            (None, payload) => line(self, payload).serialize(serializer),
        }
    }
}

/// A plugin's own event, as a type. Append it with [`Session::append`](crate::Session::append)
/// and read it with [`SessionEvent::get`]. The model never sees it.
pub trait LogEvent: Serialize + DeserializeOwned {
    /// The `type` in the log, such as `acme/refund`.
    const TYPE: &'static str;

    /// Whether the log may be opened without this plugin. If not, the type must first be
    /// [declared](crate::Sessions::declare), and a program without it refuses the log by name.
    const IGNORABLE: bool = true;
}

macro_rules! payloads {
    ($($(#[$doc:meta])* $kind:literal $variant:ident $fields:tt)*) => {
        /// What an event says.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "type", content = "data", rename_all_fields = "camelCase")]
        #[non_exhaustive]
        pub enum Payload {
            /// A prompt, or context that a plugin added, entered history.
            #[serde(rename = "user/message")]
            UserMessage(Message),
            $($(#[$doc])* #[serde(rename = $kind)] #[non_exhaustive] $variant $fields,)*
            /// A plugin's event. [`SessionEvent::get`] gives it a type.
            #[serde(skip)]
            #[non_exhaustive]
            Plugin {
                /// Its `type`.
                kind: Cow<'static, str>,
                /// Its `data`.
                data: Value,
            },
        }

        impl Payload {
            pub(crate) const TYPED: &[&str] = &["user/message", $($kind),*];

            fn kind(&self) -> &str {
                match self {
                    Self::UserMessage(_) => "user/message",
                    $(Self::$variant { .. } => $kind,)*
                    Self::Plugin { kind, .. } => kind,
                }
            }
        }
    };
}

payloads! {
    /// A turn began.
    "turn/start" TurnStart {
        /// From 1 in each session.
        turn: u32,
    }
    /// A turn ended.
    "turn/end" TurnEnd {
        /// The turn.
        turn: u32,
        /// Why.
        reason: EndReason,
    }
    /// A step began: one model request with its retries, and the tool calls that it asks for.
    "step/start" StepStart {
        /// The turn.
        turn: u32,
        /// From 1 in each turn.
        step: u32,
    }
    /// A step ended.
    "step/end" StepEnd {
        /// The turn.
        turn: u32,
        /// The step.
        step: u32,
    }
    /// The system prompt entered history. Only a log of format 3 holds this.
    "system/message" SystemMessage {
        /// The turn.
        turn: u32,
        /// The step.
        step: u32,
        /// The prompt.
        message: Message,
    }
    /// A piece of a reply arrived. A failed attempt leaves chunks and no message.
    "assistant/chunk" AssistantChunk {
        /// The turn.
        turn: u32,
        /// The step.
        step: u32,
        /// The piece.
        chunk: Chunk,
    }
    /// A reply is whole.
    "assistant/message" AssistantMessage {
        /// The turn.
        turn: u32,
        /// The step.
        step: u32,
        /// The reply.
        message: Message,
        /// What its attempt cost.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
        /// Whether a cancel cut it off.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        interrupted: bool,
    }
    /// A tool call was admitted.
    "tool/call" ToolCall {
        /// The turn.
        turn: u32,
        /// The step.
        step: u32,
        /// The call's id.
        call_id: String,
        /// The tool.
        name: String,
        /// The model's own text.
        arguments: String,
    }
    /// A tool call has its result.
    "tool/result" ToolResult {
        /// The turn.
        turn: u32,
        /// The step.
        step: u32,
        /// What the model reads.
        message: Message,
        /// The kind of failure, which the model does not see.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<ErrorInfo>,
        /// Data for display, which the model does not see.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        meta: Option<Value>,
    }
    /// From here on, requests have this config, system prompt and tools.
    "request/header" RequestHeader {
        /// All of a request but its messages.
        header: Arc<RequestHeader>,
        /// Why it was logged.
        reason: HeaderReason,
    }
    /// From here on, requests go to this model.
    "request/context" RequestContext {
        /// The route.
        provider: String,
        /// The model.
        model: String,
        /// Its window in tokens, if known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        context_window: Option<u64>,
    }
}

/// The format's other event types. Their data belongs to plugins, but no program may skip them.
pub(crate) const PLUGIN_TYPES: [&str; 37] = [
    "agent-preset/selected",
    "agent/inbox/spliced",
    "approval/asked",
    "approval/decided",
    "approval/policy",
    "command/done",
    "command/run",
    "compaction/end",
    "compaction/prune",
    "compaction/start",
    "compaction/summary",
    "feedback/record",
    "goal/change",
    "hook/invoked",
    "hook/result",
    "llm/retry",
    "llm/retry-started",
    "permission/preset",
    "plan/mode",
    "sandbox/mode",
    "schedule/change",
    "session/end-seed",
    "session/title",
    "session/title-llm-request",
    "subagent/descriptor",
    "team/member",
    "team/message/delivered",
    "team/message/queued",
    "team/task",
    "todo/write",
    "tool-workflow/agent-end",
    "tool-workflow/agent-start",
    "tool-workflow/run-end",
    "tool-workflow/run-start",
    "tool/code-dispatch",
    "tool/code-dispatch-start",
    "web/deepseek-search-llm-request",
];

/// How a message joins the surface: the ordered messages that the model now sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SurfaceOp {
    /// At the end.
    Append,
    /// In place of the messages from the one with seq `start` to the one with seq `end`.
    Replace {
        /// The first to go.
        start: u64,
        /// The last to go.
        end: u64,
    },
}

impl Serialize for SurfaceOp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self::Replace { start, end } = self else { return serializer.serialize_str("append") };
        let mut fields = serializer.serialize_struct("Replace", 3)?;
        fields.serialize_field("op", "replace")?;
        fields.serialize_field("start", start)?;
        fields.serialize_field("end", end)?;
        fields.end()
    }
}

/// The kind of a tool's failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ErrorInfo {
    /// The class of error, such as `ToolError`.
    pub name: String,
    /// The stable code, such as `INVALID_ARGS`.
    pub code: String,
}

impl ErrorInfo {
    /// A failure's class and code.
    pub fn new(name: impl Into<String>, code: impl Into<String>) -> Self {
        Self { name: name.into(), code: code.into() }
    }
}

/// All of a request but its messages.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RequestHeader {
    /// The model and its settings, defaults filled in.
    pub config: CallConfig,
    /// Which settings the adapter chose.
    #[serde(default, skip_serializing_if = "AdapterDefaults::is_empty")]
    pub adapter_defaults: AdapterDefaults,
    /// The system prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub system: Option<Arc<str>>,
    /// The tools on offer.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub tools: Arc<[ToolSpec]>,
    /// Whether the model must call one of them.
    #[serde(default, skip_serializing_if = "ToolChoice::is_auto")]
    pub tool_choice: ToolChoice,
    /// The form of the reply's text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response_format: Option<ResponseFormat>,
    /// The config that was chosen, if this model only takes its place for now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stands_in_for: Option<CallConfig>,
}

impl RequestHeader {
    /// A header with no system prompt and no tools.
    pub fn new(config: CallConfig) -> Self {
        let (adapter_defaults, system, tools, tool_choice, response_format, stands_in_for) =
            Default::default();
        Self {
            config,
            adapter_defaults,
            system,
            tools,
            tool_choice,
            response_format,
            stands_in_for,
        }
    }

    /// The config that the next request starts from: without a stand-in, and without what the
    /// adapter filled in.
    pub fn chosen_config(&self) -> CallConfig {
        self.stands_in_for.clone().unwrap_or_else(|| {
            let (mut config, filled) = (self.config.clone(), self.adapter_defaults);
            config.reasoning_effort.take_if(|_| filled.reasoning_effort);
            config.max_tokens.take_if(|_| filled.max_tokens);
            config
        })
    }
}

impl PartialEq for RequestHeader {
    fn eq(&self, other: &Self) -> bool {
        (&self.config, self.adapter_defaults, &self.system, &self.stands_in_for)
            == (&other.config, other.adapter_defaults, &other.system, &other.stands_in_for)
            && (&self.tool_choice, &self.response_format)
                == (&other.tool_choice, &other.response_format)
            && (Arc::ptr_eq(&self.tools, &other.tools) || self.tools == other.tools)
    }
}

/// Why a [`RequestHeader`] was logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum HeaderReason {
    /// It is the session's first.
    Initial,
    /// It is the first since the session was reopened.
    Resume,
    /// It differs from the one before.
    Change,
    /// It begins a new series of requests. Only a log of format 3 holds this.
    Series,
}
