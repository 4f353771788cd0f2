//! The plugin `mcp-client`.

use std::time::Duration;

use dsh_core::compose::{Bundle, Patch};
use dsh_core::{Context, Error, Plugin};

use crate::config::MAX_STARTUP_MS;
use crate::secrets::Secrets;
use crate::server::{Origin, Server, Services};
use crate::{McpConfig, supervisor};

/// Longer than any config allows, so that the server's own deadline is the one that passes.
pub(crate) const START_TIMEOUT: Duration = Duration::from_millis(MAX_STARTUP_MS + 60_000);

/// The plugin `mcp-client`: one server, for the scope that it is mounted in. It has started once
/// the server's tools are listed, or the first attempt at that has failed.
#[derive(Clone, Copy, Debug, Default)]
pub struct McpClientPlugin;

impl Plugin for McpClientPlugin {
    const NAME: &'static str = "mcp-client";
    const START_TIMEOUT: Duration = START_TIMEOUT;
    type Config = McpConfig;
    type Inject = Services;

    fn check(&self, config: &McpConfig) -> Result<(), Error> {
        config.check()
    }

    async fn apply(
        &self,
        cx: &Context,
        config: McpConfig,
        services: Services,
    ) -> Result<(), Error> {
        let server = Server::new(cx, config, Secrets::default(), Origin::Entry, services);
        supervisor::start(server).await
    }
}

impl From<McpConfig> for Bundle {
    fn from(config: McpConfig) -> Self {
        let id = format!("{}-{}", McpClientPlugin::NAME, config.server_name);
        let entry = Patch::new(&id).insert(&id, McpClientPlugin::NAME, config);
        Self::new(&id).offer(McpClientPlugin).patch(entry)
    }
}
