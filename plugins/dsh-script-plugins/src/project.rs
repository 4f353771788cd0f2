//! The scripts of a trusted project folder.

use std::sync::Arc;

use dsh_agent_loop::{Agent, AgentOpening};
use dsh_core::{Context, Error, Plugin};
use dsh_trust::{ProjectFile, Trust};
use serde_json::Value;

use crate::problem::Problem;
use crate::swap::Running;
use crate::version::{Origin, Version};
use crate::{ScriptFailed, ScriptFilePlugin, ScriptPlugins, ScriptPluginsConfig};

const FOLDER: &str = ".dsh/plugins";

/// The plugin `script-project`, which gives an agent the scripts in `.dsh/plugins` of its working
/// folder, as the user [trusted](Trust) them. Its children inherit them. They are not reloaded.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProjectScriptsPlugin;

impl Plugin for ProjectScriptsPlugin {
    const NAME: &'static str = "script-project";
    type Config = ();
    type Inject = (Arc<ScriptPlugins>, Arc<Trust>);

    async fn apply(
        &self,
        cx: &Context,
        (): (),
        (scripts, trust): Self::Inject,
    ) -> Result<(), Error> {
        trust.declare(cx, FOLDER)?;
        cx.on_async(move |opening: Arc<AgentOpening>| {
            let (trust, limits) = (trust.clone(), scripts.config);
            async move { load_all(&opening.agent, &trust, limits).await }
        })?;
        Ok(())
    }
}

async fn load_all(agent: &Agent, trust: &Trust, limits: ScriptPluginsConfig) -> Result<(), Error> {
    let (cx, folder) = (agent.context(), agent.session().header().cwd.clone());
    let Some(folder) = folder.filter(|_| agent.parent().is_none()) else { return Ok(()) };
    let files = trust.read(cx, &folder, FOLDER).await.unwrap_or_else(|error| {
        tracing::warn!(%error, "the project's script plugins were not loaded");
        Vec::new()
    });
    for file in files {
        let id = file.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let name = id.to_lowercase();
        if ScriptFilePlugin::FILE_ENDINGS.iter().any(|ending| name.ends_with(ending))
            && !name.ends_with(".d.ts")
            && let Err(problem) = load(cx, &id, &file, limits).await
        {
            let (line, error) = (problem.line, problem.refusal(file.path.display()));
            ScriptFailed { id, file: Some(file.path), line, error }.report(cx);
        }
    }
    Ok(())
}

async fn load(
    cx: &Context,
    id: &str,
    file: &ProjectFile,
    limits: ScriptPluginsConfig,
) -> Result<(), Problem> {
    let origin = Origin::File(file.path.clone());
    let version = Version::load(id, origin, &file.text, &Value::Null, limits).await?;
    Running::start(cx, version).await.map(drop)
}
