//! One agent, one task.

use std::process::ExitCode;
use std::sync::Arc;

use dsh_prelude::agents::{BudgetPlugin, Cancel, Spending, Status};
use dsh_prelude::llm::Role;
use dsh_prelude::sessions::CancelCause;
use dsh_prelude::subagents::tree_idle;
use dsh_prelude::workspace::{ApprovalRules, Permissions};
use dsh_prelude::{Agent, Budget, Cursor, EndReason, Error, Harness, Message, Payload};
use dsh_prelude::{Context, SessionEvent, StreamExt, Tools, TryStreamExt};
use tokio::runtime::Handle;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::arguments::Arguments;
use crate::progress::Progress;
use crate::signals::Signals;
use crate::{resume, serve, task, terminal};

pub(crate) async fn run(
    harness: Harness,
    mut signals: Signals,
    task: String,
    arguments: &Arguments,
) -> Result<ExitCode, Error> {
    let json = arguments.json;
    // Opening starts the project's servers, which may be slow and must not be left behind.
    let opened = tokio::select! {
        agent = open(&harness, arguments) => agent.map_err(Err),
        status = signals.next() => Err(Ok(status)),
    };
    let (agent, start) = match opened {
        Ok(opened) => opened,
        Err(ending) => {
            tokio::select! {
                _nothing_to_store = harness.shutdown() => {}
                _ = signals.overdue(ending.as_ref().ok().copied()) => {}
            }
            return ending.map(ExitCode::from);
        }
    };
    warn_of_idle_rules(agent.context());
    serve::warn_of_bad_guidance(harness.context())?;
    let begun = agent.session().next_seq();
    // Before the printers start, so that one that fails at once has a turn to cancel.
    let (submitted, signalled) = tokio::select! {
        submitted = task::submit(&agent, &task) => (submitted, None),
        status = signals.next() => (Ok(Some(String::new())), Some(status)),
    };
    if matches!(submitted, Ok(None)) {
        // Making a log takes several syncs, which can pass while the first step is prepared.
        let session = agent.session().clone();
        tokio::spawn(async move { drop(session.flush().await) });
    }
    let mut printers = Vec::from_iter(json.then(|| follow(&agent, start, print_json)));
    if let Some(mut progress) = Progress::if_wanted(json) {
        terminal::say("session", agent.id());
        printers.push(follow(&agent, start, move |events| progress.show(events)));
    }

    // A command that started no turn does not wait for subagents that a resume has woken.
    let is_done = !matches!(submitted, Ok(None)) && agent.status() == Status::Idle;
    let signalled = match signalled {
        Some(status) => Some(status),
        None if is_done => None,
        None => tokio::select! {
            // Goals and subagents start further turns, and those belong to the run.
            () = tree_idle(&agent) => None,
            status = signals.next() => Some(status),
        },
    };
    agent.cancel();
    let finishing = async {
        let unmet = task::conclude(&harness, &agent, begun, arguments.is_new()).await.err();
        let problems = finish(&harness, &agent, start, submitted, printers, json).await;
        Vec::from_iter(problems.into_iter().chain(unmet))
    };
    tokio::select! {
        problems = finishing => {
            problems.iter().for_each(terminal::report);
            Ok(signalled.unwrap_or(u8::from(!problems.is_empty())).into())
        }
        status = signals.overdue(signalled) => Ok(status.into()),
    }
}

/// The run's agent, and the seq of the first event that belongs to the run.
async fn open(harness: &Harness, arguments: &Arguments) -> Result<(Agent, u64), Error> {
    let agent = resume::agent(harness, arguments).await?;
    let start = if arguments.is_new() { 0 } else { agent.session().next_seq() };
    permit(&agent, arguments).await?;
    limit_the_run(&agent, arguments).await?;
    task::prepare(&agent).await?;
    Ok((agent, start))
}

/// The variable counts as the flag, so that it also holds for a session that has logged a preset.
pub(crate) async fn permit(agent: &Agent, arguments: &Arguments) -> Result<(), Error> {
    let (cx, session) = (agent.context(), agent.session());
    let asked =
        arguments.permission.clone().or_else(|| cx.environment().var("DSH_PERMISSION_MODE"));
    let Some(preset) = asked else { return Ok(()) };
    let (preset, permissions) =
        (serde_json::from_value(preset.into())?, cx.require::<Permissions>()?);
    if permissions.preset(session).await? != Some(preset) {
        permissions.switch(session, preset).await?;
    }
    Ok(())
}

/// Goals and subagents start new turns, each of which would have the flag's steps anew.
async fn limit_the_run(agent: &Agent, arguments: &Arguments) -> Result<(), Error> {
    let Some(steps) = arguments.max_steps else { return Ok(()) };
    let spent = agent.session().project::<Spending>().await?.session().steps;
    let budget = Budget::new().steps_per_session(spent.saturating_add(steps));
    agent.context().mount(BudgetPlugin, budget)?.wait().await.map(drop)
}

pub(crate) fn warn_of_idle_rules(cx: &Context) {
    let Some((rules, tools)) = cx.get::<ApprovalRules>().zip(cx.get::<Tools>()) else { return };
    for rule in rules.idle(&tools.view(cx)) {
        terminal::warn(&format!(
            "a rule does nothing, as no tool has its name and arguments: {rule}"
        ));
    }
}

/// Stops everything and prints the answer. Gives all that went wrong, so that nothing hides a log
/// that could not be stored. `submitted` is what came of a command, if the task was one.
async fn finish(
    harness: &Harness,
    agent: &Agent,
    start: u64,
    submitted: Result<Option<String>, Error>,
    printers: Vec<Printer>,
    json: bool,
) -> Vec<Error> {
    let mut problems = Vec::from_iter(harness.shutdown().await.err());
    for printer in printers {
        problems.extend(printed(printer).await.err());
    }
    let run = match submitted {
        Ok(None) => Run::default(),
        said => Run {
            answer: said
                .map_err(|error| problems.push(error))
                .ok()
                .flatten()
                .filter(|it| !it.is_empty()),
            is_of_command: true,
            ending: Some(EndReason::Completed),
        },
    };
    // Nothing before the last answer matters, and a long run would be read back from its store.
    let (start, run) = last_answer(agent, start).map_or((start, run), |seq| (seq, Run::default()));
    match agent.session().scan(start).try_fold(run, async |run, event| Ok(run.after(&event))).await
    {
        Ok(Run { answer, ending, .. }) => {
            if let Some(answer) = answer.filter(|_| !json) {
                // Signals must still be heard while a full pipe holds this up.
                let printer = spawn_blocking(|| terminal::print(&(answer + "\n")));
                problems.extend(printed(printer).await.err());
            }
            problems.extend(match ending {
                Some(EndReason::Completed) => None,
                Some(reason) => Some(Error::new(reason.code(), reason.to_string())),
                None => Some(Error::new("INCOMPLETE", "the run stopped before any turn ended")),
            });
        }
        Err(problem) => problems.push(problem),
    }
    problems.dedup_by(|a, b| (a.code(), a.message()) == (b.code(), b.message()));
    problems
}

fn last_answer(agent: &Agent, start: u64) -> Option<u64> {
    let mut newest_first = agent.session().surface().into_iter().rev();
    let (seq, _) = newest_first.find(|(_, message)| answer_in(message).is_some())?;
    (seq >= start).then_some(seq)
}

fn answer_in(message: &Message) -> Option<String> {
    let said = (message.role() == Role::Assistant).then(|| message.text());
    said.filter(|text| !text.trim().is_empty())
}

/// The last thing that the assistant said in any turn of this run, and how the last turn ended.
#[derive(Default)]
struct Run {
    answer: Option<String>,
    is_of_command: bool,
    ending: Option<EndReason>,
}

impl Run {
    fn after(mut self, event: &SessionEvent) -> Self {
        match &event.payload {
            Payload::AssistantMessage { message, .. } => {
                self.answer = answer_in(message).or(self.answer.take());
            }
            // What a command said of the work is out of date by its end.
            Payload::TurnStart { .. } if std::mem::take(&mut self.is_of_command) => {
                self.answer = None
            }
            Payload::TurnEnd { reason, .. } => self.ending = Some(reason.clone()),
            _ => {}
        }
        self
    }
}

type Printer = JoinHandle<Result<(), Error>>;

async fn printed(printer: Printer) -> Result<(), Error> {
    printer.await.map_err(Error::other)?
}

/// Prints on a thread of its own, so that a slow reader never slows the agent. If printing fails,
/// as when a pipe is closed, the agent is cancelled.
fn follow(
    agent: &Agent,
    start: u64,
    mut print: impl FnMut(&[Arc<SessionEvent>]) -> Result<(), Error> + Send + 'static,
) -> Printer {
    let (agent, runtime) = (agent.clone(), Handle::current());
    spawn_blocking(move || {
        let mut batches = agent.session().subscribe(Cursor::at(start)).ready_chunks(1024);
        while let Some(batch) = runtime.block_on(batches.next()) {
            let events = batch.into_iter().collect::<Result<Vec<_>, _>>();
            if let Err(error) = events.and_then(|events| print(&events)) {
                let reason = "its events could not be printed".into();
                agent.cancel_with(Cancel::new(CancelCause::Hook { reason }));
                return Err(error);
            }
        }
        Ok(())
    })
}

fn print_json(events: &[Arc<SessionEvent>]) -> Result<(), Error> {
    let lines = events.iter().map(|event| Ok(serde_json::to_string(event)? + "\n"));
    terminal::print(&lines.collect::<Result<String, Error>>()?)
}
