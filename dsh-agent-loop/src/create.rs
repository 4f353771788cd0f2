//! From an agent's options to a live agent.

use std::sync::Arc;

use dsh_core::{Context, Error, ScopeHandle, contain_async};
use dsh_llm::CallConfig;
use dsh_session::code::{SESSION_EXISTS, SESSION_NOT_FOUND};
use dsh_session::{Header, OpenSession, Session, Sessions};
use dsh_tools::Workdir;
use tokio::runtime::Handle;

use crate::agent::Lease;
use crate::builder::{Origin, Setup};
use crate::inbox::Inbox;
use crate::key::OwnKey;
use crate::live::{Holdings, Live, Own, Phase, State, disposed};
use crate::registry::{DefaultModel, OpenHook};
use crate::step::logged_config;
use crate::{
    Agent, AgentBuilder, AgentCreated, AgentOpening, Agents, SessionStarted, Spending, code,
};

impl AgentBuilder {
    pub(crate) async fn create(mut self) -> Result<Agent, Error> {
        let (cx, id) = (self.cx.clone(), self.id.clone());
        let registry = cx.settled(|| cx.require::<Agents>()).await??;
        let parent = Agent::of(&cx);
        let parent = parent.as_ref().map(|parent| parent.session().header());
        self.owner = self.owner.or_else(|| parent?.owner.clone());
        let mut _no_other_opening = None;
        if let Some(id) = &id {
            _no_other_opening = Some(registry.begin_opening(id).await);
            let live = registry.get(id).filter(|live| self.may_use(live.session().header()));
            if let (Origin::Open | Origin::Existing, Some(live)) = (&self.origin, live)
                && let Some(agent) = live.live.lease()
            {
                return Ok(agent);
            }
            registry.vacated(id).await;
        }

        let (open, resumed) = self.open_session(&registry.sessions, parent).await?;
        let (live, scope, setups) = match self.prepare(open.session(), resumed).await {
            Ok(prepared) => prepared,
            Err(error) => {
                // Dropping it would free the id only some time after the caller has heard.
                let _already_failing = open.discard().await;
                return Err(error);
            }
        };
        let registry = registry.clone();
        live.state.lock().holdings =
            Some(Holdings { session: open, scope, hook: None, registry, announced: false });

        let undo = Undo(Some(live.clone()));
        if let Err(error) = start(&live, &cx, setups).await {
            drop(undo);
            let _already_failing = live.unloaded().await;
            return Err(error);
        }
        undo.keep();
        let _contained = live.cx.emit(&SessionStarted { agent: live.handle(), resumed });
        live.update(|state| {
            if !state.is_closing() {
                state.phase = Phase::Live;
            }
        });
        Ok(Agent { lease: Some(Arc::new(Lease(live.clone()))), live })
    }

    fn may_use(&self, session: &Header) -> bool {
        self.owner.is_none() || self.owner == session.owner
    }

    /// The session, and whether it existed before.
    async fn open_session(
        &mut self,
        sessions: &Arc<Sessions>,
        parent: Option<&Header>,
    ) -> Result<(OpenSession, bool), Error> {
        let takes_over =
            matches!(self.origin, Origin::Resume | Origin::Existing | Origin::Fork(..));
        if takes_over && (self.cwd.is_some() || !self.history.is_empty()) {
            let message = "a resumed or forked agent keeps its working directory and its history";
            return Err(Error::new(code::INVALID_AGENT, message));
        }
        let not_found = |id: &str| {
            Error::new(SESSION_NOT_FOUND, format!("no session `{id}` is stored for this owner"))
        };
        let id = self.id.as_deref().unwrap_or_default();
        match &self.origin {
            Origin::New => {}
            Origin::Fork(source, _) if !self.may_use(source.header()) => {
                return Err(not_found(source.id()));
            }
            Origin::Fork(source, through) => {
                return Ok((sessions.fork(source, *through, self.header(parent)?).await?, false));
            }
            // The owner is checked first, so that a stranger never holds the lock.
            Origin::Resume | Origin::Open | Origin::Existing => {
                match (sessions.header(id).await, &self.origin) {
                    (Ok(header), _) if self.may_use(&header) => {
                        return Ok((sessions.open(id).await?, true));
                    }
                    (Ok(_), Origin::Open) => {
                        return Err(Error::new(
                            SESSION_EXISTS,
                            format!("the session `{id}` is another owner's"),
                        ));
                    }
                    (Ok(_), _) => return Err(not_found(id)),
                    (Err(error), Origin::Open) if error.code() == SESSION_NOT_FOUND => {}
                    (Err(error), _) => return Err(error),
                }
            }
        }
        Ok((sessions.create(self.header(parent)?).await?, false))
    }

    fn header(&self, parent: Option<&Header>) -> Result<Header, Error> {
        let mut header = Header::new();
        header.id = self.id.clone().unwrap_or(header.id);
        header.owner.clone_from(&self.owner);
        header.transient = self.transient || parent.is_some_and(|parent| parent.transient);
        header.parent_session = parent.map(|parent| parent.id.clone());
        header.origin = parent.map(|_| "subagent".into());
        header.delegation_depth =
            parent.map_or(0, |parent| parent.delegation_depth.saturating_add(1));
        header.cwd = Some(match self.cwd.clone() {
            Some(cwd) if cwd.is_absolute() => cwd,
            relative => {
                let base = parent.and_then(|parent| parent.cwd.clone());
                let base = base.map_or_else(|| Workdir::of(&self.cx), Ok)?;
                relative.map(|cwd| base.join(cwd).components().collect()).unwrap_or(base)
            }
        });
        Ok(header)
    }

    /// The agent as its options, the host's hooks and its log make it, not yet visible.
    async fn prepare(
        mut self,
        session: &Session,
        resumed: bool,
    ) -> Result<(Arc<Live>, ScopeHandle, Vec<Setup>), Error> {
        let cx = self.cx.clone();
        let (hooks, default) =
            cx.settled(|| (cx.registered::<OpenHook>(), cx.get::<DefaultModel>())).await?;
        let hooks: Vec<_> = hooks.visible().map(|(_, hook)| hook).collect();
        for hook in hooks {
            self = contain_async(async { hook.0(session.header().clone(), self).await }).await??;
        }
        let parent = Agent::of(&cx);
        let inherited = logged_config(session).or_else(|| parent.as_ref().map(Agent::model));
        let config =
            self.config(inherited.or_else(|| Some(default?.0.clone())).unwrap_or_default())?;
        if let Some((provider, key)) = parent.as_ref().and_then(Agent::own_key)
            && self.api_key.is_none()
            && !self.harness_key
        {
            if provider != config.provider {
                let message =
                    format!("its parent's key is for `{provider}`, so it cannot use {config}");
                return Err(Error::new(code::INVALID_AGENT, message));
            }
            self.api_key = Some(key.clone());
        }
        let inbox = if resumed { Inbox::restore(session).await? } else { Inbox::default() };
        if !resumed && session.next_seq() == 0 {
            session.import(self.history).map_err(|error| error.with_code(code::INVALID_AGENT))?;
        }
        let api_key = match self.api_key {
            Some(key) => {
                Some(OwnKey::bind(session, key, &config.provider, self.model.is_some()).await?)
            }
            None => OwnKey::check_absent(session, self.harness_key).await.map(|()| None)?,
        };
        let passed_up = match parent {
            Some(_) => session.project::<Spending>().await?.own,
            None => Default::default(),
        };
        let scope = self.cx.open_scope()?;
        let live = Arc::new_cyclic(|live| Live {
            cx: scope.context().extend(Own(live.clone())),
            session: session.clone(),
            parent: parent.map(|parent| Arc::downgrade(&parent.live)).unwrap_or_default(),
            runtime: Handle::current(),
            linger: self.linger,
            api_key,
            next_config: Some(config).into(),
            prompt_cache: Default::default(),
            passed_up: passed_up.into(),
            locals: Some(Vec::new()).into(),
            closing: Default::default(),
            state: State::new(inbox).into(),
            changed: Default::default(),
        });
        Ok((live, scope, self.setups))
    }

    /// Another model does not take over the inherited one's settings.
    fn config(&self, inherited: CallConfig) -> Result<CallConfig, Error> {
        let named = self.model.as_deref().map(str::parse::<CallConfig>).transpose()?;
        let differs = |named: &CallConfig| {
            (&named.provider, &named.model) != (&inherited.provider, &inherited.model)
        };
        let mut config = named.filter(differs).unwrap_or(inherited);
        config.reasoning_effort =
            self.settings.reasoning_effort.clone().or(config.reasoning_effort);
        config.temperature = self.settings.temperature.or(config.temperature);
        config.max_tokens = self.settings.max_tokens.or(config.max_tokens);
        // With no model at all, a listener may still supply one for each request.
        if !config.provider.is_empty() {
            config.check()?;
        }
        Ok(config)
    }
}

/// Runs the setups, and then makes the agent visible.
async fn start(live: &Arc<Live>, creator: &Context, setups: Vec<Setup>) -> Result<(), Error> {
    // Newer than the scope's own effect, so the agent ends before its scope does.
    let ending = live.clone();
    let hook = creator.defer_async(async move {
        ending.start_unloading();
        let _reported_by_dispose = ending.unloaded().await;
        Ok(())
    })?;
    if let Some(holdings) = &mut live.state.lock().holdings {
        holdings.hook = Some(hook);
    }
    let opening = live.cx.parallel(AgentOpening { agent: live.handle() });
    live.closing.run_until_cancelled(opening).await.ok_or_else(disposed)??;
    for setup in setups {
        // A service that a setup looks up may be restarting.
        live.cx.settled(|| ()).await?;
        let running = contain_async(async { setup(live.cx.clone()).await });
        live.closing.run_until_cancelled(running).await.ok_or_else(disposed)???;
    }
    // Out of the state while listeners run, since they may use the agent.
    let mut holdings = live.state.lock().holdings.take().ok_or_else(disposed)?;
    let published =
        holdings.registry.insert(live).and_then(|()| holdings.session.publish(&live.cx));
    holdings.announced = published.is_ok();
    live.state.lock().holdings = Some(holdings);
    published?;
    live.cx.emit(&AgentCreated { agent: live.handle() })?;
    if live.closing.is_cancelled() { Err(disposed()) } else { Ok(()) }
}

/// Unloads a half-made agent unless it is kept.
struct Undo(Option<Arc<Live>>);

impl Undo {
    fn keep(mut self) {
        self.0 = None;
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        if let Some(live) = &self.0 {
            live.start_unloading();
        }
    }
}
