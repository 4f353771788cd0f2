//! Mail between members: logged with the lead, then handed over, then marked as delivered.

use dsh_agent_loop::Agent;
use dsh_core::Error;
use dsh_llm::{Block, Extra, Message, Role, Source};
use dsh_session::code::SESSION_CORRUPT;
use dsh_subagents::Delivery::{FollowUp, Inject};
use dsh_subagents::code::NOT_RESUMABLE;
use uuid::Uuid;

use crate::lead::Lead;
use crate::record::{Delivered, Queued};
use crate::{Delivery, Mail, MemberPhase, MemberStatus, Team, Teams, code, roster, text};

const SOURCE: &str = "team-message";

/// Says that a message is stored, and will arrive once.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Receipt {
    /// The message's id.
    pub id: String,
    /// Whether the target's log holds it already.
    pub is_delivered: bool,
}

impl Teams {
    /// Sends a message to the member named `target`. Dropping the future does not take it back.
    pub async fn send(
        &self,
        sender: &Agent,
        target: &str,
        message: &str,
        delivery: Delivery,
    ) -> Result<Receipt, Error> {
        text::check_message("message", message, self.config.max_message_bytes)?;
        let lead = Lead::of(sender).await?;
        let team = lead.team().await?;
        let mail = Mail {
            id: format!("{SOURCE}-{}", Uuid::now_v7()),
            sender_id: sender.id().into(),
            sender_name: team.name_of(sender.id()).unwrap_or_default().into(),
            target_id: team.id_of(target)?.into(),
            delivery,
            content: vec![Block::text(message)],
        };
        if mail.target_id == mail.sender_id {
            return Err(Error::new(code::TEAM_INVALID_TARGET, "the target is you"));
        }
        lead.see_through(self.clone().post(lead.clone(), mail, target.into())).await
    }

    async fn post(self, lead: Lead, mail: Mail, name: String) -> Result<Receipt, Error> {
        let (id, target) = (mail.id.clone(), mail.target_id.clone());
        let (team, guard) = lead.lock().await?;
        team.id_of(&name)?;
        self.check_room(&team, &mail)?;
        lead.log(Queued { message: mail })?;
        drop(guard);
        lead.agent.session().flush().await?;

        if let Err(error) = self.catch_up(&lead, &target).await {
            tracing::warn!(%error, "a team's message stays queued");
        }
        // The delivery may have shown that the target is lost.
        let team = lead.team().await?;
        team.id_of(&name)?;
        Ok(Receipt { is_delivered: team.mail().iter().all(|mail| mail.id != id), id })
    }

    fn check_room(&self, team: &Team, new: &Mail) -> Result<(), Error> {
        let inbox = self.agents.get(&new.target_id).map(|live| live.inbox()).unwrap_or_default();
        let unread = inbox.iter().filter(|message| message.source().kind() == SOURCE);
        let unread: Vec<_> = unread.map(Message::id).collect();
        let queued = team.mail_for(&new.target_id).filter(|mail| !unread.contains(&&*mail.id));
        let queued: Vec<_> = queued.map(|mail| mail.delivery).collect();
        let limit = self.config.max_pending_messages_per_member;
        // Only a wake empties a mailbox of quiet messages, so the first one always has room.
        let is_first_wake = new.delivery == Delivery::Wakeup
            && !queued.contains(&Delivery::Wakeup)
            && self
                .agents
                .get(&new.target_id)
                .is_none_or(|live| live.session().open_turn().is_none());
        if unread.len() + queued.len() < limit || is_first_wake {
            return Ok(());
        }
        let message = format!("{limit} messages wait for the target; let it read them first");
        Err(Error::new(code::TEAM_MAILBOX_FULL, message))
    }

    /// Finishes a member's start if that was cut off, and hands it the mail that is due.
    pub(crate) async fn catch_up(&self, lead: &Lead, target: &str) -> Result<(), Error> {
        let _attending = lead.attend(target).await;
        let member = lead.team().await?.member(target).cloned();
        if let Some(member) = member.clone().filter(|it| it.phase == MemberPhase::Provisioning) {
            self.finish_start(lead, member).await?;
        }
        match (self.deliver_due(lead, target).await, member) {
            (Err(error), Some(member))
                if [NOT_RESUMABLE, SESSION_CORRUPT].contains(&error.code()) =>
            {
                roster::fail(lead, member, error.message()).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn deliver_due(&self, lead: &Lead, target: &str) -> Result<(), Error> {
        let team = lead.team().await?;
        let waiting: Vec<_> = team.mail_for(target).collect();
        let wakes = waiting.iter().any(|mail| mail.delivery == Delivery::Wakeup);
        if waiting.is_empty()
            || (!wakes && self.status(&lead.agent, target).await? == MemberStatus::Inactive)
        {
            return Ok(());
        }
        // Another sender's flush may still be on its way.
        lead.agent.session().flush().await?;
        for mail in waiting {
            self.hand_over(&lead.agent, mail).await?;
            // This needs no flush: if it is lost, the inbox ignores the second copy.
            lead.log(Delivered { message_id: mail.id.clone(), target_id: target.into() })?;
        }
        Ok(())
    }

    async fn hand_over(&self, lead: &Agent, mail: &Mail) -> Result<(), Error> {
        let heading = format!("Message from `{}` of your team:\n", mail.sender_name);
        let (message, wakes) = (mail.under(heading, lead.id()), mail.delivery == Delivery::Wakeup);
        if mail.target_id == lead.id() {
            if wakes { lead.send(message) } else { lead.inject(message) }?;
            return lead.session().flush().await;
        }
        let delivery = if wakes { FollowUp } else { Inject };
        self.subagents.deliver(lead, &mail.target_id, message, delivery).await
    }
}

impl Mail {
    /// What the target reads.
    pub(crate) fn under(&self, heading: String, team_id: &str) -> Message {
        let source = Source::Other(Extra::new())
            .with("kind", SOURCE)
            .with("teamId", team_id)
            .with("messageId", &*self.id)
            .with("senderId", &*self.sender_id)
            .with("senderName", &*self.sender_name);
        let content = [Block::text(heading)].into_iter().chain(self.content.clone());
        Message::new(Role::User, content.collect(), source).with_id(&self.id)
    }
}
