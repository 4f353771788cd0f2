//! Tools for dsh: typed definitions, a scoped registry, a policy pipeline and a scheduler.
//!
//! A tool is a closure given to [`tool`], or a [`Tool`] impl. Every call passes these stages, and a
//! failure at any of them is a result that the model reads, never the end of the turn:
//!
//! 1. [`WidenAccess`], [`AmendArguments`], [`PreExecute`], [approval](Approvals) if asked for, and
//!    [`Guard`]s, one call at a time in the model's order;
//! 2. [`Execute`] around the body, overlapping with calls whose [`Access`] does not conflict;
//! 3. [`PostExecute`], the tool's own [last word](Tool::finish) and [`ToolFinished`], in order.
//!
//! ```
//! use dsh_tools::{Access, tool};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Order {
//!     /// The number on the receipt.
//!     id: u64,
//! }
//!
//! let track = tool("track", "Find an order", |order: Order| async move {
//!     Ok(format!("Order {} has shipped.", order.id))
//! })
//! .access(|order| Access::none().read(format!("orders/{}", order.id)))
//! .side_effect_free();
//! ```

pub mod code;

mod access;
mod amending;
mod approval;
mod arguments;
mod batch;
mod call;
mod conflicts;
mod events;
mod function;
mod outcome;
mod pipeline;
mod registry;
mod scheduler;
mod stop;
mod timeout;
mod tool;
mod workdir;

pub use access::{Access, Key};
pub use amending::Amended;
pub use approval::{
    AnsweredCall, Approval, ApprovalAsked, ApprovalConfig, ApprovalDecided, ApprovalPlugin,
    ApprovalPolicy, ApprovalRequest, Approvals, ParkedCalls, PendingApproval, StandingGrant,
};
pub use call::{Call, CallContext};
pub use events::{AmendArguments, Decision, Execute, Guard, PostExecute, PreExecute};
pub use events::{ToolFinished, ToolProgress, ToolsChanged, WidenAccess};
pub use function::{FnTool, tool, tool_with_context};
pub use outcome::{Outcome, ToolError};
pub use registry::{Restriction, ToolView, Tools, ToolsConfig, ToolsPlugin};
pub use scheduler::Batch;
pub use timeout::TimeoutPlugin;
pub use tool::{AnyTool, Tool};
pub use workdir::Workdir;
