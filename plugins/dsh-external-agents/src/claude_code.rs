//! Claude Code, over its `stream-json` format.

use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin};
use dsh_peer::code::PEER_GONE;
use dsh_peer::{FrameWriter, Frames, Pipes};
use dsh_subagents::StopReason;
use futures_util::StreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::config::config;
use crate::launch::Launch;
use crate::protocol::Protocol;
use crate::provider::{Services, register};
use crate::task::{NOBODY_TO_ASK, Task, at, exchange, failed, malformed, text};

/// The plugin `subagent-claude-code`, whose children are `claude --print` with one unsaved query.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClaudeCodePlugin;

config! {
    /// The config of [`ClaudeCodePlugin`].
    ClaudeCodeConfig("claude-code", "claude") {
        /// What Claude Code allows itself. No mode widens the sandbox around it.
        permission_mode: ClaudeCodePermissionMode,
    }
}

/// What Claude Code allows itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ClaudeCodePermissionMode {
    /// Only what its settings already allow.
    #[default]
    DontAsk,
    /// Also changes to the files of its folder.
    AcceptEdits,
    /// What its own classifier approves.
    Auto,
    /// It plans, and changes nothing.
    Plan,
    /// Anything.
    BypassPermissions,
}

impl Plugin for ClaudeCodePlugin {
    const NAME: &'static str = "subagent-claude-code";
    type Config = ClaudeCodeConfig;
    type Inject = Services;

    fn check(&self, config: &ClaudeCodeConfig) -> Result<(), Error> {
        config.program().check()
    }

    async fn apply(&self, cx: &Context, config: Self::Config, with: Services) -> Result<(), Error> {
        register(cx, config.program(), config.permission_mode, with)
    }
}

#[async_trait]
impl Protocol for ClaudeCodePermissionMode {
    fn prepare(&self, launch: &mut Launch) -> Result<(), Error> {
        // With `--print` it would run a project's hooks and servers without asking for trust.
        if !launch.request.args.iter().any(|arg| arg.starts_with("--setting-sources")) {
            launch.add_args(["--setting-sources", "user"]);
        }
        launch.add_args(["--permission-mode", text(&json!(self), "")]);
        launch.add_args(["--print", "--no-session-persistence", "--verbose"]);
        launch.add_args(["--input-format", "stream-json", "--output-format", "stream-json"]);
        launch.add_args(["--include-partial-messages"]);
        Ok(())
    }

    async fn converse(&self, pipes: Pipes, task: Arc<Task>) -> Result<StopReason, Error> {
        let input = Input(Mutex::new(FrameWriter::new(pipes.writer)));
        exchange(speak(&input, &task), listen(Frames::new(pipes.reader), &input, &task)).await
    }
}

struct Input(Mutex<FrameWriter>);

impl Input {
    async fn send(&self, message: Value) -> Result<(), Error> {
        self.0.lock().await.write(message.to_string()).await
    }
}

async fn speak(input: &Input, task: &Task) -> Result<(), Error> {
    let message = json!({ "role": "user", "content": [{ "type": "text", "text": task.prompt }] });
    input.send(json!({ "type": "user", "message": message, "parent_tool_use_id": null })).await?;
    task.cancel.cancelled().await;
    let request = json!({ "subtype": "interrupt" });
    input
        .send(json!({ "type": "control_request", "request_id": "cancel", "request": request }))
        .await
}

async fn listen(mut frames: Frames, input: &Input, task: &Task) -> Result<StopReason, Error> {
    while let Some(frame) = frames.next().await {
        let message: Value = serde_json::from_str(&frame?).unwrap_or_default();
        match text(&message, "/type") {
            "" => return Err(malformed("a frame is not a JSON object with a `type`")),
            "system" => task.begin(),
            "control_request" => input.send(refusal(&message)).await?,
            // The others are its own subagents'.
            "stream_event" if at(&message, "/parent_tool_use_id").is_null() => {
                match (text(&message, "/event/type"), text(&message, "/event/delta/type")) {
                    ("message_start", _) => task.answer.finish_message(),
                    (_, "text_delta") => task.answer.push(text(&message, "/event/delta/text")),
                    _ => {}
                }
            }
            "result" => return ending(&message, task),
            _ => {}
        }
    }
    Err(Error::new(PEER_GONE, "it closed the connection"))
}

fn refusal(request: &Value) -> Value {
    let id = at(request, "/request_id");
    let response = match text(request, "/request/subtype") {
        "can_use_tool" => {
            let denial = json!({ "behavior": "deny", "message": NOBODY_TO_ASK });
            json!({ "subtype": "success", "request_id": id, "response": denial })
        }
        _ => json!({ "subtype": "error", "request_id": id, "error": NOBODY_TO_ASK }),
    };
    json!({ "type": "control_response", "response": response })
}

/// A failed model call has the subtype `success` too, and its message in place of the answer.
fn ending(result: &Value, task: &Task) -> Result<StopReason, Error> {
    let (subtype, answer) = (text(result, "/subtype"), text(result, "/result"));
    match text(result, "/stop_reason") {
        "max_tokens" => Ok(StopReason::MaxTokens),
        "refusal" => Ok(StopReason::Refusal),
        _ if subtype != "success" => {
            let errors = at(result, "/errors").as_array().into_iter().flatten();
            let reasons = [subtype].into_iter().chain(errors.filter_map(Value::as_str));
            Err(failed(reasons.collect::<Vec<_>>().join(": ")))
        }
        _ if answer.trim().is_empty() => Err(failed("it gave no answer")),
        _ if *at(result, "/is_error") == true => Err(failed(answer)),
        _ => {
            task.answer.set(answer);
            Ok(StopReason::Completed)
        }
    }
}
