//! The options of a child in this process, which are the same each time that it is loaded.

use std::sync::Arc;

use dsh_agent_loop::{Agent, AgentBuilder, Section};
use dsh_core::{Context, Error, Next};
use dsh_session::LogEvent;
use dsh_tools::{Approval, ApprovalPolicy, ApprovalRequest, Approvals, Restriction, Tools};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::delegation::NamedSetup;
use crate::provider::FORK;
use crate::{Delegation, code};

/// How a child was made.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Descriptor {
    version: u32,
    mode: Mode,
    pub(crate) provider: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) label: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    agent_provider: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    agent_model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    persona: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool_filter: Option<Restriction>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    setup: Option<NamedSetup>,
}

impl LogEvent for Descriptor {
    const TYPE: &'static str = "subagent/descriptor";
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mode {
    OneShot,
    Continuable,
}

pub(crate) struct Setup(pub(crate) Box<Complete>);
type Complete = dyn Fn(AgentBuilder, &Value) -> Result<AgentBuilder, Error> + Send + Sync;

impl Descriptor {
    pub(crate) fn new(parent: &Agent, asked: &Delegation, mode: Mode) -> Self {
        let (options, inherited) = (asked.agent_options.clone(), parent.model());
        let known = |name: String| Some(name).filter(|name| !name.is_empty());
        Self {
            version: 2,
            mode,
            provider: asked.provider.clone(),
            label: asked.label.clone(),
            agent_provider: options.provider.or_else(|| known(inherited.provider.clone())),
            agent_model: options.model.or_else(|| known(inherited.model.clone())),
            max_tokens: options.max_tokens.or(inherited.max_tokens),
            persona: asked.persona.clone(),
            tool_filter: asked.tool_filter.clone(),
            setup: asked.setup.clone(),
        }
    }

    /// The options of a child that does not exist yet.
    pub(crate) fn create(&self, parent: &Agent, id: &str) -> AgentBuilder {
        let mut child = Agent::builder(parent.context()).id(id);
        if self.provider == FORK {
            child = child.fork(parent.session(), None);
        }
        if let Some(max_tokens) = self.max_tokens {
            child = child.max_tokens(max_tokens);
        }
        let logged = match self.mode {
            Mode::Continuable => self.clone(),
            Mode::OneShot => Self { agent_provider: None, agent_model: None, ..self.clone() },
        };
        child.setup(move |cx| async move { own(&cx)?.session().append(&logged).map(drop) })
    }

    /// Adds what no log keeps.
    pub(crate) async fn equip(
        &self,
        mut child: AgentBuilder,
        parent: &Agent,
        approval: ApprovalPolicy,
    ) -> Result<AgentBuilder, Error> {
        if let (Some(provider), Some(model)) = (&self.agent_provider, &self.agent_model) {
            child = child.model(format!("{provider}/{model}"));
        }
        if let Some(persona) = &self.persona {
            child = child.section(Section::persona(persona.as_str()));
        }
        if let Some(restriction) = &self.tool_filter {
            child = child.restrict(restriction.clone());
        }
        if let Some(NamedSetup { name, data }) = &self.setup {
            let cx = parent.context();
            let setups = cx.settled(|| cx.registered::<Setup>()).await?;
            let missing = || Error::new(code::NOT_RESUMABLE, format!("no setup `{name}` exists"));
            child = setups.get(name).ok_or_else(missing)?.0(child, data)?;
        }
        Ok(limit_approval(child, approval))
    }
}

pub(crate) fn own(cx: &Context) -> Result<Agent, Error> {
    Agent::of(cx).ok_or_else(|| Error::new(code::UNAUTHORIZED, "only an agent can do this"))
}

pub(crate) async fn tools(cx: &Context) -> Result<Arc<Tools>, Error> {
    cx.settled(|| cx.require()).await?
}

pub(crate) fn check_depth(parent: &Agent, limit: u32) -> Result<(), Error> {
    if parent.session().header().delegation_depth < limit {
        return Ok(());
    }
    let message = format!("subagents may nest at most {limit} deep; do this task yourself");
    Err(Error::new(code::DEPTH_EXCEEDED, message))
}

#[derive(Serialize, Deserialize)]
struct DelegatedPolicy {
    policy: ApprovalPolicy,
    source: String,
}

impl LogEvent for DelegatedPolicy {
    const TYPE: &'static str = "approval/policy";
}

/// Gives the child this policy, and lets it ask only while all its ancestors may.
pub(crate) fn limit_approval(child: AgentBuilder, wanted: ApprovalPolicy) -> AgentBuilder {
    child.setup(move |cx| async move {
        let may_ask = wanted == ApprovalPolicy::Ask && ancestors_may_ask(&cx).await?;
        let policy = if may_ask { ApprovalPolicy::Ask } else { ApprovalPolicy::Never };
        own(&cx)?.session().append(&DelegatedPolicy { policy, source: "delegation".into() })?;
        let bound = |request: ApprovalRequest, next: Next<ApprovalRequest>| async move {
            if !ancestors_may_ask(request.context()).await? {
                return Ok(Approval::Rejected);
            }
            // Whoever resumed the child to grant a parked call would do so outside its parent.
            let answer = next.run(request).await?;
            Ok(if answer == Approval::Parked { Approval::Unavailable } else { answer })
        };
        cx.listen().prepend().wrap(bound).map(drop)
    })
}

async fn ancestors_may_ask(cx: &Context) -> Result<bool, Error> {
    let Some(approvals) = cx.settled(|| cx.get::<Approvals>()).await? else { return Ok(false) };
    for ancestor in own(cx)?.ancestors() {
        if approvals.policy(ancestor.session()).await? != ApprovalPolicy::Ask {
            return Ok(false);
        }
    }
    Ok(true)
}
