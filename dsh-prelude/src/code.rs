//! The stable codes of [errors](crate::Error::code), model failures and failed tool results.

#[cfg(feature = "acp")]
pub use dsh_acp::code::*;
pub use dsh_agent_loop::code::*;
#[cfg(feature = "presets")]
pub use dsh_agent_presets::code::*;
#[cfg(feature = "compaction")]
pub use dsh_compaction::code::*;
#[cfg(feature = "context")]
pub use dsh_context::code::*;
pub use dsh_core::code::*;
#[cfg(feature = "external-agents")]
pub use dsh_external_agents::code::*;
#[cfg(feature = "goals")]
pub use dsh_goals::code::*;
#[cfg(feature = "guidance")]
pub use dsh_guidance::code::*;
#[cfg(feature = "inspect")]
pub use dsh_inspect::code::*;
#[cfg(feature = "interaction")]
pub use dsh_interaction::code::*;
pub use dsh_llm::code::*;
#[cfg(feature = "lsp")]
pub use dsh_lsp::code::*;
#[cfg(feature = "mcp")]
pub use dsh_mcp::code::*;
#[cfg(feature = "memory")]
pub use dsh_memory::code::*;
#[cfg(feature = "otel")]
pub use dsh_otel::code::*;
#[cfg(feature = "peer")]
pub use dsh_peer::code::*;
#[cfg(feature = "postgres")]
pub use dsh_postgres::code::*;
#[cfg(feature = "script")]
pub use dsh_script::code::*;
#[cfg(feature = "script-plugins")]
pub use dsh_script_plugins::code::*;
#[cfg(feature = "sdk")]
pub use dsh_sdk::code::*;
pub use dsh_session::code::*;
#[cfg(feature = "query")]
pub use dsh_session_query::code::*;
#[cfg(feature = "settings")]
pub use dsh_settings::code::*;
#[cfg(feature = "subagents")]
pub use dsh_subagents::code::*;
#[cfg(feature = "teams")]
pub use dsh_teams::code::*;
#[cfg(feature = "temporal")]
pub use dsh_temporal::code::*;
#[cfg(feature = "terminal")]
pub use dsh_terminal::code::*;
pub use dsh_tools::code::*;
#[cfg(feature = "web")]
pub use dsh_web::code::*;
#[cfg(feature = "web-access")]
pub use dsh_web_access::code::*;
#[cfg(feature = "workflow")]
pub use dsh_workflow::code::*;
#[cfg(feature = "workspace")]
pub use dsh_workspace::code::*;

/// A check of the [test kit](crate::testing) found a broken rule.
pub const INVARIANT: &str = "INVARIANT";
/// A [`Replay`](crate::testing::Replay) did not go as recorded.
pub const REPLAY_MISMATCH: &str = "REPLAY_MISMATCH";
/// A [`Replay`](crate::testing::Replay) has no recording to play, or cannot make one.
pub const NO_RECORDING: &str = "NO_RECORDING";
