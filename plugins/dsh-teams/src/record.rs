//! What the lead's log holds of a team.

use dsh_llm::Block;
use dsh_session::LogEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const VERSION: u32 = 1;

/// An agent that the lead has spawned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// The id of its session.
    pub id: String,
    /// What the team calls it.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// The subagent provider that started it.
    pub provider: String,
    /// What it knew at its start.
    pub context: MemberContext,
    /// How far its start has come.
    pub phase: MemberPhase,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// What a teammate knows at its start: its prompt alone, or also the lead's finished turns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(description = "")]
#[non_exhaustive]
#[expect(missing_docs, reason = "with docs, the schema would be a `oneOf` and not a plain list")]
pub enum MemberContext {
    #[default]
    Fresh,
    Fork,
}

/// How far a teammate's start has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MemberPhase {
    /// Its session may not exist yet.
    Provisioning,
    /// Its start is stored, and it takes mail.
    Active,
    /// It did not start, or its log is lost. This is final.
    Failed,
}

/// One piece of work on the board.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Task {
    /// `task-1`, `task-2` and so on. None is used twice.
    pub id: String,
    /// 1 at first, and one more after each change.
    pub revision: u64,
    /// Its title.
    pub subject: String,
    /// What is to be done.
    pub description: String,
    /// How far it is.
    pub status: TaskStatus,
    /// The session id of whoever works on it, or did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner_id: Option<String>,
    /// The tasks that must be completed before it can be claimed.
    pub blocked_by: Vec<String>,
    /// The files and folders that it is expected to change.
    pub write_scopes: Vec<String>,
}

/// How far a [`Task`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "")]
#[non_exhaustive]
#[expect(missing_docs, reason = "with docs, the schema would be a `oneOf` and not a plain list")]
pub enum TaskStatus {
    Pending,
    InProgress,
    Completed,
    /// It has left the board.
    #[schemars(skip)]
    Deleted,
}

/// A message from one member to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Mail {
    /// Also its id in the target's inbox, which takes an id only once.
    pub id: String,
    /// The sender's session id.
    pub sender_id: String,
    /// What the team calls the sender.
    pub sender_name: String,
    /// The target's session id.
    pub target_id: String,
    /// Whether it wakes the target.
    pub delivery: Delivery,
    /// What it says.
    pub content: Vec<Block>,
}

/// Whether a message wakes its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Delivery {
    /// It joins the target's next step, whenever that is.
    Quiet,
    /// It gets a turn of its own, for which the target is resumed if need be.
    Wakeup,
}

/// A fork's log begins with its source's events, so each names the team that it is of.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Logged<T> {
    pub(crate) version: u32,
    pub(crate) team_id: String,
    #[serde(flatten)]
    pub(crate) change: T,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MemberChanged {
    pub(crate) member: Member,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TaskChanged {
    pub(crate) task: Task,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Queued {
    pub(crate) message: Mail,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Delivered {
    pub(crate) message_id: String,
    pub(crate) target_id: String,
}

/// A member joined the team, or changed.
impl LogEvent for Logged<MemberChanged> {
    const TYPE: &'static str = "team/member";
}

/// A task was created or changed.
impl LogEvent for Logged<TaskChanged> {
    const TYPE: &'static str = "team/task";
}

/// A message waits for a member.
impl LogEvent for Logged<Queued> {
    const TYPE: &'static str = "team/message/queued";
}

/// A message has reached its member.
impl LogEvent for Logged<Delivered> {
    const TYPE: &'static str = "team/message/delivered";
}
