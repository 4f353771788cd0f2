//! The two formats of hooks, and the points at which they run.

use std::fmt;

use serde::{Deserialize, Serialize};

use dsh_core::{Error, code};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Dialect {
    ClaudeCode,
    Codex,
}

impl Dialect {
    /// The plugin that its hooks' messages are logged as.
    pub(crate) const fn plugin(self) -> &'static str {
        match self {
            Self::ClaudeCode => "hooks-claude-code",
            Self::Codex => "hooks-codex",
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// When a hook runs, under the name that files give it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Point {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    Stop,
    SubagentStart,
    SubagentStop,
}

impl Point {
    pub(crate) fn is_a_start(self) -> bool {
        matches!(self, Self::SessionStart | Self::SubagentStart)
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub(crate) fn invalid(problem: impl ToString) -> Error {
    Error::new(code::INVALID_FILE, problem.to_string())
}
