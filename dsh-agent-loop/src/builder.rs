//! The options of one agent.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dsh_core::{Context, Error, FiberState, Next, Plugin, Service};
use dsh_llm::{ApiKey, CallConfig, Message, ToolChoice};
use dsh_session::Session;
use dsh_tools::{AnyTool, Approval, ApprovalRequest, Restriction, Tools};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::prompt::INSTRUCTIONS;
use crate::{Agent, Budget, BudgetPlugin, Section, ShapeRequest, SystemPrompt};

/// Where an agent's session comes from.
#[derive(Default)]
pub(crate) enum Origin {
    #[default]
    New,
    Resume,
    /// Live, stored or new, whichever the id is.
    Open,
    /// Live or stored.
    Existing,
    Fork(Session, Option<u64>),
}

pub(crate) type Setup = Box<dyn FnOnce(Context) -> BoxFuture<'static, Result<(), Error>> + Send>;

/// The options of one agent. Await it to create the agent.
///
/// If anything fails, or the future is dropped, creation is undone and the id is free again.
#[must_use = "nothing is created until the builder is awaited"]
pub struct AgentBuilder {
    pub(crate) cx: Context,
    pub(crate) id: Option<String>,
    pub(crate) origin: Origin,
    pub(crate) model: Option<String>,
    pub(crate) settings: CallConfig,
    pub(crate) api_key: Option<ApiKey>,
    pub(crate) harness_key: bool,
    pub(crate) transient: bool,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) owner: Option<String>,
    pub(crate) history: Vec<Message>,
    pub(crate) linger: Duration,
    pub(crate) setups: Vec<Setup>,
}

impl AgentBuilder {
    pub(crate) fn new(cx: &Context) -> Self {
        let (id, origin, model, settings, api_key, cwd, owner, history, linger, setups) =
            Default::default();
        Self {
            cx: cx.clone(),
            harness_key: false,
            transient: false,
            id,
            origin,
            model,
            settings,
            api_key,
            cwd,
            owner,
            history,
            linger,
            setups,
        }
    }

    /// The new session's id. Creation fails with `SESSION_EXISTS` if it is live or stored.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Reopens a stored session, with its history, its pending input and, unless one is named, its
    /// model. The agent stays idle until woken. Tools, prompt, key and state are not stored, so
    /// give them again. An [`owner`](Self::owner), if given, must be the stored one.
    ///
    /// It waits for an agent with this id that is unloading, and fails with `SESSION_BUSY` for one
    /// that is live.
    pub fn resume(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), origin: Origin::Resume, ..self }
    }

    /// Gives the live agent with this id, else [resumes](Self::resume) it, else creates it. Of
    /// several callers at once, all get the same agent, and each handle owns it.
    ///
    /// The other options do not change an agent that is live, and `cwd` and `history` apply only
    /// to a new one. Another [`owner`](Self::owner)'s session gives `SESSION_EXISTS`, and one that
    /// another process holds `SESSION_BUSY`.
    pub fn open(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), origin: Origin::Open, ..self }
    }

    /// Like [`open`](Self::open), but creates nothing: a session that is missing, or another
    /// owner's, gives `SESSION_NOT_FOUND`. Use it for an id that a request names.
    pub fn open_existing(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), origin: Origin::Existing, ..self }
    }

    /// Begins with a copy of `parent`'s events up to seq `through`, which must not be inside a
    /// turn, or with `None` all but an unfinished turn. It has the parent's owner,
    /// working directory and model, and none of its pending input or parked calls.
    pub fn fork(self, parent: &Session, through: Option<u64>) -> Self {
        Self { origin: Origin::Fork(parent.clone(), through), ..self }
    }

    /// Keeps it loaded for this long once it is idle and its last owning handle is gone, so that
    /// the next [`open`](Self::open) need not read the log again. By default it unloads at once.
    pub fn unload_after(self, idle: Duration) -> Self {
        Self { linger: idle, ..self }
    }

    /// Keeps a new session out of the store and of listings, and gives it no title. Its children
    /// are transient too.
    pub fn transient(self) -> Self {
        Self { transient: true, ..self }
    }

    /// Its model, as `provider/model`.
    pub fn model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// How hard its model thinks, such as `off`, `low` or `high`.
    pub fn reasoning_effort(mut self, effort: impl Into<String>) -> Self {
        self.settings.reasoning_effort = Some(effort.into());
        self
    }

    /// Its sampling temperature.
    pub fn temperature(mut self, temperature: f64) -> Self {
        self.settings.temperature = Some(temperature);
        self
    }

    /// The most tokens in one reply.
    pub fn max_tokens(mut self, max_tokens: u64) -> Self {
        self.settings.max_tokens = Some(max_tokens);
        self
    }

    /// Whether its model must call a tool. A choice that forces a call holds for the first step of
    /// each turn, so that the turn can end.
    pub fn tool_choice(self, choice: ToolChoice) -> Self {
        self.setup(|cx| async move {
            let own = cx.scope().cloned();
            let choose = move |mut request: ShapeRequest, next: Next<ShapeRequest>| {
                let is_own = request.agent.context().scope() == own.as_ref();
                if is_own && (request.step == 1 || !choice.is_forced()) {
                    request.header.tool_choice = choice.clone();
                }
                next.run(request)
            };
            cx.wrap(choose).map(drop)
        })
    }

    /// Its own key. It is never logged, and goes only to the provider that the agent starts with.
    ///
    /// If a resumed agent would start with another provider than its key was for, name the
    /// [`model`](Self::model), or creation fails with `INVALID_AGENT`.
    pub fn api_key(self, key: impl Into<ApiKey>) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// Lets a session that had a key of its own go on with the harness's. Without this or an
    /// [`api_key`](Self::api_key), resuming or forking one fails with `INVALID_AGENT`.
    pub fn harness_key(self) -> Self {
        Self { harness_key: true, ..self }
    }

    /// Where its relative paths start. The default is the harness's working directory.
    pub fn cwd(self, cwd: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(cwd.into()), ..self }
    }

    /// A label for whoever it belongs to, such as a tenant's id. It is logged.
    pub fn owner(self, owner: impl Into<String>) -> Self {
        Self { owner: Some(owner.into()), ..self }
    }

    /// Host state, one value of each type, which tools read with `cx.state::<T>()`. It is never
    /// logged or shown to the model.
    pub fn state<T: Send + Sync + 'static>(self, state: T) -> Self {
        Self { cx: self.cx.extend(state), ..self }
    }

    /// A conversation to begin with, such as worked examples. It is logged as the first turn.
    pub fn history(mut self, messages: impl IntoIterator<Item = Message>) -> Self {
        self.history.extend(messages);
        self
    }

    /// Its own instructions, taken literally, in place of the harness's persona and instructions.
    pub fn prompt(self, prompt: impl Into<String>) -> Self {
        self.section(Section::persona("")).section(Section::new(INSTRUCTIONS, 0, prompt.into()))
    }

    /// Adds to its system prompt, beside what it inherits.
    pub fn section(self, section: Section) -> Self {
        self.setup(|cx| async move {
            service::<SystemPrompt>(&cx).await?.section(&cx, section).map(drop)
        })
    }

    /// A tool of its own, which hides an inherited one of the same name.
    pub fn tool(self, tool: impl Into<AnyTool>) -> Self {
        let tool = tool.into();
        self.setup(|cx| async move { service::<Tools>(&cx).await?.register(&cx, tool).map(drop) })
    }

    /// Hides some of the tools that it inherits.
    pub fn restrict(self, restriction: Restriction) -> Self {
        self.setup(|cx| async move {
            // The tools that it names may be restarting. Adding it twice does no harm.
            cx.settled(|| cx.require::<Tools>()?.restrict(&cx, restriction.clone()))
                .await?
                .map(drop)
        })
    }

    /// Answers this agent's approval requests, in place of the harness's answerer.
    pub fn approver<F>(self, answer: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: Into<Approval>> + Send + 'static,
    {
        let listener = move |request, _| answer(request).map(|answer| Ok(answer.into()));
        self.setup(|cx| async move { cx.listen().prepend().wrap(listener).map(drop) })
    }

    /// Limits of its own, on top of the harness's.
    pub fn budget(self, budget: Budget) -> Self {
        self.plugin(BudgetPlugin, budget)
    }

    /// A plugin for this agent and its children. Creation fails unless it starts.
    pub fn plugin<P: Plugin>(self, plugin: P, config: P::Config) -> Self {
        self.setup(|cx| async move {
            let fiber = cx.mount(plugin, config)?;
            let named = |error: Error| error.context(format_args!("the plugin `{}`", fiber.name()));
            while fiber.wait().await.map_err(named)? == FiberState::Pending {
                // What it needs may only be restarting.
                let missing = cx.settled(|| fiber.missing()).await?;
                if !missing.is_empty() {
                    let message =
                        format!("it needs `{}`, which nothing provides", missing.join("`, `"));
                    return Err(named(Error::new(dsh_core::code::MISSING_SERVICE, message)));
                }
                tokio::task::yield_now().await;
            }
            Ok(())
        })
    }

    /// Runs on the agent's scoped context before anything can see the agent, in call order.
    pub fn setup<F>(mut self, setup: impl FnOnce(Context) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<(), Error>> + Send + 'static,
    {
        self.setups.push(Box::new(|cx| setup(cx).boxed()));
        self
    }
}

/// The service, once no reload is restarting it.
async fn service<S: Service>(cx: &Context) -> Result<Arc<S>, Error> {
    cx.settled(|| cx.require()).await?
}

impl IntoFuture for AgentBuilder {
    type Output = Result<Agent, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.create().boxed()
    }
}

impl fmt::Debug for AgentBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentBuilder")
            .field("id", &self.id)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}
