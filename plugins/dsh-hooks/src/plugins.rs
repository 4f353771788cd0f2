//! The plugins that run one configured file, and the configs of all three.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use dsh_agent_loop::Agent;
use dsh_core::{Context, Error, Plugin, blocking, user_file};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dialect::Dialect;
use crate::file::HookFile;
use crate::hook::Source;
use crate::points;
use crate::run::Limits;

// Not `serde(flatten)`, which would hide misspelt keys from the loader.
macro_rules! configs {
    ($($(#[$doc:meta])* $config:ident { $($own:tt)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct $config {
            $($own)*
            /// How long a hook may run if it names no timeout.
            #[serde(default = "default_timeout_ms")]
            pub default_timeout_ms: NonZeroU64,
            /// How much of a hook's stderr is logged, and shown if it fails.
            #[serde(default = "stderr_summary_max_chars")]
            pub stderr_summary_max_chars: usize,
            /// How often hooks may keep one turn from ending.
            #[serde(default = "max_stop_blocks")]
            pub max_stop_blocks: u32,
        }

        impl $config {
            pub(crate) fn limits(&self) -> Limits {
                Limits {
                    default_timeout: Duration::from_millis(self.default_timeout_ms.get()),
                    stderr_summary_chars: self.stderr_summary_max_chars,
                    stop_blocks: self.max_stop_blocks,
                }
            }
        }
    )*};
}

configs! {
    /// The config of [`ClaudeCodeHooksPlugin`].
    ClaudeCodeHooksConfig {
        /// A settings file, or a plugin's `hooks.json`.
        pub config_path: PathBuf,
        /// The value of `CLAUDE_PLUGIN_ROOT`.
        pub plugin_root: Option<PathBuf>,
        /// The value of `CLAUDE_PROJECT_DIR`. The default is the top-level agent's folder.
        pub project_dir: Option<PathBuf>,
    }
    /// The config of [`CodexHooksPlugin`].
    CodexHooksConfig {
        /// A `hooks.json`.
        pub config_path: PathBuf,
        /// The `model` that hooks are told. The default is the agent's.
        pub model: Option<String>,
    }
    /// The config of [`ProjectHooksPlugin`](crate::ProjectHooksPlugin).
    ProjectHooksConfig {}
}

fn default_timeout_ms() -> NonZeroU64 {
    NonZeroU64::MIN.saturating_add(599_999)
}

fn stderr_summary_max_chars() -> usize {
    500
}

fn max_stop_blocks() -> u32 {
    8
}

macro_rules! with_default_limits {
    ($($own:ident: $value:expr),*) => {
        Self {
            $($own: $value,)*
            default_timeout_ms: default_timeout_ms(),
            stderr_summary_max_chars: stderr_summary_max_chars(),
            max_stop_blocks: max_stop_blocks(),
        }
    };
}

impl ClaudeCodeHooksConfig {
    /// For this file.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        with_default_limits!(config_path: path.into(), plugin_root: None, project_dir: None)
    }
}

impl CodexHooksConfig {
    /// For this file.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        with_default_limits!(config_path: path.into(), model: None)
    }
}

impl Default for ProjectHooksConfig {
    fn default() -> Self {
        with_default_limits!()
    }
}

/// The plugin `hooks-claude-code`, which runs the hooks of a Claude Code settings file. A file that
/// cannot be used is told of, and does not fail it.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClaudeCodeHooksPlugin;

impl Plugin for ClaudeCodeHooksPlugin {
    const NAME: &'static str = Dialect::ClaudeCode.plugin();
    type Config = ClaudeCodeHooksConfig;
    type Inject = ();

    async fn apply(
        &self,
        cx: &Context,
        config: ClaudeCodeHooksConfig,
        (): (),
    ) -> Result<(), Error> {
        let folder = |path: &Option<PathBuf>| path.as_ref().map(|it| anchor(cx, it)).transpose();
        let mut source = Source::new(Dialect::ClaudeCode, anchor(cx, &config.config_path)?);
        source.plugin_root = folder(&config.plugin_root)?;
        source.project_dir = folder(&config.project_dir)?;
        obey(cx, source, config.limits()).await
    }
}

/// The plugin `hooks-codex`, which runs the hooks of a Codex hooks file. A file that cannot be used
/// is told of, and does not fail it.
#[derive(Clone, Copy, Debug, Default)]
pub struct CodexHooksPlugin;

impl Plugin for CodexHooksPlugin {
    const NAME: &'static str = Dialect::Codex.plugin();
    type Config = CodexHooksConfig;
    type Inject = ();

    async fn apply(&self, cx: &Context, config: CodexHooksConfig, (): ()) -> Result<(), Error> {
        let mut source = Source::new(Dialect::Codex, anchor(cx, &config.config_path)?);
        source.model.clone_from(&config.model);
        obey(cx, source, config.limits()).await
    }
}

fn anchor(cx: &Context, path: &Path) -> Result<PathBuf, Error> {
    let own = Agent::of(cx).and_then(|agent| agent.session().header().cwd.clone());
    let base = own.map_or_else(|| cx.environment().cwd(), Ok)?;
    Ok(cx.environment().anchor(&base, path))
}

async fn obey(cx: &Context, source: Source, limits: Limits) -> Result<(), Error> {
    cx.guard_path(&source.path)?;
    let path = source.path.clone();
    let text = blocking(move || user_file::text(&user_file::read(&path)?)).await;
    points::listen(cx, HookFile::load(cx, source, text).hooks, limits)
}
