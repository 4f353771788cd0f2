//! The error codes of this crate.

/// The agent was unloaded, or the harness is shutting down.
pub const AGENT_DISPOSED: &str = "AGENT_DISPOSED";
/// Maintenance was asked for while something else runs.
pub const AGENT_BUSY: &str = "AGENT_BUSY";
/// A handle that does not own the agent was asked to dispose it.
pub const NOT_OWNER: &str = "NOT_OWNER";
/// An agent's options contradict each other, or its history is malformed.
pub const INVALID_AGENT: &str = "INVALID_AGENT";
/// A message with this id was sent before.
pub const DUPLICATE_MESSAGE: &str = "DUPLICATE_MESSAGE";
/// 10,000 messages are waiting already.
pub const INBOX_FULL: &str = "INBOX_FULL";
/// The message was removed from the inbox before a turn took it.
pub const WITHDRAWN: &str = "WITHDRAWN";
/// The system prompt or the order of tools cannot be assembled.
pub const INVALID_PROMPT: &str = "INVALID_PROMPT";
/// The model gave no answer that fits the type and its checks.
pub const INVALID_ANSWER: &str = "INVALID_ANSWER";
/// A budget limits cost, and the model has no price.
pub const NO_PRICE: &str = "NO_PRICE";
/// A turn ended because a budget is used up.
pub const BUDGET: &str = "BUDGET";
