//! The plugin `acp`.

use std::sync::Arc;

use async_trait::async_trait;
use dsh_agent_loop::Agents;
use dsh_core::{Context, Error, Plugin};
use dsh_llm::CallConfig;
use dsh_peer::{Pipes, Server};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::connection;
use crate::opening::Host;

/// The plugin `acp`, which provides a [`Server`] of the Agent Client Protocol. Its clients' agents
/// end with it, so no reload can stop it.
#[derive(Clone, Copy, Debug, Default)]
pub struct AcpPlugin;

/// The config of [`AcpPlugin`]. Without one, new sessions start with the harness's default model.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct AcpConfig {
    /// The provider of new sessions. Give it together with `model`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// That provider's model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl AcpConfig {
    fn chosen_model(&self) -> Result<Option<String>, Error> {
        match (&self.provider, &self.model) {
            (None, None) => Ok(None),
            (Some(provider), Some(model)) => {
                let chosen = format!("{provider}/{model}");
                chosen.parse::<CallConfig>()?;
                Ok(Some(chosen))
            }
            _ => Err(Error::new(
                dsh_core::code::INVALID_CONFIG,
                "give both `provider` and `model`, or neither",
            )),
        }
    }
}

impl Plugin for AcpPlugin {
    const NAME: &'static str = "acp";
    const RELOADABLE: bool = false;
    type Config = AcpConfig;
    type Inject = Arc<Agents>;

    fn check(&self, config: &AcpConfig) -> Result<(), Error> {
        config.chosen_model().map(drop)
    }

    async fn apply(&self, cx: &Context, config: AcpConfig, _: Arc<Agents>) -> Result<(), Error> {
        let host = Host { cx: cx.clone(), model: config.chosen_model()? };
        cx.provide::<dyn Server>(Arc::new(host)).map(drop)
    }
}

#[async_trait]
impl Server for Host {
    async fn serve(&self, pipes: Pipes) -> Result<(), Error> {
        connection::serve(self.clone(), pipes).await
    }
}
