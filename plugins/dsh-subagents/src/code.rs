//! The codes of this crate's errors.

/// No provider has this name.
pub const UNKNOWN_SUBAGENT_PROVIDER: &str = "UNKNOWN_SUBAGENT_PROVIDER";
/// The provider cannot honour an option that was asked for.
pub const UNSUPPORTED_CAPABILITY: &str = "UNSUPPORTED_CAPABILITY";
/// The schema is outside the supported subset.
pub const UNSUPPORTED_SCHEMA: &str = "UNSUPPORTED_SCHEMA";
/// The child would lie deeper than is allowed.
pub const DEPTH_EXCEEDED: &str = "DEPTH_EXCEEDED";
/// The agent already has a child with this id.
pub const DUPLICATE_CHILD: &str = "DUPLICATE_CHILD";
/// The id is not that of a continuable child of this agent, or its log or setup is gone.
pub const NOT_RESUMABLE: &str = "NOT_RESUMABLE";
/// The caller is no agent, or not an ancestor of the target.
pub const UNAUTHORIZED: &str = "UNAUTHORIZED";
/// A one-shot child ended in any way but `completed`.
pub const SUBAGENT_FAILED: &str = "SUBAGENT_FAILED";
