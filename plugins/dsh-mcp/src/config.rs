//! What names one server, and how it is treated.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use dsh_core::Error;
use dsh_core::code::INVALID_CONFIG;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{link, names};

pub(crate) const MAX_STARTUP_MS: u64 = 600_000;
const DAY_MS: u64 = 24 * 60 * 60 * 1000;

/// The config of [`McpClientPlugin`](crate::McpClientPlugin): one server.
///
/// It converts into a bundle with the entry `mcp-client-<name>`, so a harness can have several.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct McpConfig {
    /// What its tools' names begin with: 1 to 32 ASCII letters, digits, `_` and `-`.
    pub(crate) server_name: String,
    /// How it is reached.
    pub(crate) transport: Transport,
    /// For `stdio`: the program, which no shell interprets.
    pub(crate) command: Option<String>,
    /// For `stdio`: its arguments.
    #[serde(default)]
    pub(crate) args: Vec<String>,
    /// For `stdio`: variables to add to the scrubbed environment.
    #[serde(default)]
    pub(crate) env: BTreeMap<String, String>,
    /// For `stdio`: where it runs. The default is its agent's folder, else the harness's.
    pub(crate) cwd: Option<PathBuf>,
    /// For `streamable-http`: the endpoint.
    pub(crate) url: Option<String>,
    /// For `streamable-http`: what to send with each request.
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, String>,
    /// How long connecting and listing its tools may take.
    #[serde(default = "startup_ms")]
    pub startup_timeout_ms: u64,
    /// How long a call may take, as may reading a resource or getting a prompt.
    #[serde(default = "call_ms")]
    pub tool_call_timeout_ms: u64,
    /// Whether the plugin fails if the first connection does. Otherwise it warns and tries again.
    #[serde(default)]
    pub fail_on_startup_error: bool,
    /// Whether calls need approval, apart from those that are trusted to be read-only.
    #[serde(default)]
    pub require_approval: bool,
    /// Whether to believe the server when it marks a tool as read-only.
    #[serde(default)]
    pub trust_annotations: bool,
    /// What follows the loss of the connection.
    #[serde(default)]
    pub reconnect: McpReconnect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Transport {
    /// A program that is started, and talked to on its standard streams.
    Stdio,
    /// A URL.
    StreamableHttp,
}

/// How a lost connection is restored.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct McpReconnect {
    /// Whether to try at all.
    pub enabled: bool,
    /// The wait before the first attempt. It doubles with each.
    pub initial_delay_ms: u64,
    /// The longest wait. A connection that lasts this long resets the count of attempts.
    pub max_delay_ms: u64,
    /// After this many the server's tools are removed.
    pub max_attempts: u32,
}

impl Default for McpReconnect {
    fn default() -> Self {
        Self { enabled: true, initial_delay_ms: 500, max_delay_ms: 30_000, max_attempts: 10 }
    }
}

impl McpReconnect {
    /// The wait after so many attempts, or `None` if that was the last.
    pub(crate) fn delay_after(&self, attempts: u32) -> Option<Duration> {
        let doubled = self.initial_delay_ms.saturating_mul(2_u64.saturating_pow(attempts));
        let delay = Duration::from_millis(doubled.min(self.max_delay_ms));
        (self.enabled && attempts < self.max_attempts).then_some(delay)
    }
}

fn startup_ms() -> u64 {
    30_000
}

fn call_ms() -> u64 {
    60_000
}

impl McpConfig {
    /// A server that is this program. Any name is made to fit.
    pub fn stdio(name: impl AsRef<str>, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..Self::new(name.as_ref(), Transport::Stdio) }
    }

    /// A server that speaks streamable HTTP at this URL. Any name is made to fit.
    pub fn http(name: impl AsRef<str>, url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::new(name.as_ref(), Transport::StreamableHttp) }
    }

    pub(crate) fn new(name: &str, transport: Transport) -> Self {
        Self {
            server_name: names::server(name),
            transport,
            command: None,
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: None,
            url: None,
            headers: BTreeMap::new(),
            startup_timeout_ms: startup_ms(),
            tool_call_timeout_ms: call_ms(),
            fail_on_startup_error: false,
            require_approval: false,
            trust_annotations: false,
            reconnect: McpReconnect::default(),
        }
    }

    /// Adds arguments for the program.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Gives the program a variable, even one that looks secret.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Runs the program here. A relative path starts at its agent's folder, else the harness's.
    #[must_use]
    pub fn cwd(self, path: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(path.into()), ..self }
    }

    /// Sends a header with each request to the URL's origin.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_stdio = self.transport == Transport::Stdio;
        let has_program = self.command.is_some() || !self.args.is_empty() || !self.env.is_empty();
        let McpReconnect { initial_delay_ms, max_delay_ms, .. } = self.reconnect;
        let problem = if !names::is_server_name(&self.server_name) {
            "`serverName` must be 1 to 32 ASCII letters, digits, `_` and `-`"
        } else if !(1..=MAX_STARTUP_MS).contains(&self.startup_timeout_ms) {
            "`startupTimeoutMs` must be from 1 to 600000"
        } else if !(1..=DAY_MS).contains(&self.tool_call_timeout_ms) {
            "`toolCallTimeoutMs` must be from 1 to 86400000"
        } else if !(1..=max_delay_ms).contains(&initial_delay_ms) {
            "`reconnect.initialDelayMs` must be from 1 to `reconnect.maxDelayMs`"
        } else if is_stdio && self.command.as_ref().is_none_or(|it| it.trim().is_empty()) {
            "a stdio server needs a `command`"
        } else if is_stdio && (self.url.is_some() || !self.headers.is_empty()) {
            "a stdio server takes no `url` or `headers`"
        } else if is_stdio {
            return Ok(());
        } else if has_program {
            "an HTTP server takes no `command`, `args` or `env`"
        } else {
            return link::check_endpoint(self);
        };
        Err(Error::new(INVALID_CONFIG, problem))
    }
}

// Arguments, variables, the URL and headers may all hold keys.
impl fmt::Debug for McpConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpConfig")
            .field("server_name", &self.server_name)
            .field("transport", &self.transport)
            .finish_non_exhaustive()
    }
}
