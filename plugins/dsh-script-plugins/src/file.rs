//! The plugin that runs a script file, and follows its edits.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dsh_agent_loop::SystemPrompt;
use dsh_core::{Context, Error, Plugin, blocking, user_file};
use dsh_tools::Tools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::problem::Problem;
use crate::service::ReloadRequest;
use crate::swap::Running;
use crate::version::{Origin, Version};
use crate::{ScriptFailed, ScriptPlugins, ScriptReloaded};

/// The plugin `script-file`, which is mounted by an entry whose `name` is a script's path.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScriptFilePlugin;

/// The config of [`ScriptFilePlugin`]. For an entry that names a file, the loader makes it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ScriptFileConfig {
    /// The script.
    pub file: PathBuf,
    /// The second argument of its function.
    #[serde(default)]
    pub config: Value,
}

impl Plugin for ScriptFilePlugin {
    const NAME: &'static str = "script-file";
    const FILE_ENDINGS: &'static [&'static str] = &[".js", ".mjs", ".ts", ".mts"];
    type Config = ScriptFileConfig;
    type Inject = (Arc<ScriptPlugins>, Arc<Tools>, Arc<SystemPrompt>);

    async fn apply(
        &self,
        cx: &Context,
        ScriptFileConfig { file, config }: ScriptFileConfig,
        (service, ..): Self::Inject,
    ) -> Result<(), Error> {
        let path = if file.is_absolute() { file } else { cx.environment().cwd()?.join(file) };
        cx.guard_path(&path)?;
        let id = cx.fiber().name().into();
        let file = File { cx: cx.clone(), id, path, config, service };
        let contents = file.read().await;
        let running = match file.start(contents.clone()).await {
            Ok(running) => running,
            Err(problem) => file.start_last_good(problem).await?,
        };
        let requests = file.service.requests(&file.id);
        cx.spawn(file.follow(running, contents, requests)).map(drop)
    }
}

/// What a look at the file found.
type Contents = Result<String, Problem>;

struct File {
    cx: Context,
    id: String,
    path: PathBuf,
    config: Value,
    service: Arc<ScriptPlugins>,
}

impl File {
    async fn read(&self) -> Contents {
        let path = self.path.clone();
        let reading = blocking(move || {
            let unreadable = |error| Error::other(error).context("it cannot be read");
            user_file::text(&user_file::read(&path).map_err(unreadable)?)
        });
        Ok(reading.await?)
    }

    async fn load(&self, source: &str) -> Result<Version, Problem> {
        let origin = Origin::File(self.path.clone());
        Version::load(&self.id, origin, source, &self.config, self.service.config).await
    }

    async fn start(&self, contents: Contents) -> Result<Running, Problem> {
        let source = contents?;
        let running = Running::start(&self.cx, self.load(&source).await?).await?;
        self.service.last_good.lock().insert(self.key(), source);
        Ok(running)
    }

    /// A broken edit must not take the plugin down when something else restarts it.
    async fn start_last_good(&self, problem: Problem) -> Result<Running, Error> {
        let failed = self.failure(problem);
        let last_good = self.service.last_good.lock().get(&self.key()).cloned();
        let Some(source) = last_good else { return Err(failed.error) };
        let running = self.start(Ok(source)).await.map_err(|_| failed.error.clone())?;
        failed.report(&self.cx);
        Ok(running)
    }

    /// Reloads on request, and once two looks in a row agree on an edit: a file that is being
    /// written is left alone.
    async fn follow(
        self,
        running: Running,
        mut tried: Contents,
        mut requests: UnboundedReceiver<ReloadRequest>,
    ) {
        let interval = Duration::from_millis(self.service.config.interval_ms);
        let mut previous = tried.clone();
        loop {
            let request = tokio::select! {
                Some(request) = requests.recv() => Some(request),
                () = tokio::time::sleep(interval), if !interval.is_zero() => None,
                else => return,
            };
            let contents = self.read().await;
            if request.is_some() || (contents != tried && contents == previous) {
                tried = contents.clone();
                let outcome = self.reload(&running, contents.clone()).await;
                let outcome = outcome.map_err(|problem| self.failure(problem).report(&self.cx));
                request.map(|request| request.send(outcome));
            }
            previous = contents;
        }
    }

    async fn reload(&self, running: &Running, contents: Contents) -> Result<(), Problem> {
        let source = contents?;
        running.swap(self.load(&source).await?).await?;
        self.service.last_good.lock().insert(self.key(), source);
        let reloaded = ScriptReloaded { id: self.id.clone(), file: self.path.clone() };
        let _contained = self.cx.emit(&reloaded);
        Ok(())
    }

    fn failure(&self, problem: Problem) -> ScriptFailed {
        let (id, file, line) = (self.id.clone(), Some(self.path.clone()), problem.line);
        ScriptFailed { id, file, line, error: problem.refusal(self.path.display()) }
    }

    fn key(&self) -> (String, PathBuf) {
        (self.id.clone(), self.path.clone())
    }
}
