//! Delegation to child agents for dsh.
//!
//! | Plugin | Provides | Offers |
//! |---|---|---|
//! | [`SubagentsPlugin`] | [`Subagents`], with the providers `spawn` and `fork` | `report` and `structured_output`, to children |
//! | [`SubagentToolPlugin`] | | `subagent`, or another name for another provider |
//! | [`ControlToolsPlugin`] | | `send_message`, `interrupt_agent`, `list_agents` |
//!
//! A **one-shot** child gives one [`SubagentResult`] and is gone. A **continuable** child works in
//! the background, takes further messages, and outlasts a crash. [`agent_tool`] and [`AsTool`] make
//! a typed tool of an agent.

pub mod code;

mod child;
mod continuable;
mod delegation;
mod events;
mod family;
mod ledger;
mod messages;
mod one_shot;
mod provider;
mod requeue;
mod result;
mod schema;
mod service;
mod supervisor;
mod tools;
mod typed;

use dsh_core::Plugin;
use dsh_core::compose::{Bundle, Patch};

pub use continuable::{ChildInfo, ChildStatus};
pub use delegation::{AgentOptions, Delegation};
pub use events::{SubagentEnded, SubagentStarted};
pub use family::{Delivery, cancel_tree, tree_idle};
pub use one_shot::Run;
pub use provider::{Capabilities, SubagentProvider};
pub use result::{StopReason, SubagentResult};
pub use schema::OutputSchema;
pub use service::{ReportDelivery, Subagents, SubagentsConfig, SubagentsPlugin};
pub use tools::{BackgroundMode, ControlToolsPlugin, SubagentToolConfig, SubagentToolPlugin};
pub use typed::{AsTool, agent_tool};

/// The service, a continuable `subagent`, a one-shot `subagent_fork` and the control tools.
pub fn bundle() -> Bundle {
    let spawn = SubagentToolConfig::new("spawn", "subagent", BackgroundMode::Continuable);
    let fork = SubagentToolConfig::new("fork", "subagent_fork", BackgroundMode::OneShot);
    Bundle::new("subagents")
        .mount(SubagentsPlugin, SubagentsConfig::default())
        .mount(SubagentToolPlugin, spawn)
        .patch(Patch::new("subagents").insert("tool-subagent-fork", SubagentToolPlugin::NAME, fork))
        .mount(ControlToolsPlugin, ())
}
