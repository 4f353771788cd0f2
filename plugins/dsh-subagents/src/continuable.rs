//! Children that work in the background and take further messages.

use dsh_agent_loop::{Agent, Agents, Status};
use dsh_core::Error;
use dsh_llm::Message;
use dsh_session::code::SESSION_NOT_FOUND;
use dsh_session::{CancelCause, Session, Sessions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::child::{Descriptor, Mode};
use crate::family::{Busy, Family, wake};
use crate::ledger::{Account, Activity, Change, Ledger, Mail, not_resumable};
use crate::provider::{Provider, unsupported};
use crate::{Delegation, Delivery, Subagents, code, messages, supervisor};

/// A continuable child.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ChildInfo {
    /// Its id.
    pub id: String,
    /// Its label.
    pub label: Option<String>,
    /// What it is doing.
    pub status: ChildStatus,
    /// Its parent's id.
    pub parent: String,
    /// How far below the agent that asked: 1 for its own children.
    pub depth: u32,
}

/// What a continuable child is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChildStatus {
    /// It is in a turn, or about to be.
    Running,
    /// It waits for children of its own.
    Idle,
    /// It has settled, and a message resumes it.
    Ready,
}

impl Subagents {
    /// Starts a continuable child, and gives its id once its log holds the prompt. The parent is
    /// told each time that it settles, and stays loaded until then.
    ///
    /// An error means that no child was left behind. Once the prompt is logged, dropping the future
    /// does not stop the child.
    pub async fn start_continuable(
        &self,
        parent: &Agent,
        asked: Delegation,
    ) -> Result<String, Error> {
        let _busy = Busy::new(parent);
        if let Provider::External(_) = self.admit(parent, &asked).await? {
            return Err(unsupported(&asked.provider, "continuable children"));
        }
        if asked.schema.is_some() {
            return Err(unsupported(&asked.provider, "a schema for a continuable child"));
        }
        Session::check_input(&asked.prompt)?;
        let (family, cx) = (parent.local::<Family>(), parent.context());
        let is_stored = cx.require::<Sessions>()?.header(&asked.id).await.is_ok();
        let naming = family.naming.lock().await;
        if is_stored || Ledger::account(parent.session(), &asked.id).await?.is_some() {
            let message = format!("the id `{}` is taken", asked.id);
            return Err(Error::new(code::DUPLICATE_CHILD, message));
        }
        let descriptor = Descriptor::new(parent, &asked, Mode::Continuable).into();
        let mail = Mail { message: asked.prompt, delivery: Delivery::FollowUp };
        let id = mail.message.id().into();
        let started = Change::Started { descriptor, mail };
        let delivered = supervisor::post(self, parent, &asked.id, id, started)?;
        drop(naming);
        delivered.await.map(|()| asked.id)
    }

    /// Gives a message to a continuable child of `parent`, resuming it if need be, and returns once
    /// the child's log holds it. A message whose id the child has had is ignored.
    ///
    /// Fails with `NOT_RESUMABLE` for any other id. Once the message is logged, it is delivered
    /// even if the future is dropped or the process dies.
    pub async fn deliver(
        &self,
        parent: &Agent,
        child: &str,
        message: Message,
        delivery: Delivery,
    ) -> Result<(), Error> {
        let _busy = Busy::new(parent);
        Session::check_input(&message)?;
        Ledger::account(parent.session(), child).await?.ok_or_else(|| not_resumable(child))?;
        let id = message.id().into();
        let queued = Change::Queued { mail: Mail { message, delivery } };
        supervisor::post(self, parent, child, id, queued)?.await
    }

    /// Stops the turn that a descendant of `caller` is in, and says whether there was one. Its
    /// waiting messages and its own children carry on.
    ///
    /// Fails with `UNAUTHORIZED` for a live agent of the same tree that is not a descendant.
    pub fn interrupt(&self, caller: &Agent, target: &str) -> Result<bool, Error> {
        let root = |agent: &Agent| agent.ancestors().last().unwrap_or_else(|| agent.clone());
        let live = caller.context().require::<Agents>()?.get(target);
        // An agent of another tree is like one that does not exist.
        let Some(live) = live.filter(|live| root(live) == root(caller)) else { return Ok(false) };
        if !live.ancestors().any(|ancestor| ancestor == *caller) {
            let message = format!("`{target}` is not below you, so you cannot interrupt it");
            return Err(Error::new(code::UNAUTHORIZED, message));
        }
        let turn = live.session().open_turn();
        Ok(turn.map(|turn| live.end_turn(turn, CancelCause::Parent.into())).is_some())
    }

    /// What a continuable child of `parent` is doing, or `None` if it has none with this id.
    pub async fn status(&self, parent: &Agent, child: &str) -> Result<Option<ChildStatus>, Error> {
        let agents = parent.context().require::<Agents>()?;
        let account = Ledger::account(parent.session(), child).await?;
        Ok(account.map(|account| status(&agents, parent.id(), &account)))
    }

    /// The continuable children of `parent`, oldest first. None is loaded for this.
    pub async fn children(&self, parent: &Agent) -> Result<Vec<ChildInfo>, Error> {
        list(parent, 1).await
    }

    /// Those children, each followed by its own descendants.
    pub async fn descendants(&self, parent: &Agent) -> Result<Vec<ChildInfo>, Error> {
        list(parent, MAX_LISTED_DEPTH).await
    }

    /// Takes up the children that had not settled when `parent` was last unloaded.
    pub(crate) fn recover(&self, parent: &Agent) -> Result<(), Error> {
        let (subagents, agent, busy) = (self.clone(), parent.clone(), Busy::new(parent));
        let recover = async move {
            let accounts = Ledger::of(agent.session()).await?;
            for account in accounts.iter().filter(|account| !account.open.is_empty()) {
                supervisor::resume(&subagents, &agent, &account.id)?;
            }
            // A child is woken by its own supervisor.
            if agent.parent().is_none()
                && agent.inbox().iter().any(messages::wakes)
                && agent.session().project::<Activity>().await?.reason
                    != Some(CancelCause::User.into())
            {
                wake(&agent);
            }
            Ok::<_, Error>(())
        };
        let task = async move {
            if let Err(error) = recover.await {
                tracing::warn!(%error, "an agent's subagents could not be recovered");
            }
            drop(busy);
        };
        parent.context().spawn(task).map(drop)
    }
}

/// Keeps logs that name each other as children from being walked for ever.
const MAX_LISTED_DEPTH: u32 = 64;

async fn list(top: &Agent, max_depth: u32) -> Result<Vec<ChildInfo>, Error> {
    let (agents, sessions) = (top.context().require()?, top.context().require::<Sessions>()?);
    let describe = |parent: &str, ledger: Ledger, depth| -> Vec<_> {
        let info = |account: Account| ChildInfo {
            status: status(&agents, parent, &account),
            id: account.id,
            label: account.descriptor.label,
            parent: parent.into(),
            depth,
        };
        ledger.children_of(parent).into_iter().rev().map(info).collect()
    };
    let mut stack = describe(top.id(), top.session().project().await?, 1);
    let mut found = Vec::new();
    while let Some(child) = stack.pop() {
        if child.depth < max_depth {
            match sessions.project(&child.id).await {
                Ok(ledger) => stack.extend(describe(&child.id, ledger, child.depth + 1)),
                Err(error) if error.code() == SESSION_NOT_FOUND => {}
                Err(error) => return Err(error),
            }
        }
        found.push(child);
    }
    Ok(found)
}

fn status(agents: &Agents, parent: &str, account: &Account) -> ChildStatus {
    let has_supervisor = |parent: Agent| {
        let family = parent.local::<Family>();
        family.desks.lock().contains_key(&account.id)
    };
    if account.open.is_empty() || !agents.get(parent).is_some_and(has_supervisor) {
        return ChildStatus::Ready;
    }
    match agents.get(&account.id).map(|child| child.status()) {
        Some(Status::Idle) => ChildStatus::Idle,
        _ => ChildStatus::Running,
    }
}
