//! The error codes of this crate. Those of the schedule are in lower case, as in DeepSeek Harness.

/// The session has no goal.
pub const GOAL_NOT_FOUND: &str = "GOAL_NOT_FOUND";
/// An unfinished goal must be cleared first.
pub const GOAL_ALREADY_EXISTS: &str = "GOAL_ALREADY_EXISTS";
/// The goal has another id or revision than the change expects.
pub const GOAL_STALE_REVISION: &str = "GOAL_STALE_REVISION";
/// The objective is empty or too long.
pub const GOAL_INVALID_OBJECTIVE: &str = "GOAL_INVALID_OBJECTIVE";
/// The cap on rounds is zero.
pub const GOAL_INVALID_MAX_ROUNDS: &str = "GOAL_INVALID_MAX_ROUNDS";
/// The reason for blocking is empty or too long.
pub const GOAL_INVALID_BLOCK_REASON: &str = "GOAL_INVALID_BLOCK_REASON";
/// An edit names nothing to change.
pub const GOAL_INVALID_EDIT: &str = "GOAL_INVALID_EDIT";
/// The goal's phase does not allow the change.
pub const GOAL_INVALID_TRANSITION: &str = "GOAL_INVALID_TRANSITION";
/// The model may not make this change in this turn.
pub const GOAL_TOOL_AUTHORITY_REQUIRED: &str = "GOAL_TOOL_AUTHORITY_REQUIRED";
/// The model gave up after too few rounds.
pub const GOAL_TOOL_BLOCK_THRESHOLD: &str = "GOAL_TOOL_BLOCK_THRESHOLD";
/// A check of the host's says that the goal is not achieved.
pub const GOAL_CHECK_FAILED: &str = "GOAL_CHECK_FAILED";

/// A reminder's text is empty or too long.
pub const INVALID_REMINDER_TEXT: &str = "invalid_prompt";
/// The call has none, or several, of `after_seconds`, `every_seconds` and `at`.
pub const INVALID_SELECTOR: &str = "invalid_selector";
/// A time or a span is malformed, or the agent can have no further reminder.
pub const INVALID_RULE: &str = "invalid_rule";
/// No IANA time zone has that name.
pub const INVALID_TIME_ZONE: &str = "invalid_time_zone";
/// The time has passed.
pub const NOT_FUTURE: &str = "not_future";
/// The time is after the year 9999.
pub const TIME_OUT_OF_RANGE: &str = "time_out_of_range";
/// A reminder would repeat within five minutes.
pub const FREQUENCY_TOO_HIGH: &str = "frequency_too_high";
/// A `schedule/change` in the log cannot be read, or names no reminder.
pub const CORRUPT_SCHEDULE_LOG: &str = "corrupt_schedule_log";
/// The log could not be flushed, so a crash may undo the latest changes.
pub const PERSISTENCE_UNCERTAIN: &str = "persistence_uncertain";
/// The log could not be read or appended to.
pub const INTERNAL_ERROR: &str = "internal_error";
/// No waiting reminder has that id.
pub const SCHEDULE_NOT_FOUND: &str = "schedule_not_found";
