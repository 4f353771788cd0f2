//! What waits for the user's answer, one at a time.
//!
//! A dialog has a line of its own. It gets the keys only once the message line is empty and the
//! keyboard has been still since it was shown, so nothing that was typed ahead can answer it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use dsh_prelude::interaction::{Question, UserAnswer};
use dsh_prelude::{Agent, Approval, ApprovalRequest, Error};
use tokio::sync::oneshot::Sender;

use super::editor::Editor;
use super::screen::Screen;
use super::text::{BOLD, DIM, Line, YELLOW, head, marked};
use super::{approval, calls, question};

const STILLNESS: Duration = Duration::from_millis(500);

pub(super) enum Ask {
    Approval(ApprovalRequest, Sender<Approval>),
    Question(Question, Sender<UserAnswer>),
}

impl Ask {
    fn is_withdrawn(&self) -> bool {
        match self {
            Self::Approval(_, answer) => answer.is_closed(),
            Self::Question(_, answer) => answer.is_closed(),
        }
    }
}

#[derive(Default)]
pub(super) struct Dialogs {
    waiting: VecDeque<Ask>,
    shown: Option<Ask>,
    /// The count of printed rows at its end, and what names it once others have followed.
    reminder: (usize, Line),
    /// The line of the dialog that is shown, once it has the keys.
    pub(super) editor: Option<Editor>,
    stirred: Option<Instant>,
}

impl Dialogs {
    pub(super) fn add(&mut self, ask: Ask) {
        self.waiting.push_back(ask);
    }

    pub(super) fn is_open(&self) -> bool {
        self.shown.is_some()
    }

    /// Drops those that nobody waits for, keeping what was typed in `draft`, and shows the next.
    /// Says whether it showed one.
    pub(super) fn advance(&mut self, screen: &mut Screen, draft: &mut Editor) -> bool {
        if self.shown.take_if(|ask| ask.is_withdrawn()).is_some()
            && let Some(unsent) = self.editor.take()
        {
            draft.replace(format!("{}{}", draft.text(), unsent.text()));
        }
        if self.is_open() {
            return false;
        }
        self.shown = std::iter::from_fn(|| self.waiting.pop_front()).find(|it| !it.is_withdrawn());
        let subject = match &self.shown {
            Some(Ask::Approval(request, _)) => {
                approval::show(request, screen);
                calls::title(
                    request.name(),
                    request.arguments(),
                    &request.cwd().unwrap_or_default(),
                )
            }
            Some(Ask::Question(question, _)) => {
                question::show(question, screen);
                Line::new(BOLD, head(&question.question))
            }
            None => return false,
        };
        self.reminder = (screen.printed, Line::new(BOLD | YELLOW, "? ").then(&subject));
        true
    }

    /// What is asked, if other rows have come below it that the prompt could seem to be about.
    pub(super) fn reminder(&self, screen: &Screen) -> Option<Line> {
        let (end, row) = &self.reminder;
        (screen.printed > *end).then(|| row.clip(screen.width))
    }

    /// A key was pressed, or a dialog has just reached the screen.
    pub(super) fn stir(&mut self) {
        self.stirred = Some(Instant::now());
    }

    pub(super) fn take_keys_if_still(&mut self) {
        if self.is_open() && self.stirred.is_some_and(|at| at.elapsed() >= STILLNESS) {
            self.editor.get_or_insert_default();
        }
    }

    /// The prompt of its line, and the answers that it takes.
    pub(super) fn prompt(&self) -> Option<(&'static str, String)> {
        Some(match self.shown.as_ref()? {
            Ask::Approval(request, _) => ("Allow? ", approval::choices(request)),
            Ask::Question(question, _) => ("Answer: ", question::choices(question).into()),
        })
    }

    /// The agent whose approval has the keys.
    pub(super) fn asker(&self) -> Option<Agent> {
        match self.editor.as_ref().and(self.shown.as_ref())? {
            Ask::Approval(request, _) => Agent::of(request.context()),
            Ask::Question(..) => None,
        }
    }

    /// Refuses the approval, whose asker has been sent these words.
    pub(super) fn refuse_with(&mut self, words: &str, screen: &mut Screen) {
        let Some(Ask::Approval(request, asker)) = self.shown.take() else { return };
        let _was_withdrawn = asker.send(Approval::Rejected);
        // The agent's own log shows them when a step reads them.
        let said = match request.is_delegated() {
            true => format!("Refused, and told the subagent: {words}"),
            false => "Refused, with your words for the model".into(),
        };
        self.close(&said, screen);
    }

    /// Answers with what was typed, or with `None` declines. Says whether that was an answer.
    pub(super) fn answer(
        &mut self,
        typed: Option<&str>,
        screen: &mut Screen,
    ) -> Result<bool, Error> {
        let (verdict, reply, said) = match (&self.shown, typed) {
            (None, _) => return Ok(false),
            (Some(Ask::Approval(request, _)), _) => {
                match approval::verdict(request, typed.unwrap_or("no"))? {
                    Some((verdict, said)) => (Some(verdict), None, said),
                    None => return Ok(false),
                }
            }
            (Some(Ask::Question(question, _)), None) => {
                (None, Some(question.choose(None::<String>)), "Skipped".into())
            }
            (Some(Ask::Question(question, _)), Some(typed)) => {
                let reply = question::answer(question, typed.trim())?;
                let said = reply.custom.clone().unwrap_or_else(|| reply.selected.join(", "));
                (None, Some(reply), said)
            }
        };
        match (self.shown.take(), verdict, reply) {
            (Some(Ask::Approval(_, asker)), Some(verdict), _) => drop(asker.send(verdict)),
            (Some(Ask::Question(_, asker)), _, Some(reply)) => drop(asker.send(reply)),
            _ => {}
        }
        self.close(&said, screen);
        Ok(true)
    }

    fn close(&mut self, said: &str, screen: &mut Screen) {
        self.editor = None;
        if let Some(reminder) = self.reminder(screen) {
            screen.gap();
            screen.print([reminder]);
        }
        screen.print(marked(&Line::new(DIM, "  → "), DIM, said, screen.width));
    }
}
