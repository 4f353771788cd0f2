//! Embed an LLM agent in a Rust app. This is the only dsh crate that an app needs.
//!
//! ```no_run
//! use dsh_prelude::*;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Order {
//!     id: u64,
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Error> {
//! let track = tool("track", "Find an order", |order: Order| async move {
//!     Ok(format!("Order {} has shipped.", order.id))
//! });
//! let harness = Harness::builder().tool(track).build().await?;
//! let agent = harness.agent().await?;
//! println!("{}", agent.run("Where is order 7?").await?);
//! harness.shutdown().await
//! # }
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Build a harness | [`HarnessBuilder`], [`spine`] |
//! | Create and drive agents | [`AgentBuilder`], [`Agent`] |
//! | Get a typed answer | [`Agent::ask`], [`Harness::ask`] |
//! | Follow what they do | [`Agent::stream`], [`Session::subscribe`] |
//! | Write a tool | [`tool()`], [`Tool`] |
//! | Reach another model | [`Provider`], [`LlmAdapter`] |
//! | Add a policy or a service | [`Plugin`], [`PreExecute`], [`PreStep`] |
//! | Replace the loop | [`Driver`] |
//! | Test without a key | [`testing`] |
//!
//! The top level holds what most programs name. Each crate is also here whole, as a module; a
//! plugin crate needs the feature of its module's name, such as `compaction` or `memory`. The
//! feature `base` adds the bundles `base` and `headless`, and implies all the others but `inspect`,
//! `postgres`, `temporal` and those of the servers: `acp`, `mcp-server`, `sdk` and `web`.

pub mod code;
pub mod testing;

mod builder;
mod bundles;
mod harness;

pub use builder::HarnessBuilder;
pub use bundles::spine;
#[cfg(feature = "base")]
pub use bundles::{base, headless};
pub use harness::Harness;

#[cfg(feature = "acp")]
pub use dsh_acp as acp;
pub use dsh_agent_loop as agents;
#[cfg(feature = "presets")]
pub use dsh_agent_presets as presets;
#[cfg(feature = "compaction")]
pub use dsh_compaction as compaction;
#[cfg(feature = "context")]
pub use dsh_context as context;
pub use dsh_core as kernel;
#[cfg(feature = "external-agents")]
pub use dsh_external_agents as external_agents;
#[cfg(feature = "goals")]
pub use dsh_goals as goals;
#[cfg(feature = "guidance")]
pub use dsh_guidance as guidance;
#[cfg(feature = "hooks")]
pub use dsh_hooks as hooks;
#[cfg(feature = "inspect")]
pub use dsh_inspect as inspect;
#[cfg(feature = "interaction")]
pub use dsh_interaction as interaction;
pub use dsh_llm as llm;
#[cfg(feature = "lsp")]
pub use dsh_lsp as lsp;
#[cfg(feature = "mcp")]
pub use dsh_mcp as mcp;
#[cfg(feature = "mcp-server")]
pub use dsh_mcp_server as mcp_server;
#[cfg(feature = "memory")]
pub use dsh_memory as memory;
#[cfg(feature = "otel")]
pub use dsh_otel as otel;
#[cfg(feature = "peer")]
pub use dsh_peer as peer;
#[cfg(feature = "postgres")]
pub use dsh_postgres as postgres;
#[cfg(feature = "script")]
pub use dsh_script as script;
#[cfg(feature = "script-plugins")]
pub use dsh_script_plugins as script_plugins;
#[cfg(feature = "sdk")]
pub use dsh_sdk as sdk;
pub use dsh_session as sessions;
#[cfg(feature = "query")]
pub use dsh_session_query as query;
#[cfg(feature = "settings")]
pub use dsh_settings as settings;
#[cfg(feature = "subagents")]
pub use dsh_subagents as subagents;
#[cfg(feature = "teams")]
pub use dsh_teams as teams;
#[cfg(feature = "temporal")]
pub use dsh_temporal as temporal;
#[cfg(feature = "terminal")]
pub use dsh_terminal as terminal;
pub use dsh_tools as tools;
#[cfg(feature = "trust")]
pub use dsh_trust as trust;
#[cfg(feature = "web")]
pub use dsh_web as web;
#[cfg(feature = "web-access")]
pub use dsh_web_access as web_access;
#[cfg(feature = "workflow")]
pub use dsh_workflow as workflow;
#[cfg(feature = "workspace")]
pub use dsh_workspace as workspace;

pub use dsh_agent_loop::{
    Agent, AgentBuilder, Budget, Driver, Flow, PreStep, Reply, RunError, Section, Step,
    StepDecision, SystemPrompt, Turn, TurnStream, Update,
};
pub use dsh_agent_loop::{Answer, Fallback, Limit, Price, Prices};
#[cfg(feature = "presets")]
pub use dsh_agent_presets::WithPreset;
pub use dsh_core::compose::{Bundle, Patch};
pub use dsh_core::{Context, Environment, Error, Event, Next, Optional, Plugin, Service};
pub use dsh_core::{mode, plugin};
pub use dsh_llm::http::{Protocol, Provider};
pub use dsh_llm::{
    Block, CallConfig, CancellationToken, Chunk, ChunkStream, Failure, FinishReason, LlmAdapter,
    Media, Message, Request, ScriptedModel, ScriptedReply, ToolCall, ToolChoice, ToolResult, Usage,
    async_trait,
};
pub use dsh_session::{
    Cursor, EndReason, Listing, LogEvent, Payload, Projection, Session, SessionEvent,
};
pub use dsh_tools::{
    Access, Approval, ApprovalRequest, Call, CallContext, Decision, Execute, Guard, Outcome,
    PendingApproval, PostExecute, PreExecute, Restriction, Tool, ToolError, Tools, tool,
    tool_with_context,
};
pub use futures_util::{Stream, StreamExt, TryStreamExt, stream};
pub use serde_json::{Value, json};
