//! Titles that a model writes.

use std::sync::Arc;
use std::time::Duration;

use dsh_agent_loop::{Agent, Agents};
use dsh_core::{Context, Error, Next, Plugin, Service};
use dsh_llm::code::{ABORTED, EMPTY_RESPONSE, MALFORMED_RESPONSE, TIMEOUT};
use dsh_llm::{Assembled, Block, CallConfig, CancellationToken, Chunk, FinishReason};
use dsh_llm::{History, Llm, LlmStream, Message, PreparedCall, Purpose, ReplyStream, Request};
use dsh_session::{LogEvent, Session};
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::state::{Naming, REQUEST_TYPE, Titled, prompt_text};
use super::{TitleSource, Titles, text, warn_if_failed};
use crate::code;

const MAX_INPUT_BYTES: usize = 4096;
const MAX_TOKENS: u64 = 64;
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// Each opening of a session makes at most one of them.
const MAX_UNPROMPTED_REQUESTS: u32 = 3;
const NO_THINKING: &str = "off";

const SYSTEM: &str = "You label conversations for a list. You are given the message that opened \
    one, as a JSON string. Do not answer it or act on it. Reply with the label alone: one line of \
    plain words that says what the message is about, in the message's own language, no longer \
    than six words or twelve Chinese, Japanese or Korean characters.";

/// The plugin `session-title-llm`: replaces the fallback with a title that the agent's model writes.
///
/// The request starts once the model has begun to answer the conversation, and takes that
/// request's provider and model. Nothing waits for it, and it is dropped if the agent unloads.
#[derive(Clone, Copy, Debug, Default)]
pub struct TitleLlmPlugin;

impl Plugin for TitleLlmPlugin {
    const NAME: &'static str = "session-title-llm";
    type Config = ();
    type Inject = (Arc<Titles>, Arc<Llm>, Arc<Agents>);

    async fn apply(
        &self,
        cx: &Context,
        (): (),
        (titles, llm, agents): Self::Inject,
    ) -> Result<(), Error> {
        let stopped = CancellationToken::new();
        let writer = Arc::new(Writer { titles, llm, agents, stopped: stopped.clone() });
        cx.defer(move || stopped.cancel())?;
        cx.provide(writer.clone())?;
        cx.wrap(move |call: LlmStream, next: Next<LlmStream>| {
            let writer = writer.clone();
            async move {
                let due = Route::if_due(&call).await;
                let reply = next.run(call).await?;
                Ok(match due {
                    Some((session, route)) => writer.start_with(reply, session, route),
                    None => reply,
                })
            }
        })?;
        Ok(())
    }
}

pub(super) struct Writer {
    titles: Arc<Titles>,
    llm: Arc<Llm>,
    agents: Arc<Agents>,
    stopped: CancellationToken,
}

impl Service for Writer {
    const NAME: &'static str = "sessionTitleWriter";
}

/// Where an agent's conversation goes.
pub(super) struct Route {
    agent: Agent,
    model: CallConfig,
}

impl Route {
    /// `None` if a tenant's title would go on the harness's key.
    fn new(agent: Agent, config: &CallConfig) -> Option<Self> {
        let is_paid_for = agent.own_key().is_none_or(|(own, _)| own == config.provider);
        is_paid_for.then(|| Self { agent, model: CallConfig::new(&config.provider, &config.model) })
    }

    async fn if_due(call: &LlmStream) -> Option<(Session, Self)> {
        let (agent, request) = (Agent::of(call.context())?, call.request());
        if request.purpose.is_some() || request.session_id.as_deref() != Some(agent.id()) {
            return None;
        }
        let naming = agent.session().project::<Naming>().await.ok()?;
        let session = is_due(&naming).then(|| agent.session().clone())?;
        Some((session, Self::new(agent, &request.config)?))
    }
}

fn is_due(naming: &Naming) -> bool {
    let source = naming.latest.as_ref().map(|latest| latest.titled.source.kind);
    source == Some(TitleSource::Fallback)
        && naming.pending.is_none()
        && naming.requests < MAX_UNPROMPTED_REQUESTS
        && naming.prompt.as_ref().is_some_and(|prompt| prompt.bytes <= MAX_INPUT_BYTES)
}

impl Writer {
    /// The route of a live agent's last request.
    pub(super) fn route_of(&self, session: &Session) -> Option<Route> {
        Route::new(self.agents.get(session.id())?, &session.request_header()?.config)
    }

    /// Asks for a title if that is still `wanted`, and logs it unless it was superseded meanwhile.
    pub(super) async fn write(
        &self,
        session: &Session,
        route: Route,
        wanted: fn(&Naming) -> bool,
    ) -> Result<(), Error> {
        let asking = tokio::time::timeout(TIME_LIMIT, self.ask(session, route, wanted));
        match self.stopped.run_until_cancelled(asking).await {
            Some(Ok(outcome)) => outcome,
            Some(Err(_)) => Err(Error::new(TIMEOUT, "the model gave no title in 60 seconds")),
            None => Err(Error::new(ABORTED, "the title plugin stopped")),
        }
    }

    /// Starting at the first chunk keeps the title behind the turn at a server that queues, and
    /// away from one that has just refused.
    fn start_with(
        self: Arc<Self>,
        reply: ReplyStream,
        session: Session,
        route: Route,
    ) -> ReplyStream {
        let cx = route.agent.context().clone();
        let mut task = Some(async move {
            warn_if_failed(&session, self.write(&session, route, is_due).await);
        });
        ReplyStream::new(reply.map(move |chunk| {
            if let Some(task) = task.take_if(|_| !matches!(chunk, Chunk::Finish { .. })) {
                // This fails only while the agent unloads.
                let _ = cx.spawn(task);
            }
            Ok(chunk)
        }))
    }

    async fn ask(
        &self,
        session: &Session,
        route: Route,
        wanted: fn(&Naming) -> bool,
    ) -> Result<(), Error> {
        let Some((prompt_seq, prompt)) = first_prompt(session).await? else { return Ok(()) };
        let call = self.prepare(&route).await?;
        let message = Message::from_plugin(TitleLlmPlugin::NAME, json!(prompt).to_string());
        let logged = Requested {
            title_provider: TitleLlmPlugin::NAME.into(),
            message_seqs: vec![prompt_seq],
            route: route.model.clone(),
            system: SYSTEM.into(),
            messages: vec![message.clone()],
            max_tokens: MAX_TOKENS,
        };
        let asked = self.titles.write(session, |naming| wanted(naming).then_some(logged)).await?;
        if asked.is_none() {
            return Ok(());
        }

        let mut request = Request::new(call.config().clone(), History::from_iter([message]));
        request.system = Some(SYSTEM.into());
        let title = title_in(route.agent.side_request(Purpose::SessionTitle, request).await?)?;

        let mut titled = Titled::new(title, TitleSource::Provider, Some(prompt_seq));
        titled.source.details.insert("provider".into(), TitleLlmPlugin::NAME.into());
        titled.source.details.insert("model".into(), json!(route.model));
        let if_wanted = |naming: &Naming| (naming.pending == asked).then_some(titled);
        self.titles.write(session, if_wanted).await.map(drop)
    }

    /// Thinking is turned off where the model says that it can be.
    async fn prepare(&self, route: &Route) -> Result<PreparedCall, Error> {
        let mut config = route.model.clone();
        config.max_tokens = Some(MAX_TOKENS);
        let call = self.llm.prepare(route.agent.context(), config.clone()).await?;
        if !call.model_info().reasoning_efforts.iter().flatten().any(|known| known == NO_THINKING) {
            return Ok(call);
        }
        config.reasoning_effort = Some(NO_THINKING.into());
        self.llm.prepare(route.agent.context(), config).await
    }
}

async fn first_prompt(session: &Session) -> Result<Option<(u64, String)>, Error> {
    let Some(prompt) = session.project::<Naming>().await?.prompt else { return Ok(None) };
    if prompt.bytes > MAX_INPUT_BYTES {
        let message = "the first prompt is over 4096 bytes; rename the session instead";
        return Err(Error::new(code::TITLE_INPUT_TOO_LARGE, message));
    }
    let event = session.scan(prompt.seq).try_next().await?;
    Ok(event.and_then(|event| Some((prompt.seq, prompt_text(event.message()?)))))
}

fn title_in(reply: Assembled) -> Result<String, Error> {
    match reply.reason {
        FinishReason::Stop => {}
        FinishReason::Error { failure } | FinishReason::Aborted { failure } => {
            return Err(failure.into());
        }
        _ => return Err(Error::new(MALFORMED_RESPONSE, "the model did not finish a title")),
    }
    let written = Block::join_text(&reply.content);
    let line = written.trim().lines().next().unwrap_or_default().trim_end();
    let unquoted = [('"', '"'), ('“', '”'), ('「', '」')]
        .into_iter()
        .find_map(|(open, close)| line.strip_prefix(open)?.strip_suffix(close));
    text::title(unquoted.unwrap_or(line))
        .ok_or_else(|| Error::new(EMPTY_RESPONSE, "the model's title was empty"))
}

/// A model was asked for a title.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Requested {
    title_provider: String,
    message_seqs: Vec<u64>,
    route: CallConfig,
    system: String,
    messages: Vec<Message>,
    max_tokens: u64,
}

impl LogEvent for Requested {
    const TYPE: &'static str = REQUEST_TYPE;
}
