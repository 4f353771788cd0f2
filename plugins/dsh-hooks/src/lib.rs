//! Runs the hooks that a user wrote for Claude Code or Codex around dsh agents.
//!
//! | Plugin | Runs the hooks of | For |
//! |---|---|---|
//! | [`ClaudeCodeHooksPlugin`] | one file in Claude Code's format | the scope that it is mounted in |
//! | [`CodexHooksPlugin`] | one file in Codex's format | the same |
//! | [`ProjectHooksPlugin`] | an agent's working folder, once that is trusted | that agent and its children |
//!
//! Hooks are the user's own programs, and run outside the sandbox. A host shows [`HookNotice`]s.

mod condition;
mod dialect;
mod file;
mod hook;
mod likeness;
mod matcher;
mod notice;
mod occasion;
mod plugins;
mod points;
mod project;
mod run;

use dsh_core::compose::Bundle;

pub use notice::{HookNotice, NoticeKind};
pub use plugins::{
    ClaudeCodeHooksConfig, ClaudeCodeHooksPlugin, CodexHooksConfig, CodexHooksPlugin,
    ProjectHooksConfig,
};
pub use project::ProjectHooksPlugin;

/// Mounts `hooks-project`, which needs the service `trust`. A patch can insert `hooks-claude-code`
/// and `hooks-codex`.
pub fn bundle() -> Bundle {
    Bundle::new("hooks")
        .offer(ClaudeCodeHooksPlugin)
        .offer(CodexHooksPlugin)
        .mount(ProjectHooksPlugin, ProjectHooksConfig::default())
}
