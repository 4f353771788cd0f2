//! Agents for dsh: the registry, the inbox, the system prompt and the loop.
//!
//! The [`Agents`] registry owns each [`Agent`] with its session and inbox, and opens and closes its
//! turns. What happens in a step is up to the [`Driver`] service, which [`AgentLoopPlugin`]
//! provides and any plugin can replace, even in mid-turn. Retries, checkpoints and budgets are
//! plugins beside it, built on the same events that yours can use.
//!
//! A turn sends these events, which all follow the agent's scope:
//!
//! | When | Event | A listener may |
//! |---|---|---|
//! | Before each step | [`AssemblePrompt`], [`PreStep`] | alter the prompt; alter or reject the input |
//! | Before each attempt | [`ConfigureRequest`], [`ShapeRequest`] | choose the model; then demand a call or a format of it |
//! | After a failed attempt | [`RequestFailed`] | ask for a retry |
//! | When nothing is left to do | [`TurnStopping`] | steer, so that the turn goes on |
//! | After the end is logged | [`TurnEnded`] | finish work before the host hears of it |

pub mod code;

mod agent;
mod aside;
mod ask;
mod builder;
mod create;
mod driver;
mod events;
mod follow;
mod inbox;
mod key;
mod live;
mod plugins;
mod prompt;
mod registry;
mod reply;
mod runner;
mod spending;
mod step;
mod turn;
mod update;

pub use agent::{Agent, Cancel, Status};
pub use aside::SideUsage;
pub use ask::{Answer, Ask};
pub use builder::AgentBuilder;
pub use driver::{AgentLoopConfig, AgentLoopPlugin, Driver, Flow};
pub use events::{AgentCreated, AgentDisposed, AgentFailed, AgentOpening};
pub use events::{ConfigureRequest, PreStep, Remedy, RequestFailed, ShapeRequest, StepDecision};
pub use events::{InputClaimed, InputDiscarded, InputQueued, TurnEnded, TurnStopping};
pub use events::{SessionStarted, StatusChanged};
pub use follow::TurnStream;
pub use plugins::{
    Budget, BudgetPlugin, CheckpointPlugin, ParkingPlugin, RetryPlugin, RetryScheduled,
};
pub use plugins::{CacheTracePlugin, CostPlugin, Price, Prices};
pub use plugins::{Fallback, FallbackPlugin, FellBack, Limit, LimitPlugin};
pub use prompt::{AssemblePrompt, Assembly, InstructionsPlugin, PromptText, Section};
pub use prompt::{SystemPrompt, SystemPromptChanged, SystemPromptConfig, SystemPromptPlugin};
pub use registry::{AgentPlugin, Agents, DefaultModelPlugin};
pub use reply::{Reply, RunError};
pub use spending::{Spending, Tally};
pub use step::Step;
pub use turn::Turn;
pub use update::Update;
