//! The chat's state, and the loop that draws it after each key, event and notice.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use dsh_prelude::{Error, Harness, StreamExt};
use tokio::sync::mpsc::UnboundedReceiver;

use super::calls;
use super::caution::Caution;
use super::completion::Candidate;
use super::conversation::Conversation;
use super::dialog::Dialogs;
use super::editor::Editor;
use super::history::History;
use super::notices::{Changes, Notice};
use super::screen::{self, Screen};
use super::search::Search;
use super::text::{BOLD, DIM, Line, RED, YELLOW};
use crate::arguments::Arguments;
use crate::signals::HUNG_UP;

/// How often the spinner turns, and how often an idle chat looks whether its terminal is there.
const BUSY_TICK: Duration = Duration::from_millis(100);
const IDLE_TICK: Duration = Duration::from_secs(1);

pub(super) struct Chat<'a> {
    pub(super) harness: &'a Harness,
    pub(super) arguments: &'a Arguments,
    pub(super) changes: Changes,
    pub(super) conversation: Conversation,
    pub(super) screen: Screen,
    pub(super) history: History,
    pub(super) editor: Editor,
    pub(super) dialogs: Dialogs,
    /// The name of the key that is being typed unseen, and its line.
    pub(super) secret: Option<(String, Editor)>,
    pub(super) search: Option<Search>,
    /// These three take the place of the status until the next key.
    pub(super) candidates: Vec<Candidate>,
    pub(super) hint: Option<&'static str>,
    pub(super) caution: Caution,
    pub(super) busy_since: Option<Instant>,
    pub(super) is_over: bool,
}

impl Chat<'_> {
    /// Gives the exit status.
    pub(super) async fn talk(
        &mut self,
        mut notices: UnboundedReceiver<Notice>,
    ) -> Result<u8, Error> {
        let mut input = screen::input()?;
        self.greet().await?;
        let mut ticked = Instant::now();
        while !self.is_over {
            let is_asking_anew = self.dialogs.advance(&mut self.screen, &mut self.editor);
            let frame = self.frame().await;
            if self.screen.draw(frame).await.is_err() {
                return Ok(HUNG_UP);
            } else if is_asking_anew {
                self.dialogs.stir();
            }
            let is_lively = self.busy_since.is_some() || self.dialogs.is_open();
            let tick = ticked + if is_lively { BUSY_TICK } else { IDLE_TICK };
            let (mut keys, conversation) = (Vec::new(), &mut self.conversation);
            tokio::select! {
                // Keys that wait were typed before a dialog could have taken them.
                biased;
                count = input.recv_many(&mut keys, 1024) => {
                    if count == 0 {
                        return Ok(HUNG_UP);
                    }
                    for key in keys {
                        let outcome = if self.is_over { Ok(()) } else { self.input(key).await };
                        self.report(outcome);
                    }
                }
                () = tokio::time::sleep_until(tick.into()) => {
                    ticked = Instant::now();
                    if !std::io::stdin().is_terminal() {
                        return Ok(HUNG_UP);
                    } else if self.editor.text().is_empty() && self.secret.is_none() && self.search.is_none() {
                        self.dialogs.take_keys_if_still();
                    }
                }
                Some(notice) = notices.recv() => self.notice(notice).await?,
                batch = conversation.events.next() => {
                    let closed = || Error::new("INCOMPLETE", "the session was closed");
                    conversation.show(batch.ok_or_else(closed)?, &mut self.screen)?;
                }
                Some(_) = conversation.commands.join_next() => {}
            }
        }
        Ok(0)
    }

    async fn greet(&mut self) -> Result<(), Error> {
        let agent = &self.conversation.agent;
        let cwd = agent.session().header().cwd.clone().unwrap_or_default();
        let home = agent.context().environment().user_home();
        let folder = match home.and_then(|home| cwd.strip_prefix(home).ok()) {
            Some(inside) => format!("~/{}", inside.display()),
            None => cwd.display().to_string(),
        };
        let about = format!(" {} in {folder}", env!("CARGO_PKG_VERSION"));
        let tips = "/help lists the commands · @ names a file · Ctrl-D leaves";
        for line in [Line::new(BOLD, "dsh").and(DIM, &about), Line::new(DIM, tips)] {
            self.screen.print(line.wrap(self.screen.width));
        }
        self.conversation.recall(&mut self.screen).await?;
        self.advise().await;
        let first = self.arguments.task.join(" ");
        if !first.trim().is_empty() {
            let outcome = self.submit(&first).await;
            if matches!(outcome, Ok(Submitted::Held) | Err(_)) {
                self.editor.replace(first);
            }
            self.report(outcome.map(drop));
        }
        Ok(())
    }

    fn report(&mut self, outcome: Result<(), Error>) {
        if let Err(error) = outcome {
            self.screen.say(RED, "✗ ", error.message());
        }
    }

    async fn notice(&mut self, notice: Notice) -> Result<(), Error> {
        let (conversation, screen) = (&mut self.conversation, &mut self.screen);
        conversation.catch_up(screen).await?;
        match notice {
            Notice::Warning(text) => screen.say(YELLOW, "! ", &text),
            Notice::Ask(ask) => self.dialogs.add(ask),
            Notice::SubagentStarted(started) => conversation.subagent_started(started),
            Notice::SubagentEnded(ended) => conversation.subagent_ended(&ended, screen),
            Notice::Job(job) => conversation.jobs.changed(job, screen),
            Notice::Call { session, title, failed, change } => {
                let heading = calls::heading(&title, failed);
                screen.print([conversation.inner_call(&session, &heading, screen.width)]);
                screen.print(calls::change(&change.unwrap_or_default(), screen.width));
            }
        }
        Ok(())
    }
}

#[derive(PartialEq)]
pub(super) enum Submitted {
    Message,
    Command,
    /// Nothing has happened but a caution, and the line is the caller's to keep.
    Held,
}
