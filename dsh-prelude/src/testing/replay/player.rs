//! Stands in for the host and the model.

use std::collections::{HashMap, HashSet};
use std::future::ready;
use std::sync::Arc;

use dsh_agent_loop::{Agent, Cancel, ConfigureRequest, PreStep, RequestFailed};
use dsh_agent_loop::{StepDecision, TurnStopping};
use dsh_core::{Context, Error, Next};
use dsh_llm::{LlmStream, ReplyStream};
use dsh_session::{EndReason, Payload, Session};
use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::Options;
use super::compare::{Comparer, mismatch};
use super::normalise::Normaliser;
use super::recording::{Input, Origin, Recording, Step, Turn};
use crate::code::INVARIANT;
use crate::testing::check_log;
use crate::testing::requests::is_step_of;

pub(super) struct Player {
    pub(super) recording: Recording,
    pub(super) options: Options,
    pub(super) comparer: Comparer,
    pub(super) agent: Agent,
    /// How many turns the live session began with.
    earlier_turns: usize,
    pub(super) progress: Mutex<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// How many requests each step has made, by the positions of its turn and itself.
    requests: HashMap<(usize, usize), usize>,
    /// The live id of each recorded approval.
    pub(super) approvals: HashMap<String, String>,
    /// The ids of recorded input that was fed, and of live input that stood for some.
    fed: HashSet<String>,
    failure: Option<Error>,
}

impl Player {
    pub(super) async fn new(
        recording: Recording,
        options: Options,
        agent: Agent,
    ) -> Result<Self, Error> {
        let session = agent.session();
        let (recorded, live) = (recording.cwd.as_deref(), session.header().cwd.as_deref());
        let normaliser = Normaliser::new(recorded, live, &options)?;
        if session.history().is_empty() {
            session.import(recording.opening.iter().cloned())?;
        }
        let calls = recording.steps().flat_map(|step| &step.calls);
        let cut_off = calls.filter(|call| call.is_cut_off).map(|c| c.call.id.clone()).collect();
        let (comparer, earlier_turns) =
            (Comparer { normaliser, cut_off }, endings(session).await?.len());
        Ok(Self { recording, options, comparer, agent, earlier_turns, progress: Mutex::default() })
    }

    /// The model is replaced at `root`, so that no request of any agent leaves the process.
    pub(super) fn listen(self: &Arc<Self>, root: &Context) -> Result<(), Error> {
        let (cx, player) = (self.agent.context(), self.clone());
        root.wrap(move |call: LlmStream, _| ready(player.answer(&call)))?;
        let player = self.clone();
        cx.listen().prepend().wrap(move |step, next| player.clone().before_step(step, next))?;
        let player = self.clone();
        cx.listen().prepend().wrap(move |request, next: Next<ConfigureRequest>| {
            player.stop_if(|_| player.requests_left() == 0);
            next.run(request)
        })?;
        let player = self.clone();
        cx.on_async(move |_: Arc<TurnStopping>| {
            player.stop_if(|turn| turn.inputs.len() <= turn.steps.len() && player.is_last_step());
            ready(Ok::<_, Error>(None))
        })?;
        cx.listen().prepend().wrap(|mut failed: RequestFailed, next: Next<RequestFailed>| {
            let backoff = &mut failed.retry_policy.get_or_insert_default().backoff;
            (backoff.initial_delay_ms, backoff.max_delay_ms) = (0, 0);
            let longest = backoff.max_provider_delay_ms;
            failed.failure.provider_retry_after_ms.take_if(|asked| *asked <= longest);
            next.run(failed)
        })?;
        Ok(())
    }

    pub(super) async fn play(&self) -> Result<(), Error> {
        let (session, mut ended) = (self.agent.session(), Vec::new());
        for (position, turn) in self.recording.turns.iter().enumerate() {
            // A plugin may have begun this turn by itself.
            if ended.len() <= position {
                self.begin(turn).await?;
                self.agent.idle().await;
                ended = endings(session).await?.split_off(self.earlier_turns);
            }
            self.progress.lock().failure.take().map_or(Ok(()), Err)?;
            self.check_ending(position, turn, ended.get(position))?;
        }
        if ended.len() > self.recording.turns.len() {
            return Err(mismatch("the agent took more turns than the recording has".into()));
        }
        self.check_approvals().await?;
        check_log(session).await?;
        let compared = self.comparer.messages(&self.recording.closing, &session.history());
        compared.map_err(|error| error.context("after the last turn"))
    }

    async fn begin(&self, turn: &Turn) -> Result<(), Error> {
        let inputs = turn.inputs.first().map_or(&[][..], Vec::as_slice);
        // Context first, since a prompt or an answer starts the turn at once.
        self.feed(inputs.iter().filter(|input| !input.is_prompt))?;
        for answer in &turn.answers {
            let id = self.progress.lock().approvals.get(&answer.id).cloned();
            let id = id.ok_or_else(|| {
                mismatch(format!("turn {}: the call that is answered was not parked", turn.number))
            })?;
            self.agent
                .answer(&id, answer.outcome, answer.by.as_deref().unwrap_or_default())
                .await?;
        }
        self.feed(inputs.iter().filter(|input| input.is_prompt))?;
        if inputs.iter().all(|input| !input.is_prompt) {
            self.agent.wake();
        }
        Ok(())
    }

    /// Queues what the live tools and plugins will not, and have not.
    fn feed<'a>(&self, inputs: impl IntoIterator<Item = &'a Input>) -> Result<(), Error> {
        for Input { message, is_prompt, origin } in inputs {
            let is_due = match origin {
                Origin::Host => true,
                Origin::Tool => self.options.recorded_tools || self.options.recorded_context,
                Origin::Plugin => self.options.recorded_context,
                Origin::Notice => false,
            };
            let (pending, mut progress) = (self.agent.inbox(), self.progress.lock());
            if !is_due || !progress.fed.insert(message.id().into()) {
                continue;
            }
            let mut same = pending.iter().filter(|live| self.comparer.is_same(message, live));
            let is_queued =
                same.any(|live| live.id() == message.id() || progress.fed.insert(live.id().into()));
            drop(progress);
            let message = self.comparer.normaliser.relocate(message)?;
            match (is_queued, is_prompt) {
                (true, true) => self.agent.wake(),
                (true, false) => {}
                (false, true) => self.agent.send(message)?,
                (false, false) => self.agent.inject(message)?,
            }
        }
        Ok(())
    }

    /// Queues the steering that came during the open step.
    pub(super) fn feed_next_step(&self) -> Result<(), Error> {
        let next = self.turn().and_then(|turn| turn.inputs.get(self.position()?.1 + 1));
        self.feed(next.into_iter().flatten())
    }

    fn answer(self: &Arc<Self>, call: &LlmStream) -> Result<ReplyStream, Error> {
        if !is_step_of(self.agent.id(), call.request()) {
            let problem = "a recording has no replies for side requests or for other agents";
            return Err(mismatch(problem.into()));
        }
        self.reply(call).map_err(|error| {
            let session = self.agent.session();
            let turn = self.turn().map(|turn| turn.number).or(session.open_turn()).unwrap_or(0);
            let step = session.open_step().unwrap_or(0);
            let error = error.context(format_args!("turn {turn}, step {step}"));
            self.progress.lock().failure.get_or_insert(error).clone()
        })
    }

    fn reply(self: &Arc<Self>, call: &LlmStream) -> Result<ReplyStream, Error> {
        let (request, position) = (call.request(), self.position().unwrap_or_default());
        let made =
            *self.progress.lock().requests.entry(position).and_modify(|n| *n += 1).or_insert(1);
        let found = self.step().and_then(|step| Some((step, step.attempts.get(made - 1)?)));
        let Some((step, attempt)) = found else {
            return Err(mismatch(
                "the agent made a request that the recording does not have".into(),
            ));
        };
        if let Some(header) = attempt.header.as_ref().filter(|_| !self.options.ignore_headers) {
            self.comparer.header(header, request)?;
        }
        self.comparer.messages(&attempt.messages, &request.messages)?;
        if step.calls.is_empty() {
            self.feed_next_step()?;
        }
        let (chunks, player) = (self.comparer.normaliser.relocate(&attempt.chunks)?, self.clone());
        // Reached only if the chunks have no finish.
        let cut_off = stream::once(async move {
            player.stop();
            std::future::pending().await
        });
        Ok(ReplyStream::new(stream::iter(chunks).map(Ok).chain(cut_off)))
    }

    async fn before_step(
        self: Arc<Self>,
        event: PreStep,
        next: Next<PreStep>,
    ) -> Result<StepDecision, Error> {
        let Some(turn) = self.turn() else { return next.run(event).await };
        let step = turn.steps.get(event.step as usize - 1);
        self.stop_if(|_| step.is_none());
        let ended_in_calls = turn.steps.last().is_some_and(|last| !last.calls.is_empty());
        let was_concluded = ended_in_calls && turn.reason == EndReason::Completed;
        Ok(match (next.run(event).await?, step) {
            // No body ran that could conclude the turn.
            (_, None) if was_concluded && self.options.recorded_tools => {
                StepDecision::Reject(EndReason::Completed)
            }
            (StepDecision::Enter(_), Some(step)) if self.options.recorded_context => {
                StepDecision::Enter(self.comparer.normaliser.relocate(&step.entered)?)
            }
            (decision, _) => decision,
        })
    }

    fn check_ending(
        &self,
        position: usize,
        turn: &Turn,
        live: Option<&EndReason>,
    ) -> Result<(), Error> {
        let (number, was) = (turn.number, &turn.reason);
        let live = live.ok_or_else(|| mismatch(format!("turn {number} never began")))?;
        if let EndReason::Error { error } = live
            && error.code == INVARIANT
        {
            return Err(error.clone().into());
        }
        let requests = &self.progress.lock().requests;
        let unasked = turn.steps.iter().enumerate().position(|(index, step)| {
            requests.get(&(position, index)).copied().unwrap_or(0) < step.attempts.len()
        });
        Err(mismatch(match unasked {
            Some(index) => format!(
                "turn {number}, step {}: the recording has a request that was not made, as {live}",
                index + 1
            ),
            None if live.code() == was.code() => return Ok(()),
            None => format!("turn {number} ended in another way\n-{was}\n+{live}"),
        }))
    }

    /// Of the open turn and step, from 0.
    fn position(&self) -> Option<(usize, usize)> {
        let step = (self.agent.session().open_step()? as usize).checked_sub(1)?;
        Some((self.turn_position()?, step))
    }

    fn turn_position(&self) -> Option<usize> {
        (self.agent.session().open_turn()? as usize).checked_sub(self.earlier_turns + 1)
    }

    fn turn(&self) -> Option<&Turn> {
        self.recording.turns.get(self.turn_position()?)
    }

    pub(super) fn step(&self) -> Option<&Step> {
        self.turn()?.steps.get(self.position()?.1)
    }

    fn requests_left(&self) -> usize {
        let made = self.position().and_then(|at| self.progress.lock().requests.get(&at).copied());
        self.step().map_or(0, |step| step.attempts.len()).saturating_sub(made.unwrap_or(0))
    }

    fn is_last_step(&self) -> bool {
        let last = self.turn().and_then(|turn| turn.steps.len().checked_sub(1));
        self.turn_position()
            .zip(last)
            .is_some_and(|at| self.progress.lock().requests.contains_key(&at))
    }

    /// Stops a turn that was stopped in the recording, if this is the point.
    fn stop_if(&self, is_due: impl FnOnce(&Turn) -> bool) {
        if self.turn().is_some_and(|turn| turn.was_stopped() && is_due(turn)) {
            self.stop();
        }
    }

    /// Ends the open turn for its recorded reason.
    pub(super) fn stop(&self) {
        match (self.turn().map(|turn| turn.reason.clone()), self.agent.session().open_turn()) {
            (Some(EndReason::Aborted { cause }), _) => self.agent.cancel_with(Cancel::new(cause)),
            (Some(reason), Some(number)) => self.agent.end_turn(number, reason),
            _ => self.agent.cancel(),
        }
    }
}

/// Why each finished turn ended.
async fn endings(session: &Session) -> Result<Vec<EndReason>, Error> {
    let reasons = session.scan(0).try_filter_map(|event| {
        ready(Ok(match &event.payload {
            Payload::TurnEnd { reason, .. } => Some(reason.clone()),
            _ => None,
        }))
    });
    reasons.try_collect().await
}
