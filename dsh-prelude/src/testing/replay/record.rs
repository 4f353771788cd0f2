//! Makes a recording with the real model.

use std::fs;
use std::path::Path;

use dsh_agent_loop::{Agent, AgentBuilder};
use dsh_core::Error;
use dsh_llm::Message;
use dsh_session::EndReason;

use super::normalise::Normaliser;
use super::recording::Recording;
use super::{blocking, load};
use crate::code::NO_RECORDING;

pub(super) async fn record(
    agent: AgentBuilder,
    path: &Path,
    mut prompts: Vec<Message>,
) -> Result<Agent, Error> {
    let not_recorded =
        |error: Error| error.context(format_args!("cannot record {}", path.display()));
    if path.extension().is_some_and(|extension| extension == "zstd") {
        let problem = "recordings are written uncompressed; name a `.jsonl` file";
        return Err(not_recorded(Error::new(NO_RECORDING, problem)));
    }
    let agent = agent.await?;
    if prompts.is_empty() {
        let old = Recording::read(&load(path).await?).await?;
        let cwd = agent.session().header().cwd.as_deref();
        let paths = Normaliser::new(old.cwd.as_deref(), cwd, &Default::default())?;
        prompts = old.prompts().map(|prompt| paths.relocate(prompt)).collect::<Result<_, _>>()?;
        if agent.session().history().is_empty() {
            agent.session().import(old.opening.iter().cloned())?;
        }
    }
    if prompts.is_empty() {
        return Err(not_recorded(Error::new(NO_RECORDING, "give the test its prompts")));
    }
    for prompt in prompts {
        if let Err(error) = agent.run(prompt).await
            && error.partial().is_none_or(|reply| matches!(reply.reason, EndReason::Error { .. }))
        {
            return Err(not_recorded(error.into()));
        }
        agent.idle().await;
    }
    write(&agent, path).await.map_err(not_recorded).map(|()| agent)
}

async fn write(agent: &Agent, path: &Path) -> Result<(), Error> {
    let (session, path, mut lines) = (agent.session(), path.to_owned(), Vec::new());
    session.header().encode(&mut lines)?;
    for event in session.events().await? {
        serde_json::to_writer(&mut lines, &event)?;
        lines.push(b'\n');
    }
    blocking(move || {
        // Renamed into place, so that a failed write leaves the old recording whole.
        let draft = path.with_added_extension("new");
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&draft, lines)?;
        fs::rename(draft, path)
    })
    .await
}
