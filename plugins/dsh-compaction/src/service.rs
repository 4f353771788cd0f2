//! When compaction happens: before a step, before a request, after a refusal, or when asked.

use std::collections::HashMap;
use std::sync::Arc;

use dsh_agent_loop::{Agent, ConfigureRequest, PreStep, Remedy, RequestFailed, ShapeRequest};
use dsh_core::{Context, Error, Next, Plugin, Service};
use dsh_llm::code::CONTEXT_WINDOW_EXCEEDED;
use dsh_llm::{CallConfig, CancellationToken, Message};
use dsh_session::RequestHeader;
use parking_lot::Mutex;

use crate::config::Policies;
use crate::job::Job;
use crate::pruner::Pruner;
use crate::region::{self, Priced};
use crate::window::{self, Learnt, Window};
use crate::{Compacted, CompactionConfig, TokenMeter, code, summary};

/// With less room than this beside the prompt and the tools, no history is worth giving up.
const SMALLEST_ROOM: u64 = 128;

/// The plugin `compaction-basic`, which provides [`Compaction`] and keeps each agent's requests
/// within its model's window.
///
/// Mount it before plugins that put standing context into the history, so that they find it gone
/// in the same step.
#[derive(Clone, Copy, Debug, Default)]
pub struct CompactionPlugin;

impl Plugin for CompactionPlugin {
    const NAME: &'static str = "compaction-basic";
    type Config = CompactionConfig;
    type Inject = Arc<TokenMeter>;

    fn check(&self, config: &CompactionConfig) -> Result<(), Error> {
        Policies::new(config.clone()).map(drop)
    }

    async fn apply(
        &self,
        cx: &Context,
        config: CompactionConfig,
        meter: Arc<TokenMeter>,
    ) -> Result<(), Error> {
        let (auto, max_overflow_retries) = (config.auto, config.max_overflow_retries);
        let (cx, policies) = (cx.clone(), Policies::new(config)?);
        let service =
            Arc::new(Compaction { cx: cx.clone(), meter, policies, max_overflow_retries });
        cx.provide(service.clone())?;
        if !auto {
            return Ok(());
        }
        let compaction = service.clone();
        cx.wrap(move |step: PreStep, next: Next<PreStep>| {
            let compaction = compaction.clone();
            async move {
                warn_if_failed(&step.agent, compaction.before_step(&step).await);
                next.run(step).await
            }
        })?;
        cx.wrap(fit_the_reply)?;
        let compaction = service.clone();
        // Outermost, so that it sees the header as it will be sent.
        cx.listen()
            .prepend()
            .wrap(move |request, next| compaction.clone().before_request(request, next))?;
        cx.wrap(move |failed, next| service.clone().after_failure(failed, next)).map(drop)
    }
}

/// The service `compaction`: summarises an idle agent's history on request.
///
/// Both methods fail with `AGENT_BUSY` while it works, hold its new input until the log is flushed,
/// and leave the history as it was if they fail or are dropped.
#[derive(Debug)]
pub struct Compaction {
    cx: Context,
    meter: Arc<TokenMeter>,
    policies: Policies,
    max_overflow_retries: u32,
}

impl Service for Compaction {
    const NAME: &'static str = "compaction";
}

/// What compaction has found out about one agent. A resume finds it out again.
#[derive(Default)]
struct Notes {
    windows: HashMap<String, Learnt>,
    /// After an effort that left the pressure on: the count of rewrites, and the size of history
    /// up to which another would do no better.
    futile: Option<(u64, u64)>,
    /// The turn and step of the last overflow, and how many that step has had.
    overflows: (u32, u32, u32),
}

impl Compaction {
    /// Summarises all but the model's last reply and what followed it. Gives `None` if that is all
    /// there is.
    pub async fn compact(&self, agent: &Agent) -> Result<Option<Compacted>, Error> {
        Ok(self.compact_for(agent, None).await?.map(|(_, compacted)| compacted))
    }

    /// Summarises the messages from seq `start` to seq `end` of the
    /// [surface](dsh_session::Session::surface), or fails with `INVALID_REGION`.
    pub async fn compact_region(
        &self,
        agent: &Agent,
        start: u64,
        end: u64,
    ) -> Result<Compacted, Error> {
        let compacted = self.while_idle(agent, None, |messages| {
            let place = |seq| messages.iter().position(|priced| priced.seq == seq);
            let (first, last) = (place(start)?, place(end)?);
            let edges = [first, last + 1].map(|edge| messages.get(edge));
            messages
                .get(first..=last)
                .filter(|_| edges.into_iter().flatten().all(region::can_begin_with))
        });
        compacted.await?.map(|(_, compacted)| compacted).ok_or_else(|| {
            let message = format!("{start} to {end} is no range of whole calls and messages");
            Error::new(code::INVALID_REGION, message)
        })
    }

    pub(crate) async fn compact_for(
        &self,
        agent: &Agent,
        command_id: Option<&str>,
    ) -> Result<Option<(u64, Compacted)>, Error> {
        self.while_idle(agent, command_id, |messages| Some(region::at_last_reply(messages).0)).await
    }

    async fn while_idle(
        &self,
        agent: &Agent,
        command_id: Option<&str>,
        choose: impl FnOnce(&[Priced]) -> Option<&[Priced]>,
    ) -> Result<Option<(u64, Compacted)>, Error> {
        let compacting = |cancel| async move {
            let messages = region::surface(agent.session());
            let Some(region) = choose(&messages).filter(|region| !region.is_empty()) else {
                return Ok(None);
            };
            let (header, declared) = expected_request(agent).await?;
            let job = Job { command_id, ..self.job(agent, &cancel, &header, declared).await? };
            let compacted = job.summarise(region, false).await;
            agent.session().flush().await?;
            compacted.map(Some)
        };
        agent.maintain(compacting).await?
    }

    /// The usual place: what leaves the history here can be sent again by its plugin at once.
    async fn before_step(&self, step: &PreStep) -> Result<(), Error> {
        let (agent, incoming) = (&step.agent, &*step.messages);
        // With no history there is nothing to free, and a bad model is the request's to report.
        if agent.session().history().is_empty() {
            return Ok(());
        }
        let Ok((header, declared)) = expected_request(agent).await else { return Ok(()) };
        let Ok(job) = self.job(agent, &step.cancel, &header, declared).await else { return Ok(()) };
        let (job, notes) = (Job { incoming, ..job }, agent.local::<Mutex<Notes>>());
        let size =
            job.measure.history + incoming.iter().map(Message::estimated_tokens).sum::<u64>();
        let (goal, rewrites) = (job.goal(), agent.session().rewrites());
        let is_futile =
            notes.lock().futile.is_some_and(|(at, upto)| at == rewrites && size <= upto);
        if size <= goal || goal < SMALLEST_ROOM || is_futile {
            return Ok(());
        }
        let outcome = job.relieve(goal, false).await;
        notes.lock().futile = (!step.cancel.is_cancelled()).then_some((rewrites, size + goal / 20));
        outcome
    }

    /// Only here are the step's input, prompt, tools and model all known.
    async fn before_request(
        self: Arc<Self>,
        request: ShapeRequest,
        next: Next<ShapeRequest>,
    ) -> Result<RequestHeader, Error> {
        let (agent, cancel) = (request.agent.clone(), request.cancel.clone());
        let declared = request.model.context_window;
        let header = next.run(request).await?;
        let job = self.job(&agent, &cancel, &header, declared).await?;
        if job.measure.history > job.ceiling() && job.goal() >= SMALLEST_ROOM {
            warn_if_failed(&agent, job.make_fit(job.goal(), job.ceiling()).await);
        }
        Ok(header)
    }

    async fn after_failure(
        self: Arc<Self>,
        failed: RequestFailed,
        next: Next<RequestFailed>,
    ) -> Result<Remedy, Error> {
        if failed.failure.code != CONTEXT_WINDOW_EXCEEDED {
            return next.run(failed).await;
        }
        let (session, mut failure) = (failed.agent.session().clone(), failed.failure.clone());
        let rewrites = session.rewrites();
        let outcome = self.after_overflow(&failed).await;
        if session.rewrites() != rewrites || matches!(outcome, Ok(Remedy::Retry)) {
            return Ok(Remedy::Retry);
        }
        match (next.run(failed).await?, outcome) {
            (Remedy::GiveUp, Err(why)) => {
                failure.message += &format!("; compaction could not help: {why}");
                Err(failure.into())
            }
            (recovery, _) => Ok(recovery),
        }
    }

    /// Asks for a retry only where that is worth it with the history as it is.
    async fn after_overflow(&self, failed: &RequestFailed) -> Result<Remedy, Error> {
        let RequestFailed { agent, turn, step, failure, cancel, .. } = failed;
        let Some(header) = agent.session().request_header() else { return Ok(Remedy::GiveUp) };
        let declared =
            summary::prepare(agent, header.config.clone()).await?.model_info().context_window;
        let refused = self.meter.measure(agent).await?;
        let stated = window::stated_in(failure).map(Learnt::Stated);
        let learnt = stated.or(declared.is_none().then_some(Learnt::Below(refused.total)));
        {
            let notes = agent.local::<Mutex<Notes>>();
            let mut notes = notes.lock();
            notes.windows.extend(learnt.map(|learnt| (header.config.to_string(), learnt)));
            let (last_turn, last_step, earlier) = notes.overflows;
            let earlier = if (last_turn, last_step) == (*turn, *step) { earlier } else { 0 };
            notes.overflows = (*turn, *step, earlier + 1);
            if earlier >= self.max_overflow_retries {
                return Ok(Remedy::GiveUp);
            }
        }
        let reply = header.config.max_tokens.filter(|_| header.adapter_defaults.max_tokens);
        if stated.zip(reply).is_some_and(|(window, reply)| reply > window.size() / 2) {
            return Ok(Remedy::Retry);
        }
        let job = self.job(agent, cancel, &header, declared).await?;
        let (goal, ceiling, half) = (job.goal(), job.ceiling(), refused.history / 2);
        if goal.min(half) < SMALLEST_ROOM {
            let (fixed, reply) = (refused.system + refused.tools, header.config.max_tokens);
            let reply = reply.map_or("some".into(), |tokens| tokens.to_string());
            let message = format!(
                "the system prompt and the tools take about {fixed} tokens, and the reply may take \
                 {reply}; use fewer tools, a lower `maxTokens` or a larger window"
            );
            return Err(Error::new(CONTEXT_WINDOW_EXCEEDED, message));
        }
        if refused.history > ceiling && !matches!(learnt, Some(Learnt::Below(_))) {
            return job.make_fit(goal, ceiling).await.map(|()| Remedy::GiveUp);
        }
        // The sizes do not explain the refusal, so try the mild means first and then halve.
        let (goal, rewrites) = (goal.min(half), agent.session().rewrites());
        job.relieve(goal, true).await?;
        if agent.session().rewrites() == rewrites {
            job.make_fit(goal, goal).await?;
        }
        Ok(Remedy::GiveUp)
    }

    async fn job<'a>(
        &'a self,
        agent: &'a Agent,
        cancel: &'a CancellationToken,
        header: &'a RequestHeader,
        declared: Option<u64>,
    ) -> Result<Job<'a>, Error> {
        let config = &header.config;
        let size = declared.into_iter().chain(learnt(agent, config).map(Learnt::size)).min();
        // A limit that only a guess contradicts is no mistake of the user's.
        let is_default = header.adapter_defaults.max_tokens || size != declared;
        Ok(Job {
            agent,
            cancel,
            policy: self.policies.of(config),
            pruner: self.cx.get::<Pruner>(),
            header,
            measure: self.meter.measure_with(agent, Some(header)).await?,
            window: size.map(|size| Window::new(size, config, is_default)).transpose()?,
            incoming: &[],
            command_id: None,
        })
    }
}

/// An adapter's default output limit is for the window that it knows, not for one that was learnt.
async fn fit_the_reply(
    event: ConfigureRequest,
    next: Next<ConfigureRequest>,
) -> Result<CallConfig, Error> {
    let agent = event.agent.clone();
    let mut config = next.run(event).await?;
    if let (Some(Learnt::Stated(window)), None) = (learnt(&agent, &config), config.max_tokens) {
        let call = summary::prepare(&agent, config.clone()).await?;
        let fitting = call.model_info().max_tokens_within(window);
        config.max_tokens = fitting.filter(|_| fitting < call.config().max_tokens);
    }
    Ok(config)
}

fn learnt(agent: &Agent, model: &CallConfig) -> Option<Learnt> {
    agent.local::<Mutex<Notes>>().lock().windows.get(&model.to_string()).copied()
}

/// The latest header with the model that the agent will use next, and that model's window.
async fn expected_request(agent: &Agent) -> Result<(RequestHeader, Option<u64>), Error> {
    let call = summary::prepare(agent, agent.model()).await?;
    let mut header = RequestHeader::new(call.config().clone());
    header.adapter_defaults = call.adapter_defaults();
    if let Some(logged) = agent.session().request_header() {
        (header.system, header.tools) = (logged.system.clone(), logged.tools.clone());
    }
    Ok((header, call.model_info().context_window))
}

/// The step goes ahead: the request may fit all the same.
fn warn_if_failed(agent: &Agent, outcome: Result<(), Error>) {
    if let Err(error) = outcome {
        tracing::warn!(session = agent.id(), %error, "the history was not compacted");
    }
}
