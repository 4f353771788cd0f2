//! A session's working directory, which a client can change.
//!
//! The log holds the choice. It takes effect as a step opens, for the tools and the model at once,
//! so a path never means another file when it is used than when it was written or approved.

use std::path::{Path, PathBuf};

use dsh_agent_loop::{Agent, AssemblePrompt, Assembly, PromptText, SessionStarted};
use dsh_core::{Effect, Error, Next};
use dsh_session::{Cache, LogEvent, Projection, SessionEvent};
use dsh_tools::Workdir;
use dsh_workspace::code::{FS_NOT_DIRECTORY, FS_NOT_FOUND};
use dsh_workspace::fs::real_folder;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// An SDK client changed the session's working directory.
#[derive(Serialize, Deserialize)]
struct Changed {
    cwd: PathBuf,
}

impl LogEvent for Changed {
    const TYPE: &'static str = "working-directory/change";
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Logged(Option<PathBuf>);

impl Projection for Logged {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("workingDirectory", 1));

    fn apply(&mut self, event: &SessionEvent) {
        self.0 = event.get().map(|Changed { cwd }| cwd).or(self.0.take());
    }
}

/// Kept with each agent.
#[derive(Default)]
struct Place {
    /// Where its tools work now, if it ever moved.
    entered: Mutex<Option<(PathBuf, Effect)>>,
    /// Held from reading the log to writing it.
    changing: tokio::sync::Mutex<()>,
}

/// Where the agent's next step will work.
pub(crate) async fn current(agent: &Agent) -> Result<PathBuf, Error> {
    let place = agent.local::<Place>();
    let _alone = place.changing.lock().await;
    chosen(agent).await?.map_or_else(|| origin(agent), Ok)
}

/// Goes to `path`, from the current folder, and stores that.
pub(crate) async fn change(agent: &Agent, path: &Path) -> Result<PathBuf, Error> {
    let (cx, place, origin) = (agent.context(), agent.local::<Place>(), origin(agent)?);
    let _alone = place.changing.lock().await;
    let mut cwd =
        real_folder(cx, &chosen(agent).await?.as_ref().unwrap_or(&origin).join(path)).await?;
    // By any other name, the session's own folder would count as a foreign one.
    if real_folder(cx, &origin).await.is_ok_and(|real| real == cwd) {
        cwd = origin;
    }
    agent.session().append(&Changed { cwd: cwd.clone() })?;
    agent.session().flush().await.map(|()| cwd)
}

pub(crate) async fn enter_for_step(
    mut event: AssemblePrompt,
    next: Next<AssemblePrompt>,
) -> Result<Assembly, Error> {
    if let Some(cwd) = enter(&event.agent).await? {
        let text = format!(
            "The working directory is now {}. Relative paths and new commands start there. This \
             does not change what you may read or write.",
            cwd.display()
        );
        event.assembly.contexts.push(PromptText::new("working-directory", 90, text));
    }
    next.run(event).await
}

/// A new child begins where its parent's tools work, unless it was given a folder of its own.
pub(crate) fn pass_to_child(started: &SessionStarted) -> Result<(), Error> {
    let session = started.agent.session();
    let parent = started.agent.parent().filter(|_| !started.resumed);
    let parent = parent.filter(|parent| parent.session().header().cwd == session.header().cwd);
    match parent.and_then(|parent| parent.local::<Place>().entered.lock().clone()) {
        Some((cwd, _)) => session.append(&Changed { cwd }).map(drop),
        None => Ok(()),
    }
}

async fn enter(agent: &Agent) -> Result<Option<PathBuf>, Error> {
    let place = agent.local::<Place>();
    let _alone = place.changing.lock().await;
    let Some(cwd) = chosen(agent).await? else { return Ok(None) };
    let mut entered = place.entered.lock();
    if let Some((_, effect)) = entered.take_if(|(old, _)| *old != cwd) {
        effect.dispose();
    }
    if entered.is_none() {
        *entered = Some((cwd.clone(), Workdir::enter(agent.context(), agent.session(), &cwd)?));
    }
    Ok(Some(cwd))
}

/// The logged folder. If that is gone, the session goes back to its own.
async fn chosen(agent: &Agent) -> Result<Option<PathBuf>, Error> {
    let Logged(Some(cwd)) = agent.session().project().await? else { return Ok(None) };
    let origin = origin(agent)?;
    let is_gone = |error: Error| [FS_NOT_FOUND, FS_NOT_DIRECTORY].contains(&error.code());
    if cwd == origin || !real_folder(agent.context(), &cwd).await.is_err_and(is_gone) {
        return Ok(Some(cwd));
    }
    agent.session().append(&Changed { cwd: origin.clone() })?;
    Ok(Some(origin))
}

fn origin(agent: &Agent) -> Result<PathBuf, Error> {
    agent.session().header().cwd.clone().map_or_else(|| Workdir::of(agent.context()), Ok)
}
