//! The plugins `mcp-servers` and `mcp-project`.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use dsh_agent_loop::{Agent, AgentOpening};
use dsh_core::code::{INVALID_FILE, MISSING_SERVICE};
use dsh_core::{Context, Error, Fiber, FiberState, Plugin, blocking, user_file};
use dsh_tools::Workdir;
use dsh_trust::Trust;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entry::Listed;
use super::parse;
use crate::listing::list_as_command;
use crate::plugin::START_TIMEOUT;
use crate::server::Services;
use crate::server::{Origin, Server};
use crate::supervisor;

const PROJECT_FILE: &str = ".mcp.json";

/// The plugin `mcp-servers`: the servers of one `mcpServers` file, which tools may not read.
#[derive(Clone, Copy, Debug, Default)]
pub struct McpServersPlugin;

/// The config of [`McpServersPlugin`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct McpServersConfig {
    /// The file, which must then exist and parse. The default is `$DSH_HOME/mcp.json`, if any.
    pub path: Option<PathBuf>,
}

impl McpServersConfig {
    /// For this file.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()) }
    }
}

impl Plugin for McpServersPlugin {
    const NAME: &'static str = "mcp-servers";
    type Config = McpServersConfig;
    type Inject = Services;

    async fn apply(&self, cx: &Context, config: Self::Config, _: Services) -> Result<(), Error> {
        list_as_command(cx)?;
        let environment = cx.environment();
        let path = match (&config.path, environment.home()) {
            (Some(path), _) => environment.anchor(&environment.cwd()?, path),
            (None, Ok(home)) => home.join("mcp.json"),
            (None, Err(_)) => return Ok(()),
        };
        cx.guard_secret_path(&path)?;
        let (file, is_optional) = (path.clone(), config.path.is_none());
        let text = blocking(move || read(&file, is_optional)).await;
        let mounting = async {
            let mut servers = listed(cx, &path, &text?, &Workdir::of(cx)?)?;
            if is_optional && cx.get::<Workdir>().is_none() {
                keep_out_of_the_project(&mut servers, path.with_file_name("mcp-work")).await?;
            }
            mount(cx, servers)
        };
        match mounting.await {
            Err(error) if is_optional => warn_of(&error),
            mounted => drop(mounted?),
        }
        Ok(())
    }
}

fn read(path: &Path, is_optional: bool) -> Result<String, Error> {
    let text = match user_file::read(path) {
        Ok(bytes) => user_file::text(&bytes),
        Err(error) if is_optional && error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Err(error) => Err(Error::new(INVALID_FILE, error.to_string())),
    };
    text.map_err(|error| error.context(path.display()))
}

/// The plugin `mcp-project`: gives each agent that has no parent the servers of the `.mcp.json` in
/// its folder, if the user has trusted that file. Creating the agent waits for them.
#[derive(Clone, Copy, Debug, Default)]
pub struct McpProjectPlugin;

impl Plugin for McpProjectPlugin {
    const NAME: &'static str = "mcp-project";
    type Config = ();
    type Inject = Arc<Trust>;

    async fn apply(&self, cx: &Context, (): (), trust: Arc<Trust>) -> Result<(), Error> {
        trust.declare(cx, PROJECT_FILE)?;
        let listening = cx.on_async(move |opening: Arc<AgentOpening>| {
            let trust = trust.clone();
            async move {
                start_project(&trust, &opening.agent).await.unwrap_or_else(|error| warn_of(&error));
                Ok(())
            }
        });
        listening.map(drop)
    }
}

async fn start_project(trust: &Trust, agent: &Agent) -> Result<(), Error> {
    let (cx, folder) = (agent.context(), &agent.session().header().cwd);
    let (None, Some(folder)) = (agent.parent(), folder) else { return Ok(()) };
    for file in trust.read(cx, folder, PROJECT_FILE).await? {
        for fiber in mount(cx, listed(cx, &file.path, &file.text, folder)?)? {
            if fiber.wait().await? == FiberState::Pending {
                // What it needs may only be restarting.
                let missing = cx.settled(|| fiber.missing()).await?.join("`, `");
                if fiber.wait().await? == FiberState::Pending {
                    let message = format!("{} needs `{missing}`", file.path.display());
                    return Err(Error::new(MISSING_SERVICE, message));
                }
            }
        }
    }
    Ok(())
}

fn listed(cx: &Context, path: &Path, text: &str, folder: &Path) -> Result<Vec<Listed>, Error> {
    let (environment, folder) = (cx.environment().without_project(), folder.to_string_lossy());
    let names = ["workspaceFolder", "CLAUDE_PROJECT_DIR"].into_iter();
    parse::servers(path, text, &names.fold(environment, |all, name| all.with_var(name, &*folder)))
}

/// The user's servers start wherever dsh does, and `python -m` or `npx` would load code from there.
async fn keep_out_of_the_project(servers: &mut [Listed], neutral: PathBuf) -> Result<(), Error> {
    for config in servers.iter_mut().map(|server| &mut server.config) {
        if config.command.is_some() && config.cwd.is_none() {
            let folder = config.cwd.insert(neutral.clone()).clone();
            blocking(move || Ok(std::fs::create_dir_all(folder)?)).await?;
        }
    }
    Ok(())
}

/// Each server is a fiber, so they start together.
fn mount(cx: &Context, servers: Vec<Listed>) -> Result<Vec<Fiber<()>>, Error> {
    servers.into_iter().map(|server| cx.mount(server, ())).collect()
}

fn warn_of(error: &Error) {
    tracing::warn!("{error}\nNo MCP server of that file is started until this is mended.");
}

impl Plugin for Listed {
    const NAME: &'static str = "mcp-listed-server";
    const START_TIMEOUT: Duration = START_TIMEOUT;
    type Config = ();
    type Inject = Services;

    async fn apply(&self, cx: &Context, (): (), services: Services) -> Result<(), Error> {
        let (config, secrets) = (self.config.clone(), self.secrets.clone());
        let server = Server::new(cx, config, secrets, Origin::File, services);
        if let Err(error) = supervisor::start(server).await {
            tracing::warn!("{error}\nThe file's server of that name is left out; rename one.");
        }
        Ok(())
    }
}
