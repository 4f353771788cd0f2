//! Any agent, over the Agent Client Protocol.

mod transport;

use std::sync::Arc;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    self, CancelNotification, ContentBlock, Implementation, InitializeRequest, MessageId,
    NewSessionRequest, PermissionOptionKind, PromptRequest, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SelectedPermissionOutcome,
    SessionNotification, SessionUpdate, TextContent,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, JsonRpcRequest, UntypedMessage, is_incoming_transport_closed,
    on_receive_notification, on_receive_request,
};
use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin};
use dsh_peer::Pipes;
use dsh_peer::code::{PEER_GONE, PEER_REFUSED};
use dsh_subagents::StopReason;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::config;
use crate::protocol::Protocol;
use crate::provider::{Services, register};
use crate::task::{Task, exchange, failed};

/// The plugin `subagent-acp`, whose children are agents such as `dsh --profile acp`.
#[derive(Clone, Copy, Debug, Default)]
pub struct AcpAgentPlugin;

config! {
    /// The config of [`AcpAgentPlugin`]. It needs a `command`.
    AcpAgentConfig("acp", "") {
        /// The answer to its requests for permission. Neither widens the sandbox around it.
        permission: AcpPermission,
    }
}

/// The answer to an agent's requests for permission.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AcpPermission {
    /// Each is rejected.
    #[default]
    Reject,
    /// Each is allowed, for that one call.
    Allow,
}

impl Plugin for AcpAgentPlugin {
    const NAME: &'static str = "subagent-acp";
    type Config = AcpAgentConfig;
    type Inject = Services;

    fn check(&self, config: &AcpAgentConfig) -> Result<(), Error> {
        config.program().check()
    }

    async fn apply(
        &self,
        cx: &Context,
        config: AcpAgentConfig,
        with: Services,
    ) -> Result<(), Error> {
        register(cx, config.program(), config.permission, with)
    }
}

#[async_trait]
impl Protocol for AcpPermission {
    async fn converse(&self, pipes: Pipes, task: Arc<Task>) -> Result<StopReason, Error> {
        let (lines, fault) = transport::over(pipes);
        let (permission, asking, hearing) = (*self, task.clone(), task.clone());
        let mut message_id = None;
        let connection = Client
            .v1()
            .on_receive_notification(
                async move |notification: UntypedMessage, _: ConnectionTo<Agent>| {
                    note_text(notification, &mut message_id, &hearing);
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest,
                            responder: Responder<RequestPermissionResponse>,
                            _: ConnectionTo<Agent>| {
                    let outcome = choose(permission, request, &asking);
                    responder.respond(RequestPermissionResponse::new(outcome))
                },
                on_receive_request!(),
            )
            .connect_with(lines, async move |agent: ConnectionTo<Agent>| {
                Ok(prompt(&agent, &task).await)
            });
        let ending = connection.await.unwrap_or_else(|_| Err(gone()));
        ending.map_err(|error| match fault.get() {
            Some(fault) if error.code() == PEER_GONE => fault.clone(),
            _ => error,
        })
    }
}

/// It is offered no files, terminals or servers, so all that it does stays inside its process.
async fn prompt(agent: &ConnectionTo<Agent>, task: &Task) -> Result<StopReason, Error> {
    let client = Implementation::new("dsh", env!("CARGO_PKG_VERSION"));
    let greeting = InitializeRequest::new(ProtocolVersion::V1).client_info(client);
    if ask(agent, greeting).await?.protocol_version != ProtocolVersion::V1 {
        return Err(Error::new(PEER_REFUSED, "it does not speak version 1 of ACP"));
    }
    let session = ask(agent, NewSessionRequest::new(task.cwd.clone())).await?.session_id;
    let content = vec![ContentBlock::Text(TextContent::new(task.prompt.clone()))];
    let turn = ask(agent, PromptRequest::new(session.clone(), content));
    task.begin();
    let cancelling = async {
        task.cancel.cancelled().await;
        agent.send_notification(CancelNotification::new(session)).map_err(|_| gone())
    };
    match exchange(cancelling, turn).await?.stop_reason {
        schema::StopReason::EndTurn => Ok(StopReason::Completed),
        schema::StopReason::MaxTokens => Ok(StopReason::MaxTokens),
        schema::StopReason::Refusal => Ok(StopReason::Refusal),
        schema::StopReason::Cancelled => Ok(StopReason::Aborted),
        other => Err(failed(format_args!("its turn ended with {}", serde_json::json!(other)))),
    }
}

/// Sends the request at once, so that a cancel cannot overtake it.
fn ask<R: JsonRpcRequest>(
    agent: &ConnectionTo<Agent>,
    request: R,
) -> impl Future<Output = Result<R::Response, Error>> + use<R> {
    let (method, sent) = (request.method().to_owned(), agent.send_request(request));
    async move {
        sent.block_task().await.map_err(|error| {
            if is_incoming_transport_closed(&error) {
                return gone();
            }
            let details = error.data.as_ref().map(|data| format!(" {data}")).unwrap_or_default();
            let reason = format!("{}{details}", error.message);
            Error::new(PEER_REFUSED, format!("{method} failed: {reason:.2000}"))
        })
    }
}

/// Updates of kinds that this version does not know are skipped.
fn note_text(notification: UntypedMessage, message_id: &mut Option<MessageId>, task: &Task) {
    // What an agent says before the prompt, such as a greeting, is no answer.
    if notification.method != "session/update" || !task.has_begun() {
        return;
    }
    match serde_json::from_value(notification.params).map(|it: SessionNotification| it.update) {
        Ok(SessionUpdate::AgentMessageChunk(chunk)) => {
            if chunk.message_id.is_some() && chunk.message_id != *message_id {
                *message_id = chunk.message_id;
                task.answer.finish_message();
            }
            match chunk.content {
                ContentBlock::Text(content) => task.answer.push(&content.text),
                ContentBlock::ResourceLink(link) => task.answer.push(&link.uri),
                _ => task.answer.push("[content that is not text was left out]"),
            }
        }
        Ok(SessionUpdate::ToolCall(_)) => task.answer.finish_message(),
        _ => {}
    }
}

/// An option that lasts is never chosen, since the agent would keep it for its user's own sessions.
fn choose(
    permission: AcpPermission,
    request: RequestPermissionRequest,
    task: &Task,
) -> RequestPermissionOutcome {
    let wanted = match permission {
        AcpPermission::Reject => PermissionOptionKind::RejectOnce,
        AcpPermission::Allow => PermissionOptionKind::AllowOnce,
    };
    match request.options.into_iter().find(|option| option.kind == wanted) {
        Some(option) if !task.cancel.is_cancelled() => {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
        }
        _ => RequestPermissionOutcome::Cancelled,
    }
}

fn gone() -> Error {
    Error::new(PEER_GONE, "it closed the connection")
}
