//! `SessionStart` and `SubagentStart`, which hold up an agent's first step but not its creation.

use std::sync::Arc;

use dsh_agent_loop::{Agent, SessionStarted};
use dsh_core::{Context, Error};
use dsh_llm::Message;
use dsh_session::EndReason;
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use crate::dialect::Point;
use crate::likeness::AGENT_TYPE;
use crate::occasion::Occasion;
use crate::run::Hooks;

/// What an agent's start hooks, of every plugin, have for its first step.
pub(super) struct Opening {
    running: TaskTracker,
    context: Mutex<Vec<Message>>,
    ending: Mutex<Option<EndReason>>,
}

impl Default for Opening {
    fn default() -> Self {
        let running = TaskTracker::new();
        running.close();
        Self { running, context: Mutex::default(), ending: Mutex::default() }
    }
}

impl Opening {
    /// Waits for the hooks. If one said to stop, the first caller learns why.
    pub(super) async fn finished(&self) -> Option<EndReason> {
        self.running.wait().await;
        self.ending.lock().take()
    }

    pub(super) fn take_context(&self) -> Vec<Message> {
        std::mem::take(&mut self.context.lock())
    }
}

pub(super) fn listen(cx: &Context, hooks: &Arc<Hooks>) -> Result<(), Error> {
    let hooks = hooks.clone();
    cx.on(move |started: &SessionStarted| begin(&hooks, &started.agent, started.is_new())).map(drop)
}

fn begin(hooks: &Arc<Hooks>, agent: &Agent, is_new: bool) -> Result<(), Error> {
    let source = if is_new { "startup" } else { "resume" };
    let occasion = match agent.parent() {
        Some(_) => Occasion::of_agent(Point::SubagentStart, agent, AGENT_TYPE),
        None => Occasion::of_agent(Point::SessionStart, agent, source).with("source", source),
    };
    if !hooks.any_for(&occasion) {
        return Ok(());
    }
    let (hooks, opening) = (hooks.clone(), agent.local::<Opening>());
    let run = opening.clone().running.track_future(async move {
        match hooks.run(&occasion).await {
            Ok(verdict) => {
                verdict.ending().map(|reason| opening.ending.lock().replace(reason));
                opening.context.lock().extend(verdict.context);
            }
            Err(error) => tracing::warn!(%error, "the agent starts without its hooks' context"),
        }
    });
    agent.context().spawn(run).map(drop)
}
