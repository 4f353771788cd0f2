//! One agent of a run, from its start event to its end event.

use std::future::ready;
use std::sync::{Arc, OnceLock};

use dsh_agent_loop::TurnEnded;
use dsh_core::{Effect, Error, contain_async};
use dsh_subagents::{Delegation, SubagentResult, Subagents};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::crew::{Crew, cancelled};
use crate::text::headline;
use crate::{AgentEnded, AgentOutcome, AgentStarted, Update, code};

const PROMPT_LABEL_CHARS: usize = 48;
/// Labels and phases are logged for each agent.
const MAX_LABEL_CHARS: usize = 200;

pub(crate) struct Assignment {
    seq: usize,
    pub(crate) delegation: Delegation,
    pub(crate) label: String,
    pub(crate) phase: Option<String>,
    /// Where the script asked for it.
    pub(crate) line: Option<usize>,
}

impl Assignment {
    pub(crate) fn new(crew: &Crew, prompt: &str) -> Result<Self, Error> {
        let seq = crew.enlist()?;
        let delegation = Delegation::new(&crew.config.provider, prompt);
        let delegation = delegation.cancel(crew.stopping.child_token());
        let label = headline(prompt, PROMPT_LABEL_CHARS);
        Ok(Self { seq, delegation, label, phase: None, line: None })
    }

    /// Waits for a seat, then gives the agent's answer or why it has none. What must end the run
    /// does so here. Once the agent has its seat, dropping this future does not stop it.
    pub(crate) async fn ask(self, crew: Arc<Crew>) -> Result<Value, String> {
        let seat = crew.stopping.run_until_cancelled(crew.seats.clone().acquire_owned()).await;
        let (employer, (answer, answered)) = (crew.clone(), oneshot::channel());
        let work = async move {
            let line = self.line;
            let lost = |error: Error| error.with_code(code::AGENT_RESULT);
            match contain_async(self.carry_out(&crew)).await.map_err(lost).flatten() {
                Ok(said) => drop(answer.send(said)),
                Err(error) => crew.stop_at(line, error),
            }
            // Only now, or the next in line could start in a run that has to end.
            drop(seat);
        };
        employer.employ(work);
        answered.await.unwrap_or_else(|_| Err("the run was stopped".into()))
    }

    /// The answer, or why there is none. The outer error must end the run.
    async fn carry_out(self, crew: &Crew) -> Result<Result<Value, String>, Error> {
        let Self { seq, delegation, label, phase, .. } = self;
        let label = headline(&label, MAX_LABEL_CHARS);
        let cx = crew.parent.context();
        let budget = BudgetWatch::new(crew, &delegation.id).map_err(|_| cancelled())?;
        let starting = async {
            let subagents = cx.settled(|| cx.require::<Subagents>()).await??;
            subagents.start(&crew.parent, delegation.label(&label)).await
        };
        let run = starting.await.map_err(|error| match crew.is_ending() {
            true => cancelled(),
            false => error.context("an agent could not start").with_code(code::AGENT_START),
        })?;

        let (run_id, child_id) = (crew.run_id.to_string(), run.id().to_owned());
        let phase = phase.map(|phase| headline(&phase, MAX_LABEL_CHARS));
        let name = json!(label);
        crew.count_start();
        crew.tell(Update::AgentStart(AgentStarted { run_id, seq, label, phase, child_id }));
        let mut end = End { crew, seq, outcome: AgentOutcome::Cancelled };
        let result = run.await;
        if result.is_completed() {
            end.outcome = AgentOutcome::Completed;
            return Ok(Ok(result.structured.unwrap_or(Value::String(result.output))));
        }
        if crew.is_ending() {
            return Err(cancelled());
        }
        end.outcome = AgentOutcome::Failed;
        if let Some(spent) = budget.spent.get() {
            return Err(Error::new(code::BUDGET, spent));
        }
        let why = format!("the agent {name} {}", shortfall(&result));
        crew.count_failure(&why);
        crew.tell(Update::Log(why.clone()));
        Ok(Err(why))
    }
}

fn shortfall(result: &SubagentResult) -> String {
    let detail = result.diagnostic.as_ref().map_or_else(String::new, |why| format!(" ({why})"));
    format!("stopped with {}{detail}", json!(result.stop_reason))
}

/// Gives the end event even if the agent is abandoned.
struct End<'a> {
    crew: &'a Crew,
    seq: usize,
    outcome: AgentOutcome,
}

impl Drop for End<'_> {
    fn drop(&mut self) {
        let Self { crew, seq, outcome } = *self;
        crew.tell(Update::AgentEnd(AgentEnded { run_id: crew.run_id.to_string(), seq, outcome }));
    }
}

/// Hears whether a child ran out of budget, which its result does not tell from other errors.
struct BudgetWatch {
    spent: Arc<OnceLock<String>>,
    listener: Effect,
}

impl BudgetWatch {
    fn new(crew: &Crew, child: &str) -> Result<Self, Error> {
        let spent = Arc::<OnceLock<String>>::default();
        let (heard, child) = (spent.clone(), child.to_owned());
        let listener = crew.parent.context().on_async(move |ended: Arc<TurnEnded>| {
            if ended.agent.id() == child && ended.reason.code() == code::BUDGET {
                heard.get_or_init(|| ended.reason.to_string());
            }
            ready(())
        })?;
        Ok(Self { spent, listener })
    }
}

impl Drop for BudgetWatch {
    fn drop(&mut self) {
        self.listener.dispose();
    }
}
