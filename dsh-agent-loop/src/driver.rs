//! The loop as a replaceable service, and the default one.

use std::future::ready;
use std::num::NonZeroUsize;
use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::{Context, Error, Plugin, Service, plugin};
use dsh_llm::Llm;
use dsh_session::EndReason;
use dsh_tools::{Batch, Tools};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Agents, SystemPrompt, Turn};

/// The service `agentLoop`: what an agent does in one step.
///
/// The registry opens a turn, calls the current driver until the turn is over, and closes whatever
/// is still open. So a driver keeps no state between steps, may be replaced between two, and
/// cannot leave a broken log, even by panicking.
#[async_trait]
pub trait Driver: Send + Sync + 'static {
    /// Takes one step. An `Err` ends the turn for that reason; `?` converts an [`Error`].
    async fn step(&self, turn: &mut Turn) -> Result<Flow, EndReason>;
}

#[async_trait]
impl<D: Driver + ?Sized> Driver for Arc<D> {
    async fn step(&self, turn: &mut Turn) -> Result<Flow, EndReason> {
        (**self).step(turn).await
    }
}

impl Service for dyn Driver {
    const NAME: &'static str = "agentLoop";
}

/// Whether a turn goes on after a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flow {
    /// Take another step, even if [`Step::close`](crate::Step::close) found nothing left to do.
    Continue,
    /// End as `completed`, or as `max-tokens` if a reply was cut off.
    Done,
}

/// The plugin `agent-loop`, which provides the default [`Driver`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AgentLoopPlugin;

impl AgentLoopPlugin {
    /// The same plugin, with the same config, around another driver.
    pub fn with<D: Driver>(driver: D) -> impl Plugin<Config = AgentLoopConfig> {
        let driver = Arc::new(driver);
        plugin(Self::NAME, move |cx: Context, config, _: <Self as Plugin>::Inject| {
            ready(provide(&cx, driver.clone(), config))
        })
    }
}

/// The config of [`AgentLoopPlugin`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct AgentLoopConfig {
    /// The most tool bodies that run at once in one step. 1 runs them strictly in order.
    pub max_parallel_tool_calls: NonZeroUsize,
}

impl Default for AgentLoopConfig {
    fn default() -> Self {
        Self { max_parallel_tool_calls: Batch::DEFAULT_MAX_PARALLEL }
    }
}

impl Plugin for AgentLoopPlugin {
    const NAME: &'static str = "agent-loop";
    type Config = AgentLoopConfig;
    type Inject = (Arc<Agents>, Arc<Llm>, Arc<Tools>, Arc<SystemPrompt>);

    async fn apply(
        &self,
        cx: &Context,
        config: AgentLoopConfig,
        _: Self::Inject,
    ) -> Result<(), Error> {
        provide(cx, DefaultDriver, config)
    }
}

fn provide(cx: &Context, driver: impl Driver, config: AgentLoopConfig) -> Result<(), Error> {
    cx.provide::<dyn Driver>(Arc::new(Configured { driver, config })).map(drop)
}

struct Configured<D> {
    driver: D,
    config: AgentLoopConfig,
}

#[async_trait]
impl<D: Driver> Driver for Configured<D> {
    async fn step(&self, turn: &mut Turn) -> Result<Flow, EndReason> {
        turn.max_parallel = self.config.max_parallel_tool_calls;
        self.driver.step(turn).await
    }
}

struct DefaultDriver;

#[async_trait]
impl Driver for DefaultDriver {
    async fn step(&self, turn: &mut Turn) -> Result<Flow, EndReason> {
        let mut step = turn.open_step().await?;
        let reply = step.request().await?;
        step.run_tools(&reply).await?;
        step.close().await
    }
}
