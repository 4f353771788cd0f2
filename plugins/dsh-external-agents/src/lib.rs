//! Other agent programs as subagents of dsh.
//!
//! Each plugin registers one [`SubagentProvider`](dsh_subagents::SubagentProvider), which starts a
//! new process for every task, within its parent's sandbox. A `tool-subagent` entry offers it to the
//! model.
//!
//! | Plugin | Provider | Runs |
//! |---|---|---|
//! | `AcpAgentPlugin`, with the feature `acp` | `acp` | any agent of the Agent Client Protocol |
//! | [`DshSdkPlugin`] | `dsh-sdk` | another harness, over the SDK protocol |
//! | [`CodexPlugin`] | `codex` | `codex app-server` |
//! | [`ClaudeCodePlugin`] | `claude-code` | `claude --print` |

pub mod code;

#[cfg(feature = "acp")]
mod acp;
mod claude_code;
mod codex;
mod config;
mod launch;
mod private;
mod protocol;
mod provider;
mod run;
mod sdk;
mod task;

use dsh_core::compose::Bundle;

#[cfg(feature = "acp")]
pub use acp::{AcpAgentConfig, AcpAgentPlugin, AcpPermission};
pub use claude_code::{ClaudeCodeConfig, ClaudeCodePermissionMode, ClaudeCodePlugin};
pub use codex::{CodexConfig, CodexPermissionMode, CodexPlugin};
pub use sdk::{DshSdkConfig, DshSdkPlugin};

/// Offers the plugins to patches, and mounts none.
pub fn bundle() -> Bundle {
    let bundle = Bundle::new("external-agents");
    #[cfg(feature = "acp")]
    let bundle = bundle.offer(AcpAgentPlugin);
    bundle.offer(DshSdkPlugin).offer(CodexPlugin).offer(ClaudeCodePlugin)
}
