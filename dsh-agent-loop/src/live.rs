//! The live state of one agent, behind one lock.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use dsh_core::{Context, Effect, Error, Event, ScopeHandle, mode};
use dsh_llm::{CallConfig, Message};
use dsh_session::{CancelCause, EndReason, OpenSession, Session};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::agent::Lease;
use crate::inbox::{Inbox, Target};
use crate::key::OwnKey;
use crate::prompt::PromptCache;
use crate::reply::{Follower, Progress};
use crate::{Agent, AgentDisposed, Agents, InputClaimed, InputDiscarded, InputQueued};
use crate::{Status, StatusChanged, Turn, code, runner};

const MAX_WAITING: usize = 10_000;

pub(crate) struct Live {
    pub(crate) cx: Context,
    pub(crate) session: Session,
    pub(crate) parent: Weak<Live>,
    pub(crate) runtime: Handle,
    /// How long it stays loaded once it is idle and has no owner.
    pub(crate) linger: Duration,
    pub(crate) api_key: Option<OwnKey>,
    /// A model that was chosen and is not logged yet.
    pub(crate) next_config: Mutex<Option<CallConfig>>,
    pub(crate) prompt_cache: Mutex<PromptCache>,
    /// How much of its own spending its ancestors' logs have been told of.
    pub(crate) passed_up: Mutex<crate::Tally>,
    /// `None` once it has unloaded.
    pub(crate) locals: Mutex<Option<Vec<Local>>>,
    /// Cancelled when unloading begins.
    pub(crate) closing: CancellationToken,
    pub(crate) state: Mutex<State>,
    pub(crate) changed: Notify,
}

pub(crate) type Local = Arc<dyn std::any::Any + Send + Sync>;

/// How an agent's context leads back to the agent.
pub(crate) struct Own(pub(crate) Weak<Live>);

#[derive(Default)]
pub(crate) struct State {
    pub(crate) inbox: Inbox,
    pub(crate) work: Work,
    pub(crate) phase: Phase,
    /// How many times it was created or opened by handles that are still held.
    pub(crate) owners: usize,
    /// Counts changes, so that a timer can tell that nothing happened while it waited.
    changes: u64,
    /// Those who wait on a message that is still in the inbox, by its id.
    followers: HashMap<Box<str>, Follower>,
    pub(crate) holdings: Option<Holdings>,
    notices: VecDeque<Notice>,
    announcing: bool,
}

type Notice = Box<dyn FnOnce(&Context) + Send>;

#[derive(Default)]
pub(crate) enum Work {
    #[default]
    None,
    Turn(Running),
    Maintenance(CancellationToken),
}

pub(crate) struct Running {
    pub(crate) number: u32,
    /// The seq of its `turn/start`.
    start: u64,
    pub(crate) cancel: CancellationToken,
    /// Why it is cut short. The first cause wins.
    pub(crate) stopped: Option<EndReason>,
    pub(crate) followers: Vec<(Box<str>, Follower)>,
}

#[derive(Default)]
pub(crate) enum Phase {
    #[default]
    Creating,
    Live,
    Closing,
    Closed(Result<(), Error>),
}

/// What unloading gives back.
pub(crate) struct Holdings {
    pub(crate) session: OpenSession,
    pub(crate) scope: ScopeHandle,
    /// Unloads the agent with its creator.
    pub(crate) hook: Option<Effect>,
    pub(crate) registry: Arc<Agents>,
    /// Whether `agent/created` was sent.
    pub(crate) announced: bool,
}

pub(crate) fn disposed() -> Error {
    Error::new(
        code::AGENT_DISPOSED,
        "the agent was disposed, or its harness was shut down or dropped",
    )
}

impl State {
    pub(crate) fn new(inbox: Inbox) -> Self {
        Self { inbox, owners: 1, ..Self::default() }
    }

    fn notify<E: Event<Mode = mode::Emit>>(&mut self, event: E) {
        self.notices.push_back(Box::new(move |cx| drop(cx.emit(&event))));
    }

    pub(crate) fn is_closing(&self) -> bool {
        matches!(self.phase, Phase::Closing | Phase::Closed(_))
    }

    /// Whether a message is new, if it may be queued at all.
    fn admits(&self, message: &Message) -> Result<bool, Error> {
        if self.is_closing() {
            return Err(disposed());
        }
        let is_new = !self.inbox.has_seen(message.id());
        if is_new && self.inbox.len() >= MAX_WAITING {
            return Err(Error::new(code::INBOX_FULL, "10,000 messages are waiting; send it later"));
        }
        Ok(is_new)
    }

    /// Whether the running turn has taken this message from someone who waits for it.
    pub(crate) fn is_following(&self, id: &str) -> bool {
        matches!(&self.work, Work::Turn(turn) if turn.followers.iter().any(|(it, _)| **it == *id))
    }

    /// Signals the running turn or maintenance job.
    pub(crate) fn stop(&mut self, reason: EndReason) {
        match &mut self.work {
            Work::None => {}
            Work::Maintenance(cancel) => cancel.cancel(),
            Work::Turn(turn) => {
                turn.stopped.get_or_insert(reason);
                turn.cancel.cancel();
            }
        }
    }

    fn fail_followers(&mut self, error: &Error) {
        for (_, follower) in self.followers.drain() {
            follower.send_modify(|progress| progress.end = Some(Err(error.clone().into())));
        }
    }
}

impl Live {
    pub(crate) fn handle(self: &Arc<Self>) -> Agent {
        Agent { live: self.clone(), lease: None }
    }

    /// Changes the state, starts whatever is then due, and sends the resulting events in order and
    /// outside the lock.
    pub(crate) fn update<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let was_running = matches!(state.work, Work::Turn(_));
        let outcome = change(&mut state);
        let turn = self.open_due_turn(&mut state, was_running);
        if was_running && matches!(state.work, Work::None) {
            state.notify(StatusChanged { agent: self.handle(), status: Status::Idle });
        }
        // A listener that changes the state leaves its events to the loop that called it.
        if !std::mem::replace(&mut state.announcing, true) {
            while let Some(notice) = state.notices.pop_front() {
                parking_lot::MutexGuard::unlocked(&mut state, || notice(&self.cx));
            }
            state.announcing = false;
        }
        // Only now, because a listener may have brought more work.
        state.changes += 1;
        if state.owners == 0 && matches!(state.work, Work::None) && !state.is_closing() {
            self.close_after_lingering(&mut state);
        }
        drop(state);
        self.changed.notify_waiters();
        if let Some(turn) = turn {
            self.runtime.spawn(runner::run(turn));
        }
        outcome
    }

    pub(crate) async fn wait<T>(&self, mut check: impl FnMut(&State) -> Option<T>) -> T {
        loop {
            let changed = self.changed.notified();
            let found = check(&self.state.lock());
            match found {
                Some(found) => return found,
                None => changed.await,
            }
        }
    }

    /// Returns whether the message is new.
    pub(crate) fn enqueue(
        self: &Arc<Self>,
        mut target: Target,
        message: Message,
        wakes: bool,
        follower: Option<Follower>,
    ) -> Result<bool, Error> {
        self.update(|state| {
            if !state.admits(&message)? {
                return Ok(false);
            }
            // A cancelled turn takes no more steps, so steering it opens the next one.
            if wakes && matches!(&state.work, Work::Turn(turn) if turn.stopped.is_some()) {
                target = Target::NextTurn;
            }
            let id = message.id().into();
            self.queue(state, target, message, wakes)?;
            state.followers.extend(follower.map(|follower| (id, follower)));
            Ok(true)
        })
    }

    pub(crate) fn enqueue_first(self: &Arc<Self>, message: Message) -> Result<(), Error> {
        Session::check_input(&message)?;
        self.update(|state| {
            if state.admits(&message)? {
                state.inbox.push_first(&self.session, message.clone())?;
                state.notify(InputQueued { agent: self.handle(), message });
            }
            Ok(())
        })
    }

    pub(crate) fn queue(
        self: &Arc<Self>,
        state: &mut State,
        target: Target,
        message: Message,
        wakes: bool,
    ) -> Result<(), Error> {
        Session::check_input(&message)?;
        state.inbox.push(&self.session, target, message.clone(), wakes)?;
        state.notify(InputQueued { agent: self.handle(), message });
        Ok(())
    }

    /// Removes or replaces a waiting message. Returns whether it was waiting.
    pub(crate) fn replace(
        self: &Arc<Self>,
        state: &mut State,
        id: &str,
        new: Option<Message>,
    ) -> Result<bool, Error> {
        let Some(old) = state.inbox.replace(&self.session, id, new.clone())? else {
            return Ok(false);
        };
        // Whoever waits on the old message now waits on the new one.
        let follower = new.as_ref().and_then(|_| state.followers.remove(id));
        self.discard(state, old);
        if let Some(message) = new {
            state.followers.extend(follower.map(|follower| (message.id().into(), follower)));
            state.notify(InputQueued { agent: self.handle(), message });
        }
        Ok(true)
    }

    pub(crate) fn clear_inbox(self: &Arc<Self>, state: &mut State) {
        for target in [Target::NextStep, Target::NextTurn] {
            // Only a closed log refuses this, and then no turn will run.
            let cleared = state.inbox.clear(&self.session, target).unwrap_or_default();
            cleared.into_iter().for_each(|message| self.discard(state, message));
        }
    }

    pub(crate) fn claim(
        self: &Arc<Self>,
        state: &mut State,
        first_step: bool,
    ) -> Result<Vec<Message>, Error> {
        let claimed = state.inbox.claim(&self.session, first_step)?;
        for message in &claimed {
            let Work::Turn(running) = &mut state.work else { break };
            if let Some((id, follower)) = state.followers.remove_entry(message.id()) {
                follower
                    .send_modify(|progress: &mut Progress| progress.start = Some(running.start));
                running.followers.push((id, follower));
            }
            let turn = running.number;
            state.notify(InputClaimed { agent: self.handle(), message: message.clone(), turn });
        }
        Ok(claimed)
    }

    /// Begins unloading, once. The inbox stays in the log, for a resume.
    pub(crate) fn start_unloading(self: &Arc<Self>) {
        self.close(&mut self.state.lock());
    }

    /// Another owning handle, unless it is unloading.
    pub(crate) fn lease(self: &Arc<Self>) -> Option<Agent> {
        self.update(|state| (!state.is_closing()).then(|| state.owners += 1))?;
        Some(Agent { live: self.clone(), lease: Some(Arc::new(Lease(self.clone()))) })
    }

    fn close_after_lingering(self: &Arc<Self>, state: &mut State) {
        if self.linger.is_zero() {
            return self.close(state);
        }
        let (live, changes) = (self.clone(), state.changes);
        self.runtime.spawn(async move {
            live.closing.run_until_cancelled(tokio::time::sleep(live.linger)).await;
            let mut state = live.state.lock();
            if state.changes == changes {
                live.close(&mut state);
            }
        });
    }

    fn close(self: &Arc<Self>, state: &mut State) {
        // First, so that a creation which has the holdings in hand finds it afterwards.
        self.closing.cancel();
        let Some(holdings) = state.holdings.take() else { return };
        let was_created =
            matches!(std::mem::replace(&mut state.phase, Phase::Closing), Phase::Live);
        state.stop(CancelCause::Disposed.into());
        state.fail_followers(&disposed());
        holdings.registry.note_leaving(self);
        self.runtime.spawn(self.clone().unload(holdings, was_created));
    }

    /// Waits until unloading has ended, and gives the outcome of the last flush.
    pub(crate) async fn unloaded(&self) -> Result<(), Error> {
        self.wait(|state| match &state.phase {
            Phase::Closed(outcome) => Some(outcome.clone()),
            _ => None,
        })
        .await
    }

    async fn unload(self: Arc<Self>, holdings: Holdings, keep_log: bool) {
        let Holdings { session, scope, hook, registry, announced } = holdings;
        self.wait(|state| matches!(state.work, Work::None).then_some(())).await;
        scope.dispose().await;
        *self.prompt_cache.lock() = PromptCache::default();
        let locals = self.locals.lock().take();
        drop(locals);
        registry.remove(&self);
        if announced {
            let _contained = self.cx.emit(&AgentDisposed { agent: self.handle() });
        }
        let outcome = if keep_log { session.close().await } else { session.discard().await };
        // Whoever waits for the end must find nothing left of the agent.
        hook.map(|hook| hook.dispose());
        registry.forget(&self);
        self.update(|state| state.phase = Phase::Closed(outcome));
    }

    fn discard(self: &Arc<Self>, state: &mut State, message: Message) {
        if let Some(follower) = state.followers.remove(message.id()) {
            let error =
                Error::new(code::WITHDRAWN, "the message was withdrawn before a turn took it");
            follower.send_modify(|progress| progress.end = Some(Err(error.into())));
        }
        state.notify(InputDiscarded { agent: self.handle(), message });
    }

    /// Logs `turn/start` and claims at once, so that a cancel straight after a wake finds a turn.
    fn open_due_turn(self: &Arc<Self>, state: &mut State, was_running: bool) -> Option<Turn> {
        if !(matches!((&state.work, &state.phase), (Work::None, Phase::Live))
            && state.inbox.wakes())
        {
            return None;
        }
        let start = self.session.next_seq();
        let number = match self.session.start_turn() {
            Ok(number) => number,
            Err(error) => {
                tracing::error!(agent = self.session.id(), %error, "a turn could not start");
                state.inbox.lull();
                state.fail_followers(&error);
                return None;
            }
        };
        if !was_running {
            state.notify(StatusChanged { agent: self.handle(), status: Status::Running });
        }
        let (cancel, followers) = (CancellationToken::new(), Vec::new());
        let running = Running { number, start, cancel: cancel.clone(), stopped: None, followers };
        state.work = Work::Turn(running);
        let claimed = self.claim(state, true).unwrap_or_else(|error| {
            state.inbox.lull();
            state.fail_followers(&error);
            state.stop(error.into());
            Vec::new()
        });
        Some(Turn::new(self.handle(), number, cancel, claimed))
    }
}
