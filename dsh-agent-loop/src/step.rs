//! The things that a driver can do inside a step.

use std::future::ready;
use std::sync::Arc;

use dsh_core::{Error, contain};
use dsh_llm::{Assembled, Assembler, Block, CallConfig, FinishReason, Llm, Message, PreparedCall};
use dsh_session::{EndReason, RequestHeader, Session};
use dsh_tools::{Batch, Outcome, Tools};
use futures_util::StreamExt;
use tracing::Instrument;

use crate::inbox::Target;
use crate::{Agent, Assembly, ConfigureRequest, Flow, Remedy, RequestFailed, ShapeRequest};
use crate::{Turn, prompt, spending};

type Shape<'a> = &'a (dyn Fn(&mut RequestHeader) + Send + Sync);

/// One open step. Everything that it does is logged.
#[derive(Debug)]
pub struct Step<'a> {
    turn: &'a mut Turn,
    assembly: Arc<Assembly>,
}

impl<'a> Step<'a> {
    pub(crate) fn new(turn: &'a mut Turn, assembly: Arc<Assembly>) -> Self {
        Self { turn, assembly }
    }

    /// Takes the whole step, with what a listener said in the model's place.
    pub(crate) async fn take_with(mut self, reply: Vec<Block>) -> Result<Flow, EndReason> {
        let reply = self.say(reply)?;
        self.run_tools(&reply).await?;
        self.session().end_step()?;
        self.turn.flow().await
    }

    /// The turn.
    pub fn turn(&self) -> &Turn {
        self.turn
    }

    /// Adds a message of the driver's own to history, such as what to do in this step. No call may
    /// be awaiting its result.
    pub fn add_input(&mut self, message: impl Into<Message>) -> Result<(), EndReason> {
        Ok(self.session().log_input(message.into()).map(drop)?)
    }

    /// Asks the model, with a request built from the log alone, and logs its reply. A failed
    /// attempt is repeated for as long as a [`RequestFailed`] listener says so.
    ///
    /// On a cancel, the text and reasoning so far enter history, marked as interrupted.
    pub async fn request(&mut self) -> Result<Message, EndReason> {
        self.request_with(|_| {}).await
    }

    /// [`request`](Self::request), with a change to each attempt's header, such as its
    /// `tool_choice`. [`ShapeRequest`] listeners see the result.
    pub async fn request_with(
        &mut self,
        shape: impl Fn(&mut RequestHeader) + Send + Sync,
    ) -> Result<Message, EndReason> {
        loop {
            let call = self.prepare(&shape).await?;
            let (config, adapter) = (call.config().clone(), call.adapter().cloned());
            let reply = self.attempt(call).await?;
            // At once, since the step's tools may take long, and siblings share the budget.
            spending::pass_up(self.agent()).await?;
            let (usage, session) = (reply.usage, self.session());
            let Some(failure) = reply.reason.failure().cloned() else {
                let truncated = reply.reason == FinishReason::MaxTokens;
                let message = reply.into_message(&config);
                session.log_reply(message.clone(), usage, false)?;
                self.turn.truncated |= truncated;
                self.turn.owes_reply = false;
                return Ok(message);
            };
            let was_cut_off = matches!(reply.reason, FinishReason::Aborted { .. });
            if was_cut_off && self.turn.check().is_err() && !reply.content.is_empty() {
                session.log_reply(reply.into_message(&config), usage, true)?;
            }
            self.turn.check()?;

            let failed = RequestFailed {
                agent: self.agent().clone(),
                turn: self.turn.number(),
                step: self.turn.steps(),
                provider: config.provider,
                failure: failure.clone(),
                retry_policy: adapter
                    .map(|adapter| contain(|| adapter.retry_policy()))
                    .transpose()?,
                cancel: self.turn.cancel_token().clone(),
            };
            let recovery = self.agent().context().waterfall(failed, |_| ready(Ok(Remedy::GiveUp)));
            if recovery.await? == Remedy::GiveUp {
                return Err(EndReason::Error { error: failure });
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    /// Logs a reply of the driver's own, without asking a model. It may hold tool calls, whose ids
    /// must be new to the session.
    pub fn say(&mut self, content: Vec<Block>) -> Result<Message, EndReason> {
        let message = Message::assistant(content);
        self.session().log_reply(message.clone(), None, false)?;
        self.turn.owes_reply = false;
        Ok(message)
    }

    /// Runs the calls of this step's reply, logs their results, and queues their context for the
    /// next step. A reply is then owed, unless a tool concluded the turn.
    pub async fn run_tools(&mut self, reply: &Message) -> Result<Vec<Outcome>, EndReason> {
        if reply.tool_calls().next().is_none() {
            return Ok(Vec::new());
        }
        // Not `Turn::service`: after a cancel every call must still get its result.
        let (cx, live) = (self.agent().context(), self.agent().live.clone());
        let tools = cx.settled(|| cx.require::<Tools>()).await??;
        let batch = Batch::new(reply.tool_calls().cloned())
            .session(self.session().clone())
            .cancel(self.turn.cancel_token().clone())
            .max_parallel(self.turn.max_parallel);
        let outcomes = tools.run(cx, batch).await?;
        for message in outcomes.iter().flat_map(Outcome::context) {
            live.update(|state| {
                // A tool may give the same message each time, and ids must not repeat.
                let message = match state.inbox.has_seen(message.id()) {
                    true => message.with_id(uuid::Uuid::new_v4().to_string()),
                    false => message.clone(),
                };
                live.queue(state, Target::NextStep, message, false)
            })?;
        }
        self.turn.owes_reply = !outcomes.iter().any(Outcome::concludes_turn);
        self.turn.ending = outcomes.iter().find_map(Outcome::ends_turn);
        Ok(outcomes)
    }

    /// Logs the step's end. The turn goes on if a reply is owed or input is waiting, also after
    /// [`TurnStopping`](crate::TurnStopping) listeners have had their say.
    pub async fn close(self) -> Result<Flow, EndReason> {
        self.session().end_step()?;
        let flow = self.turn.flow().await?;
        self.turn.has_more = flow == Flow::Continue;
        Ok(flow)
    }

    /// Settles the config and logs all of the request but its messages.
    async fn prepare(&self, shape: Shape<'_>) -> Result<PreparedCall, EndReason> {
        let (agent, llm) = (self.agent(), self.turn.service::<Llm>().await?);
        let chosen = agent.live.next_config.lock().clone();
        let default = chosen.clone().or_else(|| logged_config(agent.session())).unwrap_or_default();
        let (turn, step, cancel) =
            (self.turn.number(), self.turn.steps(), self.turn.cancel_token().clone());
        let event = ConfigureRequest { agent: agent.clone(), turn, step, cancel };
        let config = agent.context().waterfall(event, move |_| ready(Ok(default.clone()))).await?;
        let call = llm.prepare(agent.context(), config).await?;
        self.turn.check()?;

        let mut header = RequestHeader::new(call.config().clone());
        header.adapter_defaults = call.adapter_defaults();
        header.system = prompt::system_text(agent, &self.assembly, call.config())?;
        header.tools = self.assembly.tools.clone();
        shape(&mut header);
        let (model, cancel) = (call.model_info().clone(), self.turn.cancel_token().clone());
        let event = ShapeRequest { agent: agent.clone(), turn, step, header, model, cancel };
        let header = agent.context().waterfall(event, |event| ready(Ok(event.header))).await?;
        self.turn.check()?;
        agent.session().log_request(header, call.model_info().context_window)?;
        agent.live.next_config.lock().take_if(|next| Some(&*next) == chosen.as_ref());
        Ok(call)
    }

    async fn attempt(&self, call: PreparedCall) -> Result<Assembled, Error> {
        let (session, config) = (self.session(), call.config());
        let span = chat_span(config);
        let no_header =
            || Error::new(dsh_session::code::INVALID_EVENT, "no request header is logged");
        let mut request = session.request().ok_or_else(no_header)?;
        request.api_key =
            self.agent().live.api_key.as_ref().and_then(|key| key.for_provider(&config.provider));
        request.cancel = self.turn.cancel_token().clone();
        let streaming = async {
            let earlier = session.clone();
            let mut chunks =
                call.stream(request).await?.avoiding_call_ids(move |id| earlier.has_call(id));
            let mut assembler = Assembler::new();
            while let Some(chunk) = chunks.next().await {
                session.log_chunk(&chunk)?;
                assembler.push(&chunk);
            }
            Ok(assembler.finish())
        };
        streaming.instrument(span).await
    }

    fn agent(&self) -> &Agent {
        self.turn.agent()
    }

    fn session(&self) -> &Session {
        self.agent().session()
    }
}

pub(crate) fn chat_span(config: &CallConfig) -> tracing::Span {
    tracing::info_span!(
        "chat",
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = config.provider,
        gen_ai.request.model = config.model,
    )
}

/// The config that the last request was meant for.
pub(crate) fn logged_config(session: &Session) -> Option<CallConfig> {
    Some(session.request_header()?.chosen_config())
}
