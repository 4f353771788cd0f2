//! One client: its requests, and the sessions that it has open.
//!
//! The messages are the SDK's types, but they travel by [`Rpc`], whose queue and frames are bounded.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema as acp;
use dsh_core::{Error, contain_async};
use dsh_peer::code::{FRAME_TOO_LARGE, MALFORMED_FRAME, PEER_GONE};
use dsh_peer::{Incoming, Pipes, Rpc};
use dsh_session::SessionStore;
use dsh_session::code::SESSION_NOT_FOUND;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::chat::Chat;
use crate::errors::{invalid, numbered};
use crate::link::Client;
use crate::opening::Host;
use crate::opening::{self, Opening};
use crate::updates::Feed;
use crate::{catalog, code, settings};

const MAX_UNANSWERED: usize = 256;

/// How long the last answers may take once the client has closed its output.
const PARTING: Duration = Duration::from_secs(5);

struct Connection {
    host: Host,
    client: Mutex<Client>,
    chats: Mutex<HashMap<acp::SessionId, Arc<Chat>>>,
}

/// A result, and the updates that may begin only after it: an editor drops those of a session that
/// it does not know yet.
type Answer = (Value, Option<Feed>);
type Work = BoxFuture<'static, Result<Answer, Error>>;

pub(crate) async fn serve(host: Host, pipes: Pipes) -> Result<(), Error> {
    let (rpc, mut reader) = Rpc::start(pipes);
    let client = Client::new(rpc.clone()).into();
    let connection = Arc::new(Connection { host, client, chats: Mutex::default() });
    let mut tasks = JoinSet::new();
    let ending = loop {
        let incoming = reader.next().await;
        while tasks.try_join_next().is_some() {}
        let (id, refusal) = match incoming {
            Ok(Incoming { id: None, method, params, .. }) => {
                connection.notified(&method, params);
                continue;
            }
            Ok(Incoming { id: Some(id), .. }) if tasks.len() >= MAX_UNANSWERED => {
                let message = format!("{MAX_UNANSWERED} requests are already unanswered");
                (id, Error::new(code::TOO_MANY_REQUESTS, message))
            }
            Ok(Incoming { id: Some(id), method, params, .. }) => {
                match connection.clone().begin(&method, params) {
                    Ok(work) => {
                        tasks.spawn(answer(rpc.clone(), id, work));
                        continue;
                    }
                    Err(refusal) => (id, refusal),
                }
            }
            Err(error) if [MALFORMED_FRAME, FRAME_TOO_LARGE].contains(&error.code()) => {
                (Value::Null, error)
            }
            Err(error) => break error,
        };
        if let Err(error) = rpc.respond(id, Err(numbered(refusal))).await {
            break error;
        }
    };

    drop(reader);
    connection.chats.lock().values().for_each(|chat| chat.cancel());
    let _overdue = timeout(PARTING, async { while tasks.join_next().await.is_some() {} }).await;
    tasks.shutdown().await;
    let chats = std::mem::take(&mut *connection.chats.lock());
    let closed = join_all(chats.values().map(|chat| chat.close())).await;
    let _unread = timeout(PARTING, rpc.flush()).await;
    if ending.code() == PEER_GONE { closed.into_iter().collect() } else { Err(ending) }
}

async fn answer(rpc: Rpc, id: Value, work: Work) {
    let (result, feed) = match contain_async(work).await.flatten() {
        Ok((result, feed)) => (Ok(result), feed),
        Err(error) => (Err(numbered(error)), None),
    };
    if let (Ok(()), Some(feed)) = (rpc.respond(id, result).await, feed) {
        feed.start();
    }
}

impl Connection {
    fn notified(&self, method: &str, params: Value) {
        if method == "session/cancel"
            && let Ok(acp::CancelNotification { session_id, .. }) = parse(params)
            && let Ok(chat) = self.chat(&session_id)
        {
            chat.cancel();
        }
    }

    /// Does at once what the next message may depend on, such as a prompt that it cancels.
    fn begin(self: Arc<Self>, method: &str, params: Value) -> Result<Work, Error> {
        Ok(match method {
            "initialize" => plain(ready(Ok(json!(self.initialize(&parse(params)?))))),
            "authenticate" => plain(ready(Ok(json!({})))),
            "session/new" => self.open(Opening::fresh(parse(params)?)).boxed(),
            "session/load" => self.open(Opening::load(parse(params)?)).boxed(),
            "session/resume" => self.open(Opening::resume(parse(params)?)).boxed(),
            "session/prompt" => {
                let acp::PromptRequest { session_id, prompt, .. } = parse(params)?;
                let reason = self.chat(&session_id)?.prompt(prompt)?;
                plain(async { Ok(json!(acp::PromptResponse::new(reason.await?))) })
            }
            "session/set_mode" => {
                let acp::SetSessionModeRequest { session_id, mode_id, .. } = parse(params)?;
                let chat = self.chat(&session_id)?;
                plain(async move { chat.set(settings::MODE, &mode_id.0).await.map(|()| json!({})) })
            }
            "session/set_config_option" => {
                let request: acp::SetSessionConfigOptionRequest = parse(params)?;
                let chat = self.chat(&request.session_id)?;
                plain(async move {
                    let value = request.value.as_value_id();
                    let value = value.ok_or_else(|| invalid("no option is a boolean"))?;
                    chat.set(&request.config_id.0, &value.0).await?;
                    let options = settings::options(&chat.agent).await?;
                    Ok(json!(acp::SetSessionConfigOptionResponse::new(options)))
                })
            }
            "session/list" => {
                let request = parse(params)?;
                plain(async move { Ok(json!(catalog::list(&self.host.cx, request).await?)) })
            }
            "session/close" => {
                let acp::CloseSessionRequest { session_id, .. } = parse(params)?;
                self.chat(&session_id)?;
                plain(async move { self.close(&session_id).await.map(|()| json!({})) })
            }
            "session/delete" => {
                let acp::DeleteSessionRequest { session_id, .. } = parse(params)?;
                plain(async move {
                    self.close(&session_id).await?;
                    catalog::delete(&self.host.cx, &session_id.0).await.map(|()| json!({}))
                })
            }
            _ => {
                let message = format!("there is no method `{method:.64}`");
                return Err(Error::new(code::UNKNOWN_METHOD, message));
            }
        })
    }

    fn initialize(&self, request: &acp::InitializeRequest) -> acp::InitializeResponse {
        self.client.lock().learn(&request.client_capabilities);
        let stores = self.host.cx.get::<dyn SessionStore>().is_some();
        let sessions = acp::SessionCapabilities::new()
            .close(acp::SessionCloseCapabilities::new())
            .list(stores.then(acp::SessionListCapabilities::new))
            .resume(stores.then(acp::SessionResumeCapabilities::new))
            .delete(stores.then(acp::SessionDeleteCapabilities::new));
        let capabilities = acp::AgentCapabilities::new()
            .load_session(stores)
            .prompt_capabilities(acp::PromptCapabilities::new().image(true).embedded_context(true))
            .mcp_capabilities(acp::McpCapabilities::new().http(true))
            .session_capabilities(sessions);
        let agent = acp::Implementation::new("deepseek-harness-acp", env!("CARGO_PKG_VERSION"));
        acp::InitializeResponse::new(ProtocolVersion::V1)
            .agent_capabilities(capabilities)
            .agent_info(agent.title("dsh"))
    }

    async fn open(self: Arc<Self>, opening: Opening) -> Result<Answer, Error> {
        let (id, is_new, client) =
            (opening.id.clone(), opening.is_new(), self.client.lock().clone());
        opening.check(&self.host.cx).await?;
        self.close(&id).await?;
        let (chat, feed) = opening::open(&self.host, client, opening).await?;
        let (modes, options) =
            (settings::modes(&chat.agent).await?, settings::options(&chat.agent).await?);
        self.chats.lock().insert(id.clone(), Arc::new(chat));
        // Loading and resuming have the same answer.
        let result = match is_new {
            true => json!(acp::NewSessionResponse::new(id).modes(modes).config_options(options)),
            false => json!(acp::LoadSessionResponse::new().modes(modes).config_options(options)),
        };
        Ok((result, Some(feed)))
    }

    /// Ends the session if it is open here, after its prompt has had its last updates.
    async fn close(&self, id: &acp::SessionId) -> Result<(), Error> {
        let Some(chat) = self.chats.lock().remove(id) else { return Ok(()) };
        chat.cancel();
        chat.answered().await;
        chat.close().await
    }

    fn chat(&self, id: &acp::SessionId) -> Result<Arc<Chat>, Error> {
        self.chats.lock().get(id).cloned().ok_or_else(|| {
            let message = format!("the session `{:.200}` is not open on this connection", id.0);
            Error::new(SESSION_NOT_FOUND, message)
        })
    }
}

fn plain(result: impl Future<Output = Result<Value, Error>> + Send + 'static) -> Work {
    result.map(|result| Ok((result?, None))).boxed()
}

/// The error names the place and not the value, which may be a header or a variable.
fn parse<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    let params = if params.is_null() { json!({}) } else { params };
    serde_path_to_error::deserialize(params).map_err(|error| match error.inner().to_string() {
        missing if missing.starts_with("missing field") => invalid(format!("{error}")),
        _ => invalid(format!("`{:.200}` does not fit the protocol", error.path().to_string())),
    })
}
