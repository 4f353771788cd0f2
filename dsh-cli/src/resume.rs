//! Choosing the session of a run, and telling what a crash left in it.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use dsh_prelude::context::Title;
use dsh_prelude::sessions::Sessions;
use dsh_prelude::tools::Workdir;
use dsh_prelude::{Agent, AgentBuilder, Error, Harness, Listing, Session, SystemPrompt};
use dsh_prelude::{Projection, SessionEvent, WithPreset, code};

use crate::arguments::Arguments;
use crate::{damage, terminal};

/// The agent that the flags ask for.
pub(crate) async fn agent(harness: &Harness, arguments: &Arguments) -> Result<Agent, Error> {
    let here = Workdir::of(harness.context())?;
    let builder = arguments.preset.iter().fold(harness.agent(), AgentBuilder::preset);
    let id = match &arguments.resume {
        Some(id) => id.clone(),
        None if arguments.latest => latest(harness, &here).await?,
        None => return builder.await,
    };
    // The log's model outranks the default one, which is all that the flag has set so far.
    let builder = builder.resume(&id);
    let builder = arguments.model.iter().fold(builder, AgentBuilder::model);
    let agent = arguments.effort.iter().fold(builder, AgentBuilder::reasoning_effort).await;
    let agent = agent.map_err(|error| damage::with_advice(harness, error))?;
    if agent.id() != id {
        terminal::warn(&format!("the format of {id} is only read; it goes on as {}", agent.id()));
    }
    match &agent.session().header().cwd {
        Some(own) if *own == here => {}
        Some(own) => {
            terminal::warn(&format!("the session works in its own folder, {}", own.display()));
        }
        // As after a header's repair. Its tools work here, and the persona must be able to say so.
        None => {
            let (cx, here) = (agent.context(), here.display().to_string());
            cx.require::<SystemPrompt>()?.variable(cx, "cwd", move |_| Some(here.clone()))?;
        }
    }
    leftovers(agent.session()).iter().for_each(|note| terminal::warn(note));
    Ok(agent)
}

/// Pages are in order of creation, so the last to be updated may be on any of them.
async fn latest(harness: &Harness, cwd: &Path) -> Result<String, Error> {
    let mut listing = Listing::new().cwd(cwd).limit(Listing::MAX_LIMIT);
    let (sessions, mut all) = (harness.sessions()?, Vec::new());
    loop {
        let page = sessions.list(&listing).await?;
        let Some(last) = page.last() else { break };
        listing = listing.after(&last.header);
        let top = page.into_iter().filter(|found| found.header.delegation_depth == 0);
        all.extend(top.map(|found| (found.updated_at, found.header.id)));
    }
    all.sort();
    let mut latest = all.pop();
    while let Some((_, id)) = &latest
        && is_unused(&sessions, id).await
    {
        latest = all.pop();
    }
    // To carry on with an older conversation instead would go unnoticed.
    let updated =
        UNIX_EPOCH + Duration::from_millis(latest.as_ref().map_or(0, |(at, _)| at.unsigned_abs()));
    for (file, error) in damage::unlisted(harness, Some(cwd)).await? {
        let modified = tokio::fs::metadata(file).await.and_then(|file| file.modified());
        if modified.is_ok_and(|modified| modified >= updated) {
            return Err(damage::with_advice(harness, error.context("the latest session")));
        }
    }
    let message = "this folder has no session to continue; `dsh session list` shows all";
    latest.map(|(_, id)| id).ok_or_else(|| Error::new(code::SESSION_NOT_FOUND, message))
}

/// An editor stores a session before its first prompt. The title is cached, and spares reading.
async fn is_unused(sessions: &Sessions, id: &str) -> bool {
    sessions.project::<Title>(id).await.is_ok_and(|title| title == Title::default())
        && sessions.project::<Used>(id).await.is_ok_and(|Used(used)| !used)
}

#[derive(Clone, Default)]
struct Used(bool);

impl Projection for Used {
    fn apply(&mut self, event: &SessionEvent) {
        self.0 |= matches!(event.kind(), "turn/start" | "command/run" | "user/message");
    }
}

/// A line for each thing that a crash left.
pub(crate) fn leftovers(session: &Session) -> Vec<String> {
    let recovery = session.recovery();
    let tail = recovery.torn_tail.map(|tail| {
        let (bytes, offset) = (tail.bytes, tail.offset);
        format!(
            "a torn tail of {bytes} bytes at byte {offset}; the next write moves it beside the log"
        )
    });
    let turn = recovery.interrupted_turn.map(|turn| format!("turn {turn} was interrupted"));
    let calls = recovery.closed_calls.into_iter().map(|(id, outcome)| match &*outcome {
        code::TOOL_NOT_STARTED => format!("the call {id} never started"),
        _ => format!("the outcome of the call {id} is unknown; it is not run again"),
    });
    tail.into_iter().chain(turn).chain(calls).collect()
}
