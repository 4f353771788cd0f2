//! Another harness, over the SDK protocol.

use std::num::NonZeroU64;
use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin};
use dsh_peer::{Incoming, Pipes, Rpc, RpcError, RpcReader};
use dsh_subagents::StopReason;
use serde_json::{Value, json};

use crate::config::config;
use crate::protocol::Protocol;
use crate::provider::{Services, register};
use crate::task::{NOBODY_TO_ASK, Task, at, exchange, failed, text};

/// The plugin `subagent-dsh-sdk`, whose children are harnesses such as `dsh --profile sdk`.
#[derive(Clone, Copy, Debug, Default)]
pub struct DshSdkPlugin;

config! {
    /// The config of [`DshSdkPlugin`]. It needs a `command`.
    DshSdkConfig("dsh-sdk", "") {
        /// The provider of the child's model, in place of the parent's.
        provider: Option<String>,
        /// The id of the child's model, in place of the parent's.
        model: Option<String>,
        /// The most tokens in one of its replies.
        max_tokens: Option<NonZeroU64>,
    }
}

impl Plugin for DshSdkPlugin {
    const NAME: &'static str = "subagent-dsh-sdk";
    type Config = DshSdkConfig;
    type Inject = Services;

    fn check(&self, config: &DshSdkConfig) -> Result<(), Error> {
        config.program().check()
    }

    async fn apply(&self, cx: &Context, config: DshSdkConfig, with: Services) -> Result<(), Error> {
        register(cx, config.program(), config, with)
    }
}

#[async_trait]
impl Protocol for DshSdkConfig {
    async fn converse(&self, pipes: Pipes, task: Arc<Task>) -> Result<StopReason, Error> {
        let (rpc, reader) = Rpc::start(pipes);
        exchange(speak(self, &rpc, &task), listen(reader, &rpc, &task)).await
    }
}

async fn speak(config: &DshSdkConfig, rpc: &Rpc, task: &Task) -> Result<(), Error> {
    let route = [
        ("cwd", task.cwd.to_string_lossy().into()),
        ("provider", json!(config.provider.as_ref().unwrap_or(&task.parent_model.provider))),
        ("model", json!(config.model.as_ref().unwrap_or(&task.parent_model.model))),
    ];
    let limit = config.max_tokens.map(|limit| ("maxTokens", json!(limit)));
    rpc.request("initialize", route.into_iter().chain(limit).collect()).await?;
    let blocks = json!([{ "type": "text", "text": task.prompt }]);
    rpc.request("session/prompt", json!({ "sessionId": task.id, "contentBlocks": blocks })).await?;
    task.begin();
    task.cancel.cancelled().await;
    rpc.request("session/cancel", json!({ "sessionId": task.id })).await.map(drop)
}

async fn listen(mut reader: RpcReader, rpc: &Rpc, task: &Task) -> Result<StopReason, Error> {
    let mut last_ending = None;
    loop {
        let Incoming { id, method, params, .. } = reader.next().await?;
        match (id, method.as_str()) {
            (Some(id), _) => rpc.respond(id, Err(RpcError::new(-32601, NOBODY_TO_ASK))).await?,
            // Its own subagents have sessions too.
            _ if text(&params, "/sessionId") != task.id => {}
            (_, "session.event") => {
                match (text(&params, "/event/type"), at(&params, "/event/data")) {
                    ("turn/end", data) => last_ending = Some(ending(at(data, "/reason"))),
                    (kind, data) => note_text(kind, data, task),
                }
            }
            (_, "session.status") if text(&params, "/status") == "idle" => {
                if let Some(ending) = last_ending {
                    return ending;
                }
            }
            _ => {}
        }
    }
}

fn note_text(kind: &str, data: &Value, task: &Task) {
    match kind {
        "assistant/chunk" if text(data, "/chunk/type") == "text-delta" => {
            task.answer.push(text(data, "/chunk/text"));
        }
        "assistant/message" => {
            let blocks = at(data, "/message/content").as_array().into_iter().flatten();
            let texts = blocks.filter(|block| text(block, "/type") == "text");
            task.answer.set(&texts.map(|block| text(block, "/text")).collect::<String>());
        }
        _ => {}
    }
}

fn ending(reason: &Value) -> Result<StopReason, Error> {
    match text(reason, "/kind") {
        "completed" => Ok(StopReason::Completed),
        "max-tokens" => Ok(StopReason::MaxTokens),
        "blocked" => Ok(StopReason::Refusal),
        "aborted" => Ok(StopReason::Aborted),
        "error" => {
            let (code, message) = (text(reason, "/error/code"), text(reason, "/error/message"));
            Err(failed(format_args!("{code}: {message}")))
        }
        other => Err(failed(format_args!("its turn ended with `{other}`"))),
    }
}
