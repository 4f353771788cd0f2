//! A running turn, as a driver sees it.

use std::future::ready;
use std::num::NonZeroUsize;
use std::sync::Arc;

use dsh_core::Service;
use dsh_llm::{Block, Message};
use dsh_session::{CancelCause, EndReason};
use dsh_tools::Batch;
use tokio_util::sync::CancellationToken;

use crate::{
    Agent, Assembly, Flow, PreStep, Step, StepDecision, SystemPrompt, TurnStopping, prompt,
};

/// One open turn. Its methods give `Err` when the turn must end, so a driver passes them on.
#[derive(Debug)]
pub struct Turn {
    agent: Agent,
    number: u32,
    cancel: CancellationToken,
    steps: u32,
    /// What was claimed when the turn opened, until its first step takes it.
    first_input: Option<Vec<Message>>,
    /// Whether tool results await the model's answer.
    pub(crate) owes_reply: bool,
    /// Whether closing the last step found more to do.
    pub(crate) has_more: bool,
    /// Whether any reply hit the output limit.
    pub(crate) truncated: bool,
    /// Set by a tool's outcome that allows no further step.
    pub(crate) ending: Option<EndReason>,
    pub(crate) max_parallel: NonZeroUsize,
}

impl Turn {
    pub(crate) fn new(
        agent: Agent,
        number: u32,
        cancel: CancellationToken,
        input: Vec<Message>,
    ) -> Self {
        Self {
            agent,
            number,
            cancel,
            steps: 0,
            first_input: Some(input),
            owes_reply: false,
            has_more: false,
            truncated: false,
            ending: None,
            max_parallel: Batch::DEFAULT_MAX_PARALLEL,
        }
    }

    /// The agent.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// The turn's number, from 1 in each session.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// How many steps have been opened, those that a listener answered included.
    pub fn steps(&self) -> u32 {
        self.steps
    }

    /// Cancelled when the turn is. The real cause replaces whatever the driver then returns.
    pub fn cancel_token(&self) -> &CancellationToken {
        &self.cancel
    }

    /// Claims input, assembles the prompt, asks [`PreStep`], and logs the step's start with the
    /// messages that enter.
    ///
    /// A step that a listener [answers](StepDecision::Answer), such as that of a call which was
    /// granted late, is taken here, so no driver can lose it. The driver gets the step after it.
    pub async fn open_step(&mut self) -> Result<Step<'_>, EndReason> {
        loop {
            let (assembly, answer) = self.enter_step().await?;
            let Some(reply) = answer else { return Ok(Step::new(self, assembly)) };
            // Boxed, since most turns never need this large future.
            if Box::pin(Step::new(self, assembly).take_with(reply)).await? == Flow::Done {
                return Err(EndReason::Completed);
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    async fn enter_step(&mut self) -> Result<(Arc<Assembly>, Option<Vec<Block>>), EndReason> {
        self.ending.clone().map_or(Ok(()), Err)?;
        let (agent, turn, step) = (self.agent.clone(), self.number, self.steps + 1);
        let system_prompt = self.service::<SystemPrompt>().await?;
        let messages = match self.first_input.take() {
            Some(messages) => messages,
            None => agent.live.update(|state| match self.cancel.is_cancelled() {
                true => Ok(Vec::new()),
                false => agent.live.claim(state, false),
            })?,
        };
        let assembly = Arc::new(system_prompt.assemble(&agent).await?);
        self.check()?;

        let event =
            PreStep { agent: agent.clone(), turn, step, messages, cancel: self.cancel.clone() };
        let facts = assembly.clone();
        // Compared with history only here, since a listener may have compacted it on the way.
        let enter = move |PreStep { agent, mut messages, .. }| {
            ready(prompt::context_update(&agent, &facts).map(|snapshot| {
                messages.extend(snapshot);
                StepDecision::Enter(messages)
            }))
        };
        let decision = agent.context().waterfall(event, enter).await?;
        self.check()?;
        let (messages, reply) = match decision {
            StepDecision::Reject(reason) => return Err(reason),
            StepDecision::Enter(none)
                if !self.owes_reply && none.iter().all(prompt::is_snapshot) =>
            {
                return Err(EndReason::Completed);
            }
            StepDecision::Enter(messages) => (messages, None),
            StepDecision::Answer { messages, reply } => (messages, Some(reply)),
        };

        self.steps = agent.session().start_step()?;
        self.owes_reply = true;
        for message in messages {
            agent.session().log_input(message)?;
        }
        Ok((assembly, reply))
    }

    /// Whether there is more to do, after giving [`TurnStopping`] listeners their say.
    pub(crate) async fn flow(&self) -> Result<Flow, EndReason> {
        let has_input = || self.agent.live.state.lock().inbox.has_step_input();
        self.check()?;
        self.ending.clone().map_or(Ok(()), Err)?;
        if self.owes_reply || has_input() {
            return Ok(Flow::Continue);
        }
        let event = TurnStopping {
            agent: self.agent.clone(),
            turn: self.number,
            truncated: self.truncated,
            cancel: self.cancel.clone(),
        };
        self.agent.context().serial(event).await?;
        Ok(if has_input() { Flow::Continue } else { Flow::Done })
    }

    pub(crate) fn natural_end(&self) -> EndReason {
        let usual = if self.truncated { EndReason::MaxTokens } else { EndReason::Completed };
        self.ending.clone().unwrap_or(usual)
    }

    /// Fails once the turn is cancelled.
    pub(crate) fn check(&self) -> Result<(), EndReason> {
        if self.cancel.is_cancelled() { Err(CancelCause::User.into()) } else { Ok(()) }
    }

    /// Waits out any reload, and gives the service as it then is.
    pub(crate) async fn service<S: Service + ?Sized>(&self) -> Result<Arc<S>, EndReason> {
        let cx = self.agent.context();
        match self.cancel.run_until_cancelled(cx.settled(|| cx.require::<S>())).await {
            Some(found) => Ok(found??),
            None => Err(CancelCause::User.into()),
        }
    }
}
