//! Codex, over the protocol of its app server.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin};
use dsh_peer::{Incoming, Pipes, Rpc, RpcError, RpcReader};
use dsh_subagents::StopReason;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::config::config;
use crate::launch::Launch;
use crate::protocol::Protocol;
use crate::provider::{Services, register};
use crate::task::{NOBODY_TO_ASK, Task, at, exchange, failed, malformed, text};

const HOME: &str = "CODEX_HOME";
const LOGIN: &str = "auth.json";

/// What a confined child uses of the user's Codex home.
const SHARED: [&str; 4] = [LOGIN, "config.toml", "AGENTS.md", "rules"];

/// The plugin `subagent-codex`, whose children are `codex app-server` with one unsaved thread.
#[derive(Clone, Copy, Debug, Default)]
pub struct CodexPlugin;

config! {
    /// The config of [`CodexPlugin`].
    CodexConfig("codex", "codex") {
        /// What Codex allows itself. No mode widens the sandbox around it.
        permission_mode: CodexPermissionMode,
    }
}

/// What Codex allows itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CodexPermissionMode {
    /// Whatever would need approval fails.
    #[default]
    Never,
    /// It may change its folder, and its own reviewer decides about more.
    ApproveForMe,
    /// It uses neither approvals nor a sandbox of its own.
    DangerouslyBypassApprovalsAndSandbox,
}

impl Plugin for CodexPlugin {
    const NAME: &'static str = "subagent-codex";
    type Config = CodexConfig;
    type Inject = Services;

    fn check(&self, config: &CodexConfig) -> Result<(), Error> {
        config.program().check()
    }

    async fn apply(&self, cx: &Context, config: CodexConfig, with: Services) -> Result<(), Error> {
        register(cx, config.program(), config.permission_mode, with)
    }
}

#[async_trait]
impl Protocol for CodexPermissionMode {
    fn prepare(&self, launch: &mut Launch) -> Result<(), Error> {
        launch.add_args(["app-server", "--stdio"]);
        // It colors its log even on a pipe, and a diagnostic quotes that log.
        launch.request.options.env.entry("NO_COLOR".into()).or_insert_with(|| "1".into());
        lend_home(launch).map_err(|error| Error::from(error).context("cannot make a Codex home"))
    }

    async fn converse(&self, pipes: Pipes, task: Arc<Task>) -> Result<StopReason, Error> {
        let ((rpc, reader), thread) = (Rpc::start(pipes), OnceLock::new());
        exchange(speak(*self, &rpc, &task, &thread), listen(reader, &rpc, &task, &thread)).await
    }
}

/// Codex writes to its home, but a child that could change the real one could plant a command there
/// for the user's next run. Only the login stays writable, or a renewed one would be lost.
fn lend_home(Launch { request, scratch, environment }: &mut Launch) -> std::io::Result<()> {
    let options = &mut request.options;
    let Some(limits) = &mut options.sandbox else { return Ok(()) };
    let chosen = options.env.get(HOME).cloned().or_else(|| environment.var(HOME));
    let real = chosen.map_or_else(|| "~/.codex".into(), PathBuf::from);
    let (real, lent) = (environment.anchor(&options.cwd, &real), scratch.path().join("codex"));
    std::fs::create_dir(&lent)?;
    for name in SHARED.into_iter().filter(|name| real.join(name).exists()) {
        link(&real.join(name), &lent.join(name))?;
    }
    Arc::make_mut(limits).writable.extend(Some(real.join(LOGIN)).filter(|login| login.is_file()));
    options.env.insert(HOME.into(), lent.display().to_string());
    Ok(())
}

#[cfg(unix)]
fn link(target: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

#[cfg(not(unix))]
fn link(_: &Path, _: &Path) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

async fn speak(
    mode: CodexPermissionMode,
    rpc: &Rpc,
    task: &Task,
    thread: &OnceLock<String>,
) -> Result<(), Error> {
    let client = json!({ "name": "dsh", "version": env!("CARGO_PKG_VERSION") });
    rpc.request("initialize", json!({ "clientInfo": client })).await?;
    rpc.notify("initialized", Value::Null).await?;
    let started = rpc.request("thread/start", thread_options(mode)).await?;
    let id =
        at(&started, "/thread/id").as_str().ok_or_else(|| malformed("its thread has no id"))?;
    let thread = thread.get_or_init(|| id.into());

    let input = json!([{ "type": "text", "text": task.prompt }]);
    // Its own sandbox needs a user namespace, which ours refuses.
    let external = json!({ "type": "externalSandbox", "networkAccess": "restricted" });
    let policy = task.is_confined.then_some(("sandboxPolicy", external));
    let options = [("threadId", json!(thread)), ("input", input)].into_iter().chain(policy);
    let started = rpc.request("turn/start", options.collect()).await?;
    task.begin();
    task.cancel.cancelled().await;
    let turn = json!({ "threadId": thread, "turnId": at(&started, "/turn/id") });
    rpc.request("turn/interrupt", turn).await.map(drop)
}

/// It works where it was started. Given a `cwd`, it might record that folder as trusted.
fn thread_options(mode: CodexPermissionMode) -> Value {
    match mode {
        CodexPermissionMode::Never => json!({ "ephemeral": true, "approvalPolicy": "never" }),
        CodexPermissionMode::ApproveForMe => json!({
            "ephemeral": true,
            "approvalPolicy": "on-request",
            "approvalsReviewer": "auto_review",
            "sandbox": "workspace-write",
        }),
        CodexPermissionMode::DangerouslyBypassApprovalsAndSandbox => {
            json!({ "ephemeral": true, "approvalPolicy": "never", "sandbox": "danger-full-access" })
        }
    }
}

/// How good an answer a message is. Not every model tells its final message from the others.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Commentary,
    Unknown,
    Final,
}

async fn listen(
    mut reader: RpcReader,
    rpc: &Rpc,
    task: &Task,
    thread: &OnceLock<String>,
) -> Result<StopReason, Error> {
    let mut best = Phase::Commentary;
    loop {
        let Incoming { id, method, params, .. } = reader.next().await?;
        let is_own = thread.get().is_some_and(|own| own == text(&params, "/threadId"));
        match (id, method.as_str()) {
            (Some(id), method) => rpc.respond(id, decline(method)).await?,
            // Its own subagents have threads too.
            _ if !is_own => {}
            (_, "item/agentMessage/delta") if best == Phase::Commentary => {
                task.answer.push(text(&params, "/delta"));
            }
            (_, "item/completed") if text(&params, "/item/type") == "agentMessage" => {
                let phase = match text(&params, "/item/phase") {
                    "final_answer" => Phase::Final,
                    "" => Phase::Unknown,
                    _ => Phase::Commentary,
                };
                let message = text(&params, "/item/text");
                if phase >= best && !message.trim().is_empty() {
                    best = phase;
                    task.answer.set(message);
                }
            }
            (_, "turn/completed") => return ending(at(&params, "/turn"), best),
            _ => {}
        }
    }
}

fn decline(method: &str) -> Result<Value, RpcError> {
    match method {
        "item/commandExecution/requestApproval" | "item/fileChange/requestApproval" => {
            Ok(json!({ "decision": "decline" }))
        }
        "item/permissions/requestApproval" => Ok(json!({ "permissions": {} })),
        "mcpServer/elicitation/request" => Ok(json!({ "action": "decline", "content": null })),
        _ => Err(RpcError::new(-32601, NOBODY_TO_ASK)),
    }
}

fn ending(turn: &Value, best: Phase) -> Result<StopReason, Error> {
    match (text(turn, "/status"), text(turn, "/error/message")) {
        ("completed", _) if best > Phase::Commentary => Ok(StopReason::Completed),
        ("completed", _) => Err(failed("it gave no final answer")),
        ("interrupted", _) => Ok(StopReason::Aborted),
        (status, "") => Err(failed(format_args!("its turn ended with `{status}`"))),
        (_, message) => Err(failed(message)),
    }
}
