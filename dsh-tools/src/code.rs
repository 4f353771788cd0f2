//! The error codes of this crate. All but the first four appear on failed results.

/// A tool's name, schema or timeout is unusable.
pub const INVALID_TOOL: &str = "INVALID_TOOL";
/// A restriction is outside any scope, or names a tool that the scope does not inherit.
pub const INVALID_RESTRICTION: &str = "INVALID_RESTRICTION";
/// No call waits for an approval with this id.
pub const APPROVAL_NOT_FOUND: &str = "APPROVAL_NOT_FOUND";
/// The answer to a parked call cannot be taken: it parks it again, or grants it too late.
pub const INVALID_APPROVAL: &str = "INVALID_APPROVAL";
/// The call waits for approval. Nothing ran.
pub const TOOL_PARKED: &str = "TOOL_PARKED";
/// An earlier call of the step was parked. Nothing ran.
pub const TOOL_SUSPENDED: &str = "TOOL_SUSPENDED";
/// The tool is not registered, or is hidden from this agent. Nothing ran.
pub const UNKNOWN_TOOL: &str = "UNKNOWN_TOOL";
/// The arguments do not fit the tool's type. Nothing ran.
pub const INVALID_ARGS: &str = "INVALID_ARGS";
/// The value does not fit the tool's output type, or cannot be rendered or logged.
pub const INVALID_TOOL_OUTPUT: &str = "INVALID_TOOL_OUTPUT";
/// A policy or a guard denied the call, or it was not approved. Nothing ran.
pub const TOOL_DENIED: &str = "TOOL_DENIED";
/// A listener withheld the result.
pub const TOOL_BLOCKED: &str = "TOOL_BLOCKED";
/// The tool's deadline passed.
pub const TOOL_TIMEOUT: &str = "TOOL_TIMEOUT";
/// For a call: cancelled after its body began.
pub use dsh_llm::code::ABORTED;
/// Cancelled before the body began.
pub const ABORTED_BEFORE_DISPATCH: &str = "ABORTED_BEFORE_DISPATCH";
/// Tools called each other more than 16 deep.
pub const NESTING_TOO_DEEP: &str = "NESTING_TOO_DEEP";
/// The tool asked for host state that the agent was not given.
pub const MISSING_STATE: &str = "MISSING_STATE";
/// A turn ended because a call was parked to wait for approval.
pub const SUSPENDED: &str = "SUSPENDED";
