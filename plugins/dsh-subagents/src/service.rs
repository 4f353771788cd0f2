//! The `subagents` service and its plugin.

use std::sync::Arc;

use dsh_agent_loop::{Agent, AgentBuilder, SessionStarted};
use dsh_core::{Context, Effect, Error, Plugin, Service};
use dsh_tools::ApprovalPolicy;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::child::{Setup, check_depth};
use crate::provider::{FORK, Provider, SPAWN};
use crate::{Delegation, SubagentProvider, code};

/// The plugin `subagent`, which provides [`Subagents`] and recovers the children of resumed agents.
/// Children belong to their parents, so they work on through a reload.
#[derive(Clone, Copy, Debug, Default)]
pub struct SubagentsPlugin;

/// The config of [`SubagentsPlugin`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubagentsConfig {
    /// How deep children may nest, where a delegation does not say. 0 forbids them.
    pub max_depth: u32,
    /// With `ask`, children may ask their parent's approver, while the parent may.
    pub approval: ApprovalPolicy,
    /// Whether a report wakes the parent.
    pub report_delivery: ReportDelivery,
}

impl Default for SubagentsConfig {
    fn default() -> Self {
        Self {
            max_depth: 3,
            approval: ApprovalPolicy::Never,
            report_delivery: ReportDelivery::NextStep,
        }
    }
}

/// How a report reaches the parent's next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ReportDelivery {
    /// It wakes an idle parent.
    NextStep,
    /// It does not.
    Quiet,
}

impl Plugin for SubagentsPlugin {
    const NAME: &'static str = "subagent";
    type Config = SubagentsConfig;
    type Inject = ();

    async fn apply(&self, cx: &Context, config: SubagentsConfig, (): ()) -> Result<(), Error> {
        cx.register(SPAWN, Provider::InProcess)?;
        cx.register(FORK, Provider::InProcess)?;
        crate::requeue::install(cx)?;
        let subagents = Subagents { config };
        let recovering = subagents.clone();
        cx.on(move |started: &SessionStarted| match started.resumed {
            true => recovering.recover(&started.agent),
            false => Ok(()),
        })?;
        cx.provide(Arc::new(subagents)).map(drop)
    }
}

/// The service `subagents`: starts children for an agent, and carries messages to them.
#[derive(Clone, Debug)]
pub struct Subagents {
    pub(crate) config: SubagentsConfig,
}

impl Service for Subagents {
    const NAME: &'static str = "subagents";
}

impl Subagents {
    /// Offers a provider to the agents in the scope of `cx`, until that ends.
    pub fn register_provider(
        &self,
        cx: &Context,
        name: &str,
        provider: impl SubagentProvider,
    ) -> Result<Effect, Error> {
        cx.register(name, Provider::External(Arc::new(provider)))
    }

    /// Names further options for children, until `cx` ends. `setup` gets the data of
    /// [`Delegation::setup`] whenever such a child is created or resumed. While the name is not
    /// registered, that fails with `NOT_RESUMABLE`.
    pub fn register_setup(
        &self,
        cx: &Context,
        name: &str,
        setup: impl Fn(AgentBuilder, &Value) -> Result<AgentBuilder, Error> + Send + Sync + 'static,
    ) -> Result<Effect, Error> {
        cx.register(name, Setup(Box::new(setup)))
    }

    /// The provider, if `parent` may delegate this to it.
    pub(crate) async fn admit(
        &self,
        parent: &Agent,
        asked: &Delegation,
    ) -> Result<Provider, Error> {
        let cx = parent.context();
        let providers = cx.settled(|| cx.registered::<Provider>()).await?;
        let Some(provider) = providers.get(&asked.provider) else {
            let known: Vec<_> = providers.visible().map(|(name, _)| name).collect();
            let (name, known) = (&asked.provider, known.join(", "));
            let message = format!("there is no subagent provider `{name}`; there are: {known}");
            return Err(Error::new(code::UNKNOWN_SUBAGENT_PROVIDER, message));
        };
        if let Provider::External(external) = provider {
            external.capabilities().check(asked)?;
            if dsh_interaction::PlanMode::binds(cx, parent.session()).await? {
                let message = "plan mode is on, and would not bind a subagent in another program";
                return Err(Error::new(dsh_tools::code::TOOL_DENIED, message));
            }
        }
        check_depth(parent, asked.max_depth.unwrap_or(self.config.max_depth))?;
        Ok(provider.clone())
    }
}
