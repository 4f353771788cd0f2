//! The task that loads one continuable child, hands it its mail, and tells the parent when it has
//! settled. It runs in the parent's scope, and can start afresh from the two logs at any point.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use dsh_agent_loop::code::AGENT_DISPOSED;
use dsh_agent_loop::{Agent, Status};
use dsh_core::Error;
use dsh_session::code::SESSION_NOT_FOUND;
use dsh_session::{SessionStore, Sessions};
use tokio::sync::{mpsc, oneshot};

use crate::events::Announced;
use crate::family::{Busy, Family, Held, Sender, is_stopping, wake};
use crate::ledger::{Account, Activity, Change, Ledger, not_resumable};
use crate::tools::offer_report;
use crate::{Delivery, StopReason, SubagentResult, Subagents, messages, tree_idle};

/// Logs mail for a child, and gives the future of its delivery.
pub(crate) fn post(
    subagents: &Subagents,
    parent: &Agent,
    child: &str,
    message_id: String,
    change: Change,
) -> Result<impl Future<Output = Result<(), Error>> + use<>, Error> {
    let (receipt, delivered) = oneshot::channel();
    attend(subagents, parent, child, Some((change, Sender { message_id, receipt })))?;
    Ok(async move { delivered.await.unwrap_or_else(|_| Err(unloaded())) })
}

/// Sees to a child's open mail.
pub(crate) fn resume(subagents: &Subagents, parent: &Agent, child: &str) -> Result<(), Error> {
    attend(subagents, parent, child, None)
}

fn attend(
    subagents: &Subagents,
    parent: &Agent,
    child: &str,
    mail: Option<(Change, Sender)>,
) -> Result<(), Error> {
    let family = parent.local::<Family>();
    let mut desks = family.desks.lock();
    let log = |(change, sender): (Change, _)| change.log(parent.session(), child).map(|()| sender);
    let sender = mail.map(log).transpose()?;
    let desk = match desks.entry(child.into()) {
        Entry::Occupied(desk) => desk.into_mut(),
        Entry::Vacant(place) => {
            let (desk, senders) = mpsc::unbounded_channel();
            let supervisor = Supervisor {
                subagents: subagents.clone(),
                parent: parent.clone(),
                family: family.clone(),
                id: child.into(),
                senders,
                waiting: Vec::new(),
                _busy: Busy::new(parent),
            };
            parent.context().spawn(supervisor.run())?;
            place.insert(desk)
        }
    };
    sender.map_or(Ok(()), |sender| desk.send(sender).map_err(|_| unloaded()))
}

fn unloaded() -> Error {
    Error::new(AGENT_DISPOSED, "the agent was unloaded; its messages go on when it is resumed")
}

struct Supervisor {
    subagents: Subagents,
    parent: Agent,
    family: Arc<Family>,
    id: String,
    senders: mpsc::UnboundedReceiver<Sender>,
    waiting: Vec<Sender>,
    _busy: Busy,
}

impl Supervisor {
    async fn run(mut self) {
        // An owning handle, so that the parent is still there to hear of its child.
        let Ok(_parent) = Agent::builder(self.parent.context()).open(self.parent.id()).await else {
            self.family.desks.lock().remove(&self.id);
            return;
        };
        loop {
            if let Err(error) = self.activate().await {
                self.fail(&error);
            }
            let mut desks = self.family.desks.lock();
            if self.senders.is_empty() {
                desks.remove(&self.id);
                return;
            }
        }
    }

    /// One stretch of the child's work.
    async fn activate(&mut self) -> Result<(), Error> {
        let Some(mut account) = self.collect_mail().await? else { return Ok(()) };
        let since = account.settled_turn.unwrap_or(0);
        let child = self.load(&account).await?;
        let held = Held::new(child.clone());
        let (provider, label) = (&account.descriptor.provider, account.descriptor.label.clone());
        let announced = Announced::start(&self.parent, &self.id, provider, label);
        self.pick_up(&child, &account).await?;
        loop {
            for mail in std::mem::take(&mut account.open) {
                mail.delivery.hand(&child, mail.message)?;
            }
            child.session().flush().await?;
            self.waiting.drain(..).for_each(|sender| drop(sender.receipt.send(Ok(()))));
            tokio::select! {
                biased;
                Some(sender) = self.senders.recv() => self.waiting.push(sender),
                () = tree_idle(&child) => if let Some(result) = self.settle(&child, since).await? {
                    announced.end(&result);
                    return self.release(held).await;
                },
            }
            account.open = self.collect_mail().await?.map(|now| now.open).unwrap_or_default();
        }
    }

    /// The child's account if it has open mail, all of which is then durable.
    async fn collect_mail(&mut self) -> Result<Option<Account>, Error> {
        // Between a change of the ledger and the word of it, the lock is held.
        let account = loop {
            self.waiting.extend(std::iter::from_fn(|| self.senders.try_recv().ok()));
            let account = Ledger::account(self.parent.session(), &self.id).await?;
            let _desks = self.family.desks.lock();
            if self.senders.is_empty() {
                break account.ok_or_else(|| not_resumable(&self.id))?;
            }
        };
        self.parent.session().flush().await?;
        Ok(Some(account).filter(|account| !account.open.is_empty()))
    }

    async fn load(&self, account: &Account) -> Result<Agent, Error> {
        if let Some(child) = self.family.resting.lock().remove(&self.id) {
            return Ok(child);
        }
        let (parent, config) = (&self.parent, &self.subagents.config);
        let child = match parent.context().require::<Sessions>()?.header(&self.id).await {
            Ok(header) if header.parent_session.as_deref() == Some(parent.id()) => {
                Agent::builder(parent.context()).resume(&self.id)
            }
            Err(error) if error.code() != SESSION_NOT_FOUND => return Err(error),
            Err(_) if account.settled_turn.is_none() => account.descriptor.create(parent, &self.id),
            _ => return Err(not_resumable(&self.id)),
        };
        let child = account.descriptor.equip(child, parent, config.approval).await?;
        offer_report(child, config.report_delivery).await
    }

    /// Takes up what the child was doing when it was unloaded without settling.
    async fn pick_up(&self, child: &Agent, account: &Account) -> Result<(), Error> {
        let since = account.settled_turn.unwrap_or(0);
        let activity = child.session().project::<Activity>().await?;
        let is_cut_off = activity.turn > since && activity.was_cut_off();
        let must_carry_on = is_cut_off && activity.took_input;
        for (_, mail) in activity.reports.into_iter().filter(|(turn, _)| *turn > since) {
            mail.delivery.hand(&self.parent, mail.message)?;
        }
        if must_carry_on {
            child.inject(messages::carry_on(&self.id, activity.turn))?;
        }
        if is_cut_off || (activity.turn > since && child.inbox().iter().any(messages::wakes)) {
            wake(child);
        }
        Ok(())
    }

    /// Tells the parent, unless more mail has come.
    async fn settle(&self, child: &Agent, since: u32) -> Result<Option<SubagentResult>, Error> {
        let session = child.session();
        let activity = session.project::<Activity>().await?;
        let mut result = activity.result(session, since).await?;
        let has_open_mail = Ledger::of(session).await?.iter().any(|it| !it.open.is_empty());
        session.flush().await?;
        // A child that is being unloaded has not finished, and goes on at the next resume.
        if child.maintain(|_| async {}).await.is_err_and(|error| error.code() == AGENT_DISPOSED) {
            return Err(unloaded());
        }
        if result.is_completed() && child.inbox().iter().any(messages::is_notice) {
            // A cancel kept it from hearing of its own children.
            result.stop_reason = StopReason::Aborted;
        }
        let turn = activity.turn;
        if !self.senders.is_empty() || child.status() == Status::Running {
            return Ok(None);
        }
        self.notify(&turn.to_string(), &result)?;
        let _desks = self.family.desks.lock();
        // Mail that stays open is harmless, and makes the next resume look at this branch.
        if self.senders.is_empty() && !has_open_mail {
            Change::Settled { turn }.log(self.parent.session(), &self.id)?;
        }
        Ok(Some(result))
    }

    fn notify(&self, occasion: &str, result: &SubagentResult) -> Result<(), Error> {
        let is_busy = self.parent.status() == Status::Running;
        let delivery = if is_busy { Delivery::Steer } else { Delivery::FollowUp };
        let notice = messages::notice(&self.id, occasion, result, is_stopping(&self.parent));
        delivery.hand(&self.parent, notice)
    }

    async fn release(&self, child: Held) -> Result<(), Error> {
        let has_store = self.parent.context().get::<dyn SessionStore>().is_some();
        if has_store && !child.agent.session().header().transient {
            child.agent.dispose().await?;
        } else {
            self.family.resting.lock().insert(self.id.clone(), child.keep());
        }
        self.parent.session().flush().await
    }

    /// Those who wait hear of the error, and their mail is withdrawn. Otherwise the parent hears.
    fn fail(&mut self, error: &Error) {
        if error.code() != AGENT_DISPOSED {
            tracing::warn!(child = self.id, %error, "a subagent could not go on");
            if self.waiting.is_empty() {
                let occasion = format!("failure-{}", self.parent.session().next_seq());
                let result = SubagentResult::failed(error.clone(), String::new());
                let _parent_is_gone = self.notify(&occasion, &result);
            }
        }
        for Sender { message_id: id, receipt } in self.waiting.drain(..) {
            if error.code() != AGENT_DISPOSED {
                let _log_is_closed = Change::Refused { id }.log(self.parent.session(), &self.id);
            }
            let _nobody_waits = receipt.send(Err(error.clone()));
        }
    }
}
