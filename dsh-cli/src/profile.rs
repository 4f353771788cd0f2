//! The harness of a command that runs no agent.

use std::path::PathBuf;

use clap::Args;
use dsh_prelude::{Bundle, Context, Environment, Error, Harness, HarnessBuilder, Value, plugin};

use crate::{layers, terminal};

#[derive(Debug, Args)]
pub(crate) struct Profile {
    /// The profile to use
    #[arg(long, global = true, value_name = "NAME", default_value = "headless")]
    profile: String,

    /// A patch file to apply on top; may be repeated
    #[arg(long = "patch", global = true, value_name = "FILE")]
    patches: Vec<PathBuf>,
}

impl Profile {
    /// Starts the harness, acts on it, and shuts it down whatever came of that.
    pub(crate) async fn run(
        &self,
        own: Vec<Bundle>,
        environment: Environment,
        act: impl AsyncFnOnce(&Harness) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let harness = self.start(own, environment).await?;
        let outcome = act(&harness).await;
        outcome.and(harness.shutdown().await)
    }

    async fn start(&self, own: Vec<Bundle>, environment: Environment) -> Result<Harness, Error> {
        let (bundles, patches) = layers::profile(&self.profile, own, &environment).await?;
        let composition = layers::patched(bundles.layer(patches), &self.patches);
        let builder = HarnessBuilder::from(composition).bundle(without_mcp_servers());
        let harness = builder.environment(environment).build().await?;
        harness.loader().warnings().iter().for_each(|warning| terminal::warn(warning));
        Ok(harness)
    }
}

/// Puts idle plugins in the place of those that would start servers and wait for them.
fn without_mcp_servers() -> Bundle {
    let idle = |name: &str| plugin(name, |_: Context, _: Value, (): ()| async { Ok(()) });
    Bundle::new("no agent").offer(idle("mcp-client")).offer(idle("mcp-servers"))
}
