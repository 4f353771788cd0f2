//! The service `scriptPlugins`.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use dsh_agent_loop::Agent;
use dsh_core::{Context, Error, Plugin, Service};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::declared::unknown;
use crate::{ScriptPluginsConfig, mounted};

/// The plugin `script-plugins`, which provides [`ScriptPlugins`]. No reload can stop it, since it
/// holds the last version of each script that worked.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScriptPluginsPlugin;

impl Plugin for ScriptPluginsPlugin {
    const NAME: &'static str = "script-plugins";
    const RELOADABLE: bool = false;
    type Config = ScriptPluginsConfig;
    type Inject = ();

    async fn apply(&self, cx: &Context, config: ScriptPluginsConfig, (): ()) -> Result<(), Error> {
        mounted::restore_on_opening(cx, config)?;
        let (files, last_good) = Default::default();
        cx.provide(Arc::new(ScriptPlugins { cx: cx.clone(), config, files, last_good })).map(drop)
    }
}

/// Where the outcome of a reload goes.
pub(crate) type ReloadRequest = oneshot::Sender<Result<(), Error>>;

/// The service `scriptPlugins`: reloads files, and removes what agents have mounted.
pub struct ScriptPlugins {
    pub(crate) cx: Context,
    pub(crate) config: ScriptPluginsConfig,
    files: Mutex<Vec<(String, mpsc::UnboundedSender<ReloadRequest>)>>,
    /// By entry and file. An entry that restarts while its file is broken runs this.
    pub(crate) last_good: Mutex<HashMap<(String, PathBuf), String>>,
}

impl Service for ScriptPlugins {
    const NAME: &'static str = "scriptPlugins";
}

impl ScriptPlugins {
    /// Loads the file of the entry `id` again, and returns once new calls reach the new version.
    /// On a failure the old version runs on, and [`ScriptFailed`](crate::ScriptFailed) is sent too.
    ///
    /// # Cancel safety
    /// The reload runs to its end even if this future is dropped.
    pub async fn reload(&self, id: &str) -> Result<(), Error> {
        let ask = |requests: &mpsc::UnboundedSender<_>| {
            let (request, outcome) = oneshot::channel();
            requests.send(request).ok().map(|()| outcome)
        };
        // Presets have ids of their own, so several entries may share one.
        let outcomes: Vec<_> = {
            let files = self.files.lock();
            files.iter().filter(|(own, _)| own == id).filter_map(|(_, it)| ask(it)).collect()
        };
        if outcomes.is_empty() {
            return Err(unknown(id));
        }
        for outcome in outcomes {
            outcome.await.map_err(|_| unknown(id))??;
        }
        Ok(())
    }

    /// The id and source of each plugin that `agent` has mounted, by id.
    pub fn mounted(&self, agent: &Agent) -> Vec<(String, String)> {
        mounted::list(agent).into_iter().map(|it| (it.id, it.code)).collect()
    }

    /// Removes a plugin that `agent` has mounted, and logs that.
    pub fn unmount(&self, agent: &Agent, id: &str) -> Result<(), Error> {
        mounted::unmount(agent, id)
    }

    /// The requests to reload the entry `id`, until the receiver is dropped.
    pub(crate) fn requests(&self, id: &str) -> mpsc::UnboundedReceiver<ReloadRequest> {
        let (sender, requests) = mpsc::unbounded_channel();
        let mut files = self.files.lock();
        files.retain(|(_, sender)| !sender.is_closed());
        files.push((id.into(), sender));
        requests
    }
}

impl fmt::Debug for ScriptPlugins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptPlugins").field("config", &self.config).finish_non_exhaustive()
    }
}
