//! Layers, in the order in which a host gives them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dsh_agent_loop::{
    AgentBuilder, Agents, Budget, BudgetPlugin, DefaultModelPlugin, InstructionsPlugin,
};
use dsh_agent_loop::{AgentLoopPlugin, Driver};
use dsh_agent_loop::{CostPlugin, Fallback, FallbackPlugin, Limit, LimitPlugin, Prices};
use dsh_core::compose::{Bundle, Composition, Loader, Patch, ReloadFailed, WatchPlugin};
use dsh_core::{Context, Environment, Error, Kernel, Plugin, Service, plugin};
use dsh_llm::http::{HttpClient, Provider, ProviderPlugin};
use dsh_llm::{CallConfig, Llm, LlmAdapter};
use dsh_session::{Header, JsonlConfig, JsonlPlugin};
use dsh_tools::{AnyTool, Approval, ApprovalRequest, Tools};
use futures_util::FutureExt;

use crate::{Harness, spine};

/// Names the builder's layers in errors and dumps.
const LABEL: &str = "builder";

/// Stacks layers on the [`spine`] bundle. They apply in call order, and the last to set an
/// entry's config wins. Adding an entry twice, such as two tools of one name, fails the build.
///
/// No method fails: [`build`](Self::build) reports every problem at once.
#[derive(Clone, Debug)]
#[must_use = "nothing starts until `build` is awaited"]
pub struct HarnessBuilder {
    composition: Composition,
    environment: Environment,
    budget: Budget,
    limits: u32,
    has_approver: bool,
    problems: Vec<Error>,
}

impl HarnessBuilder {
    pub(crate) fn new() -> Self {
        Composition::new().layer(spine()).into()
    }

    /// The model of agents that name none, as `provider/model`. The default is
    /// `deepseek-official/deepseek-flash`, which reads `DEEPSEEK_API_KEY` and `DEEPSEEK_BASE_URL`.
    pub fn model(mut self, model: impl Into<String>) -> Self {
        match model.into().parse::<CallConfig>() {
            Ok(config) => self.patch(Patch::new(LABEL).configure(DefaultModelPlugin::NAME, config)),
            Err(problem) => {
                self.problems.push(problem);
                self
            }
        }
    }

    /// Adds a route to a model server, or changes a preset's, as the entry `provider:<name>`.
    pub fn provider(self, provider: Provider) -> Self {
        let id = format!("provider:{}", provider.name());
        self.patch(Patch::new(LABEL).insert(&id, ProviderPlugin::NAME, provider))
    }

    /// Sends every model request through your own `reqwest::Client`, as the entry `http-client`.
    /// See [`HttpClient`] for what that changes.
    pub fn http_client(self, client: impl Into<HttpClient>) -> Self {
        self.provide_as("http-client".into(), Arc::new(client.into()))
    }

    /// Provides a service, such as your own `dyn SessionStore`, as the entry `service:<its name>`.
    /// Disable any entry that provides it already.
    pub fn provide<S: Service + ?Sized>(self, service: Arc<S>) -> Self {
        self.provide_as(format!("service:{}", S::NAME), service)
    }

    /// Has the entry `agent-loop` run your own loop. Its config still applies.
    pub fn driver(self, driver: impl Driver) -> Self {
        self.bundle(Bundle::new(LABEL).offer(AgentLoopPlugin::with(driver)))
    }

    fn provide_as<S: Service + ?Sized>(self, id: String, service: Arc<S>) -> Self {
        let provide = move |cx: Context, (): (), (): ()| {
            std::future::ready(cx.provide(service.clone()).map(drop))
        };
        self.plugin(plugin(id, provide), ())
    }

    /// Serves the models of `provider` with an adapter, as the entry `adapter:<provider>`.
    pub fn adapter(self, provider: &str, adapter: impl LlmAdapter) -> Self {
        let (route, adapter) = (provider.to_owned(), Arc::new(adapter) as Arc<dyn LlmAdapter>);
        let register = move |cx: Context, (): (), llm: Arc<Llm>| {
            std::future::ready(llm.register(&cx, &[&route], adapter.clone()).map(drop))
        };
        self.plugin(plugin(format!("adapter:{provider}"), register), ())
    }

    /// Every agent's instructions, taken literally, as the config of the entry `instructions`.
    pub fn prompt(self, prompt: impl Into<String>) -> Self {
        self.patch(Patch::new(LABEL).configure(InstructionsPlugin::NAME, prompt.into()))
    }

    /// Offers a tool to every agent, as the entry `tool:<name>`.
    pub fn tool(self, tool: impl Into<AnyTool>) -> Self {
        let tool = tool.into();
        let name = format!("tool:{}", tool.spec().name);
        let register = move |cx: Context, (): (), tools: Arc<Tools>| {
            std::future::ready(tools.register(&cx, tool.clone()).map(drop))
        };
        self.plugin(plugin(name, register), ())
    }

    /// Answers approval requests with an [`Approval`] or a `bool`, as the entry `approver`.
    /// Without one, a call that needs approval is denied. A later one replaces it.
    pub fn approver<F>(
        mut self,
        answer: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: Into<Approval>> + Send + 'static,
    {
        let answer = Arc::new(answer);
        let listen = move |cx: Context, (): (), (): ()| {
            let answer = answer.clone();
            let listener = move |request, _| answer(request).map(|answer| Ok(answer.into()));
            std::future::ready(cx.wrap(listener).map(drop))
        };
        let approver = plugin("approver", listen);
        match std::mem::replace(&mut self.has_approver, true) {
            true => self.bundle(Bundle::new(LABEL).offer(approver)),
            false => self.plugin(approver, ()),
        }
    }

    /// Completes the options of every agent that is created or resumed, from its session's header,
    /// as the entry `on-open`. Only the owner is stored, so rebuild its key, tools and state here.
    pub fn on_open<F>(
        self,
        hook: impl Fn(Header, AgentBuilder) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<AgentBuilder, Error>> + Send + 'static,
    {
        let hook = Arc::new(hook);
        let register = move |cx: Context, (): (), agents: Arc<Agents>| {
            let hook = hook.clone();
            std::future::ready(
                agents.on_open(&cx, "host", move |header, agent| hook(header, agent)).map(drop),
            )
        };
        self.plugin(plugin("on-open", register), ())
    }

    /// Limits on every agent's steps, tokens, cost and time, beside those of earlier calls. They are the
    /// config of the entry `budget`, which a later patch replaces whole.
    pub fn budget(mut self, budget: Budget) -> Self {
        let budget = self.budget.updated_with(budget);
        self.budget = budget;
        self.patch(Patch::new(LABEL).configure(BudgetPlugin::NAME, budget))
    }

    /// The models that take over when an agent's own fails, as the entry `llm-fallback`.
    pub fn fallback(self, fallback: Fallback) -> Self {
        self.plugin(FallbackPlugin, fallback)
    }

    /// Makes model requests wait their turn. Each call adds an entry: `llm-limit:1` and so on.
    pub fn limit(mut self, limit: Limit) -> Self {
        self.limits += 1;
        let id = format!("{}:{}", LimitPlugin::NAME, self.limits);
        self.patch(Patch::new(LABEL).insert(&id, LimitPlugin::NAME, limit))
    }

    /// What models cost, for [`Reply::cost`](crate::Reply::cost) and budgets, as the entry
    /// `llm-cost`.
    pub fn prices(self, prices: Prices) -> Self {
        self.plugin(CostPlugin, prices)
    }

    /// Keeps each session as a JSON Lines file under this folder, so that it can be resumed.
    pub fn store_sessions_in(self, folder: impl Into<PathBuf>) -> Self {
        let configured = Patch::new(LABEL).configure(JsonlPlugin::NAME, JsonlConfig::at(folder));
        self.patch(configured.enable(JsonlPlugin::NAME))
    }

    /// Mounts a plugin, as an entry whose id is the plugin's name.
    pub fn plugin<P: Plugin>(self, plugin: P, config: P::Config) -> Self {
        self.bundle(Bundle::new(LABEL).mount(plugin, config))
    }

    /// Adds a bundle's plugins and patches.
    pub fn bundle(self, bundle: Bundle) -> Self {
        Self { composition: self.composition.layer(bundle), ..self }
    }

    /// Adds a patch.
    pub fn patch(self, patch: Patch) -> Self {
        self.bundle(patch.into())
    }

    /// Adds a patch file in the `cordis.patch.yml` format, which must exist. Each reload reads it
    /// again. It can change only the entries of earlier calls, so add it last.
    pub fn patch_file(self, path: impl AsRef<Path>) -> Self {
        self.patch(Patch::file(path))
    }

    /// Reloads whenever a patch file changes, and tells `on_failure` of an edit that was not applied.
    pub fn watch_patch_files(self, on_failure: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        let on_failure = Arc::new(on_failure);
        let listen = move |cx: Context, (): (), (): ()| {
            let on_failure = on_failure.clone();
            let listening = cx.on_async(move |failed: Arc<ReloadFailed>| {
                on_failure(&failed.error);
                async {}
            });
            std::future::ready(listening.map(drop))
        };
        self.patch(Patch::new(LABEL).enable(WatchPlugin::NAME))
            .plugin(plugin("hmr-report", listen), ())
    }

    /// The variables and working directory that plugins see, in place of the process's.
    pub fn environment(self, environment: Environment) -> Self {
        Self { environment, ..self }
    }

    /// The layers so far, which can be [dumped](Composition::dump) without starting anything.
    pub fn composition(&self) -> &Composition {
        &self.composition
    }

    /// Starts every plugin, on the current tokio runtime. No model is asked yet, so a
    /// missing key fails the first request and not this.
    ///
    /// The error lists every mistake in a patch, unknown name, bad config, failed start and unmet
    /// dependency. Whatever had started is then stopped.
    pub async fn build(self) -> Result<Harness, Error> {
        self.build_until(std::future::pending()).await
    }

    /// Like [`build`](Self::build), but gives up with `ABORTED` once `stop` is ready, as on Ctrl-C.
    /// Dropping a build also stops what had started; this waits until it has.
    pub async fn build_until(self, stop: impl Future<Output = ()>) -> Result<Harness, Error> {
        let kernel = Arc::new(Kernel::with_environment(self.environment)?);
        let mut problems = self.problems;
        let started = tokio::select! {
            started = Loader::start(kernel.context(), self.composition) => started,
            () = stop => Err(Error::new(crate::code::ABORTED, "the start was interrupted")),
        };
        match started {
            Ok(loader) if problems.is_empty() => return Ok(Harness { kernel, loader }),
            started => problems.extend(started.err()),
        }
        kernel.shutdown().await;
        let code = problems.last().map(|last| last.code().to_owned()).unwrap_or_default();
        Err(Error::new(code, problems.iter().map(Error::message).collect::<Vec<_>>().join("\n")))
    }
}

/// A builder with exactly these layers, and so without the spine unless they include it.
impl From<Composition> for HarnessBuilder {
    fn from(composition: Composition) -> Self {
        Self {
            composition,
            environment: Environment::process(),
            budget: Budget::new(),
            limits: 0,
            has_approver: false,
            problems: Vec::new(),
        }
    }
}
