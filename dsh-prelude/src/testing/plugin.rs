//! The checks of the test kit, while agents run.

use std::collections::HashMap;
use std::sync::Arc;

use dsh_agent_loop::{Agent, AgentDisposed, TurnEnded};
use dsh_core::{Context, Error, Next, Plugin};
use dsh_llm::{LlmStream, ReplyStream};
use dsh_session::{Cursor, Payload, Session};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::invariants::Rules;
use super::requests::{Derived, is_step_of};
use crate::code::INVARIANT;

/// The plugin `invariants`: applies [`check_log`](super::check_log) and
/// [`check_requests`](super::check_requests) to each agent as it runs.
///
/// It checks before each of the loop's requests, which is not sent after a breach, and at each
/// turn's end. The turn or its `run` then fails with `INVARIANT` and the rule's name. Later turns
/// are judged on their own. Side requests, such as for a title, are exempt.
///
/// Each event is read once, and the whole log again after a resume or a reload of this plugin.
#[derive(Clone, Copy, Debug, Default)]
pub struct InvariantsPlugin;

impl Plugin for InvariantsPlugin {
    const NAME: &'static str = "invariants";
    type Config = ();
    type Inject = ();

    async fn apply(&self, cx: &Context, (): (), (): ()) -> Result<(), Error> {
        let audits = Audits::default();
        let (requests, endings) = (audits.clone(), audits.clone());
        cx.listen().prepend().wrap(move |call, next| requests.clone().check_request(call, next))?;
        cx.on_async(move |ended: Arc<TurnEnded>| {
            let audit = endings.of(ended.agent.session());
            async move {
                let mut audit = audit.lock().await;
                audit.catch_up(ended.agent.session()).await?;
                audit.last_turn.take().map_or(Ok(()), Err)
            }
        })?;
        cx.on(move |gone: &AgentDisposed| drop(audits.0.lock().remove(gone.agent.id()))).map(drop)
    }
}

type SharedAudit = Arc<tokio::sync::Mutex<Audit>>;

/// By session id.
#[derive(Clone, Default)]
struct Audits(Arc<Mutex<HashMap<String, SharedAudit>>>);

impl Audits {
    fn of(&self, session: &Session) -> SharedAudit {
        let begin = || Audit { rules: Rules::new(session.header()), ..Audit::default() };
        let mut audits = self.0.lock();
        audits.entry(session.id().into()).or_insert_with(|| Arc::new(begin().into())).clone()
    }

    async fn check_request(
        self,
        call: LlmStream,
        next: Next<LlmStream>,
    ) -> Result<ReplyStream, Error> {
        let request = call.request().clone();
        let agent = Agent::of(call.context()).filter(|agent| is_step_of(agent.id(), &request));
        // Nothing is sent until the reply is polled, so what other listeners log is checked too.
        let reply = next.run(call).await?;
        let Some(agent) = agent else { return Ok(reply) };
        let audit = self.of(agent.session());
        let mut audit = audit.lock().await;
        audit.catch_up(agent.session()).await?;
        audit.this_turn.take().map_or(Ok(()), Err)?;
        audit.derived.difference(&request).map_or(Ok(reply), |part| {
            let message = format!("request from the log: its {part} is not what the log gives");
            Err(Error::new(INVARIANT, message))
        })
    }
}

#[derive(Default)]
struct Audit {
    rules: Rules,
    derived: Derived,
    /// The first unreported breach since the last turn's end, and the one of that turn.
    this_turn: Option<Error>,
    last_turn: Option<Error>,
}

impl Audit {
    async fn catch_up(&mut self, session: &Session) -> Result<(), Error> {
        let from = self.rules.next_seq();
        let unread = session.next_seq().saturating_sub(from);
        let mut events = session.subscribe(Cursor::at(from)).take(unread as usize);
        while let Some(event) = events.try_next().await? {
            self.derived.apply(&event);
            if let Err(breach) = self.rules.check(&event) {
                self.this_turn.get_or_insert(breach);
            }
            if matches!(event.payload, Payload::TurnEnd { .. }) {
                self.last_turn = self.this_turn.take();
            }
        }
        Ok(())
    }
}
