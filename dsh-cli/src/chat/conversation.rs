//! One session of the chat, from opening to closing.

use std::collections::HashMap;
use std::sync::Arc;

use dsh_prelude::agents::Status;
use dsh_prelude::llm::CancellationToken;
use dsh_prelude::sessions::Subscription;
use dsh_prelude::stream::ReadyChunks;
use dsh_prelude::subagents::{StopReason, SubagentEnded, SubagentStarted, cancel_tree};
use dsh_prelude::{Agent, Cursor, Error, Harness, Message, SessionEvent, StreamExt, TryStreamExt};
use tokio::task::{JoinHandle, JoinSet};

use super::jobs::Jobs;
use super::notices::Changes;
use super::screen::Screen;
use super::text::{DIM, Line, YELLOW, head};
use super::transcript::Transcript;
use crate::terminal::counted;

/// A resumed session shows its last prompts with their answers, as far as so many messages go back.
const RECALLED_PROMPTS: usize = 3;
const RECALLED_MESSAGES: usize = 30;

/// The events without which a session is not worth keeping.
const USES: [&str; 4] = ["turn/start", "user/message", "goal/change", "feedback/record"];

pub(super) type Batch = Vec<Result<Arc<SessionEvent>, Error>>;

pub(super) struct Conversation {
    pub(super) agent: Agent,
    is_new: bool,
    pub(super) events: ReadyChunks<Subscription>,
    /// The seq of the first event that has not been shown.
    next: u64,
    pub(super) transcript: Transcript,
    /// The labels of the subagents at work, by their sessions.
    pub(super) subagents: HashMap<String, String>,
    pub(super) jobs: Jobs,
    /// The slash commands that run, and what cancels them.
    pub(super) commands: JoinSet<()>,
    pub(super) cancel: CancellationToken,
    stopping: Option<JoinHandle<()>>,
}

impl Conversation {
    pub(super) fn new(agent: Agent, is_new: bool, changes: Changes) -> Self {
        let next = if is_new { 0 } else { agent.session().next_seq() };
        Self {
            events: agent.session().subscribe(Cursor::at(next)).ready_chunks(1024),
            transcript: Transcript::new(agent.session(), changes),
            agent,
            is_new,
            next,
            subagents: HashMap::new(),
            jobs: Jobs::default(),
            commands: JoinSet::new(),
            cancel: CancellationToken::new(),
            stopping: None,
        }
    }

    /// Shows the end of what was said before this chat.
    pub(super) async fn recall(&mut self, screen: &mut Screen) -> Result<(), Error> {
        let surface = self.agent.session().surface();
        let recent = surface.iter().rev().take(RECALLED_MESSAGES);
        let prompts = recent.clone().filter(|(_, message)| message.is_human());
        let Some((start, _)) = prompts.take(RECALLED_PROMPTS).last().or(recent.clone().next_back())
        else {
            return Ok(());
        };
        if surface.iter().any(|(seq, message)| seq < start && message.is_human()) {
            let all = format!("dsh session show {}", self.agent.id());
            screen.say(DIM, "… ", &format!("`{all}` has what came before."));
        }
        let mut past = self.agent.session().scan(*start);
        while let Some(event) = past.try_next().await?.filter(|event| event.seq < self.next) {
            self.transcript.show(&event, screen);
        }
        Ok(())
    }

    pub(super) fn show(&mut self, batch: Batch, screen: &mut Screen) -> Result<(), Error> {
        for event in batch {
            let event = event?;
            self.next = event.seq + 1;
            self.transcript.show(&event, screen);
        }
        Ok(())
    }

    /// Shows all that the log holds, so that what comes by another way takes its place after that.
    pub(super) async fn catch_up(&mut self, screen: &mut Screen) -> Result<(), Error> {
        let end = self.agent.session().next_seq();
        while self.next < end
            && let Some(batch) = self.events.next().await
        {
            self.show(batch, screen)?;
        }
        Ok(())
    }

    pub(super) fn subagent_started(&mut self, started: SubagentStarted) {
        self.subagents.insert(started.child_id, started.label.unwrap_or(started.provider));
    }

    pub(super) fn subagent_ended(&mut self, ended: &SubagentEnded, screen: &mut Screen) {
        let Some(label) = self.subagents.remove(&ended.start.child_id) else { return };
        let (style, outcome) = match (&ended.result.stop_reason, &ended.result.diagnostic) {
            (StopReason::Completed, _) => (DIM, "finished"),
            (StopReason::Aborted, _) => (DIM, "stopped"),
            (_, why) => (YELLOW, why.as_deref().unwrap_or("ended early")),
        };
        screen.print([aside(&label).and(style, head(outcome)).clip(screen.width)]);
    }

    /// The row for a call of a subagent or of a tool.
    pub(super) fn inner_call(&self, session: &str, heading: &Line, width: usize) -> Line {
        match self.subagents.get(session) {
            Some(label) => aside(label),
            None => Line::new(DIM, "  ↳ "),
        }
        .then(heading)
        .clip(width)
    }

    pub(super) fn is_busy(&self) -> bool {
        self.agent.status() == Status::Running
            || !self.subagents.is_empty()
            || !self.commands.is_empty()
    }

    /// What the user sent and no step has taken.
    pub(super) fn unread(&self) -> Vec<Message> {
        self.agent.inbox().into_iter().filter(Message::is_human).collect()
    }

    /// What closing now would cut short, such as "stops the turn and 1 background job".
    pub(super) fn at_stake(&self) -> Option<String> {
        let some = |count, noun| (count > 0).then(|| counted(count, noun));
        let works = self.agent.status() == Status::Running && !self.is_stopping();
        let running = [
            works.then(|| "the turn".into()),
            some(self.subagents.len(), "subagent"),
            some(self.commands.len(), "command"),
            some(self.jobs.count(), "background job"),
        ];
        let running = Vec::from_iter(running.into_iter().flatten());
        let stops = running.split_last().map(|(last, others)| match others {
            [] => format!("stops {last}"),
            _ => format!("stops {} and {last}", others.join(", ")),
        });
        let drops = some(self.unread().len(), "unread message").map(|it| format!("drops {it}"));
        stops.into_iter().chain(drops).reduce(|stops, drops| format!("{stops}, and {drops}"))
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stopping.as_ref().is_some_and(|stopping| !stopping.is_finished())
    }

    /// Cancels the turn, the subagents and the commands. Gives what the user sent and no step took.
    pub(super) fn stop(&mut self) -> Vec<String> {
        let agent = self.agent.clone();
        let mut unread = self.unread();
        unread.retain(|it| agent.withdraw(it.id()).unwrap_or(false));
        std::mem::take(&mut self.cancel).cancel();
        if !self.is_stopping() {
            self.stopping = Some(tokio::spawn(async move { cancel_tree(&agent).await }));
        }
        unread.iter().map(|message| message.text()).collect()
    }

    /// A message that came sooner would be part of what is being stopped.
    pub(super) async fn stopped(&mut self) {
        if let Some(stopping) = self.stopping.take() {
            let _only_waited_for = stopping.await;
        }
    }

    /// Unloads the agent, and says how to resume its session. One that was never used is erased.
    pub(super) async fn close(&mut self, harness: &Harness) -> Result<Option<String>, Error> {
        self.agent.cancel();
        self.commands.shutdown().await;
        let (id, session) = (self.agent.id(), self.agent.session());
        let is_use = |event: Arc<SessionEvent>| std::future::ready(USES.contains(&event.kind()));
        if self.is_new && !session.scan(0).try_any(is_use).await? {
            return harness.sessions()?.erase(id).await.map(|_| None);
        }
        self.agent.dispose().await?;
        Ok(harness.sessions()?.header(id).await.ok().map(|_stored| format!("--resume {id}")))
    }
}

fn aside(label: &str) -> Line {
    Line::new(DIM, "  ↳ ").then(&Line::new(DIM, head(label)).clip(24)).and(DIM, ": ")
}
