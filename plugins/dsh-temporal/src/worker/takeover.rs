//! Carrying on what another worker left unfinished.

use std::collections::HashSet;

use dsh_agent_loop::Agent;
use dsh_core::Error;
use dsh_llm::Message;

use crate::ledger::{Ledger, Note, sequel_id};

/// A turn that takes down each worker that runs it must not go round the cluster for ever.
const MAX_CRASHES: u32 = 5;

const NOTICE: &str = "Your last turn was stopped for a move to another process. The user still \
    wants it done, so go on from where the history ends. A call that was cut short, or whose \
    outcome is unknown, may have taken effect: check before you repeat it.";

/// For an agent that has just been opened, before any turn starts.
pub(super) async fn carry_on(agent: &Agent) -> Result<(), Error> {
    let (session, ledger) = (agent.session(), agent.session().project::<Ledger>().await?);
    // A resume puts back what a turn had taken, even if that turn was being cancelled.
    for message in agent.inbox() {
        let accepted = ledger.receipts.get(message.id()).map(|receipt| receipt.from);
        if accepted.is_some() && accepted < ledger.cancelled_at {
            agent.withdraw(message.id())?;
        }
    }
    let waiting = agent.inbox();
    let pending: HashSet<_> = waiting.iter().map(Message::id).collect();
    let mut wakes = false;
    for id in session.project::<Ledger>().await?.waking {
        match pending.contains(&*id) {
            true => wakes = true,
            // It never reached the inbox, so it will be delivered again.
            false => drop(session.append(&Note::Refused { id })?),
        }
    }
    if let Some(cut) = &ledger.cut {
        let id = sequel_id(cut.turn);
        let gives_up = ledger.crashes >= MAX_CRASHES && cut.began;
        if gives_up {
            tracing::warn!(session = agent.id(), "a turn keeps crashing, and is not carried on");
        } else if ledger.crashes > 0 {
            tracing::warn!(session = agent.id(), "a turn lost its worker, and is taken over");
        }
        if cut.cancelled || gives_up {
            session.append(&Note::Withdrawn { id })?;
        } else if cut.began {
            session.append(&Note::Accepted { id: id.clone(), wakes: true })?;
            agent.send_first(Message::from_plugin("temporal", NOTICE).with_id(id))?;
        } else {
            session.append(&Note::Accepted { id, wakes: false })?;
            wakes = true;
        }
    }
    if wakes {
        agent.wake();
    }
    Ok(())
}
