//! A session as the page shows it around the conversation.

use dsh_agent_loop::DefaultModelPlugin;
use dsh_core::compose::Loader;
use dsh_core::{Error, Plugin};
use dsh_interaction::TodoStatus;
use dsh_llm::Message;
use dsh_session::{Listing, Session};
use dsh_workspace::jobs::{JobInfo, JobStatus};
use dsh_workspace::{Jobs, Permissions, SandboxMode};
use schemars::JsonSchema;
use serde::Serialize;

use crate::WebHost;
use crate::asks::{AskedApproval, PendingQuestions};
use crate::facts::{Digest, Facts};
use crate::held::Delivery;
use crate::summary::{SessionInfo, Status};

const MAX_SUBAGENTS: usize = 100;

/// All that is true of a session now.
#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub(crate) struct State {
    #[serde(flatten)]
    info: SessionInfo,
    /// As `provider/model`.
    model: Option<String>,
    effort: Option<String>,
    preset: Option<String>,
    permission: Option<SandboxMode>,
    plan: bool,
    queue: Vec<Queued>,
    approvals: Vec<AskedApproval>,
    questions: Vec<PendingQuestions>,
    todos: Vec<Todo>,
    goal: Option<Goal>,
    jobs: Vec<Job>,
    subagents: Vec<Subagent>,
    usage: Usage,
    warnings: Vec<String>,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
struct Queued {
    id: String,
    text: String,
    images: usize,
    mode: Delivery,
    /// Whether it is kept from the agent until it is released.
    held: bool,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
struct Todo {
    content: String,
    status: TodoStatus,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Goal {
    objective: String,
    /// `active`, `paused`, `blocked` or `complete`.
    phase: String,
    rounds_started: u32,
    max_goal_rounds: u32,
    blocked_reason: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
struct Job {
    id: String,
    label: String,
    status: JobStatus,
    detail: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Subagent {
    id: String,
    label: Option<String>,
    running: bool,
}

/// The tokens spent so far, those of subagents included, and how full the context window is.
#[derive(Clone, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Usage {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    context_tokens: Option<u64>,
    context_window: Option<u64>,
}

impl WebHost {
    /// Oldest first. It costs a listing, so streams keep the result.
    pub(crate) async fn subagents(&self, parent: &str) -> Result<Vec<Subagent>, Error> {
        let (sessions, mut found) = (&self.0.sessions, Vec::new());
        let children = sessions.list(&Listing::new().parent(parent).limit(MAX_SUBAGENTS)).await?;
        for child in children.into_iter().rev().filter(|it| it.header.delegation_depth > 0) {
            let label = sessions.project::<Facts>(&child.header.id).await.unwrap_or_default().label;
            found.push(Subagent { id: child.header.id, label, running: false });
        }
        Ok(found)
    }

    /// The config of a plugin that only holds a default, and has no service to ask.
    pub(crate) fn config_of<P: Plugin>(&self) -> Option<P::Config> {
        let entries = self.cx().get::<Loader>()?.entries();
        let entry = entries.into_iter().find(|entry| entry.plugin == P::NAME)?;
        serde_json::from_value(entry.config).ok()
    }

    pub(crate) async fn state(
        &self,
        session: &Session,
        mut subagents: Vec<Subagent>,
    ) -> Result<State, Error> {
        let (id, header) = (session.id(), session.header());
        // Read first: whoever sees `idle` then also sees all that the turn did.
        let (status, agent) = (self.status(id), self.0.agents.get(id));
        let cx = agent.as_ref().map_or(self.cx(), |agent| agent.context());
        let Digest {
            facts,
            inbox,
            held,
            parked,
            spending,
            todos,
            preset,
            planning,
            goal: current,
            ..
        } = session.project().await?;
        let mut info = self.info(session).await?;
        info.status = status;
        let model = (agent.as_ref().map(|agent| agent.model()).or(facts.chosen))
            .or_else(|| Some(session.request_header()?.chosen_config()))
            .or_else(|| self.config_of::<DefaultModelPlugin>())
            .filter(|model| !model.provider.is_empty());
        let permission = match cx.get::<Permissions>() {
            Some(permissions) => permissions.preset(session).await?,
            None => None,
        };
        for child in &mut subagents {
            child.running = self.status(&child.id) == Status::Running;
        }
        let waiting = inbox.waiting(header).map(|(message, mode)| queued(message, mode, false));
        let queue = waiting.chain(held.of(header).map(|it| queued(&it.message, it.mode, true)));
        let mut approvals = Vec::from_iter(parked.waiting(header).map(AskedApproval::parked));
        approvals.extend(self.0.asks.approvals.pending(id));
        let jobs = cx.get::<Jobs>().map(|jobs| jobs.list(Some(id))).unwrap_or_default();
        let spent = spending.session().usage;
        let todos = todos.todos;
        let preset = preset.id().map(str::to_owned);
        Ok(State {
            info,
            model: model.as_ref().map(|model| format!("{}/{}", model.provider, model.model)),
            effort: model.and_then(|model| model.reasoning_effort),
            preset: preset.or_else(|| header.agent_preset.clone()),
            permission,
            plan: planning.active,
            goal: current.goal.map(goal),
            queue: queue.collect(),
            approvals,
            questions: self.0.asks.questions.pending(id),
            todos: todos
                .into_iter()
                .map(|it| Todo { content: it.content, status: it.status })
                .collect(),
            jobs: jobs.iter().map(|it| job(it.info())).collect(),
            subagents,
            usage: Usage {
                input_tokens: spent.input_tokens,
                output_tokens: spent.output_tokens,
                cache_read_tokens: spent.cache_read_tokens.unwrap_or(0),
                context_tokens: facts.context_tokens,
                context_window: facts.context_window,
            },
            warnings: self.0.news.warnings(header),
        })
    }
}

fn queued(message: &Message, mode: Delivery, held: bool) -> Queued {
    Queued {
        id: message.id().into(),
        text: message.text(),
        images: message.content().iter().filter(|block| block.as_text().is_none()).count(),
        mode,
        held,
    }
}

fn goal(goal: dsh_goals::Goal) -> Goal {
    Goal {
        objective: goal.objective,
        phase: goal.phase.to_string(),
        rounds_started: goal.rounds_started,
        max_goal_rounds: goal.max_goal_rounds,
        blocked_reason: goal.blocked_reason.map(|reason| reason.message),
    }
}

fn job(JobInfo { id, label, status, detail, .. }: JobInfo) -> Job {
    Job { id, label, status, detail }
}
