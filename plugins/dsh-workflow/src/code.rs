//! The error codes of workflows.

pub use dsh_subagents::code::UNSUPPORTED_SCHEMA;

/// `meta` lacks a name or description, or has a key or value that does not fit.
pub const META_INVALID: &str = "META_INVALID";
/// The script does not compile.
pub const SCRIPT_PARSE: &str = "SCRIPT_PARSE";
/// The script threw, or ran out of time, memory or stack.
pub const WORKFLOW_FAILED: &str = "WORKFLOW_FAILED";
/// The script gave one of its globals an argument that does not fit.
pub const INVALID_ARGUMENT: &str = "INVALID_ARGUMENT";
/// `agent` was given an option that it does not have.
pub const UNSUPPORTED_OPTION: &str = "UNSUPPORTED_OPTION";
/// The run asked for more agents than it may have in all.
pub const AGENT_CAP: &str = "AGENT_CAP";
/// `parallel` or `pipeline` was given too many items.
pub const ITEM_CAP: &str = "ITEM_CAP";
/// An agent could not be started, as at the depth cap.
pub const AGENT_START: &str = "AGENT_START";
/// An agent's result was lost or cannot be used.
pub const AGENT_RESULT: &str = "AGENT_RESULT";
/// The script returned something that is not plain JSON.
pub const RESULT_UNSERIALIZABLE: &str = "RESULT_UNSERIALIZABLE";
/// The run was cancelled, or its parent ended.
pub const CANCELLED: &str = "CANCELLED";
/// An agent ran out of budget, so no other could finish.
pub use dsh_agent_loop::code::BUDGET;
