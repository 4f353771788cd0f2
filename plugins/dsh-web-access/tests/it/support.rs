use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use dsh_core::{Context, Environment, Error, Fiber, Kernel, Plugin};
use dsh_llm::{ToolCall, async_trait};
use dsh_tools::{Batch, Outcome, TimeoutPlugin, Tools, ToolsPlugin};
use dsh_web_access::{HttpFetchPlugin, Page, Resolver, WebAccess, WebAccessPlugin, WebToolsPlugin};
use serde_json::{Value, json};

use crate::server::Server;

/// What the environment holds as `TEST_KEY`.
pub(crate) const KEY: &str = "sk-9f3Qx71LmZp0Vb28KwT5";

/// The service and the tools, with no provider yet.
pub(crate) struct Host {
    kernel: Kernel,
}

impl Host {
    pub(crate) async fn new() -> Self {
        Self::with(json!({}), json!({})).await
    }

    pub(crate) async fn with(web: Value, tools: Value) -> Self {
        let environment = Environment::empty().with_var("TEST_KEY", KEY);
        let host = Self { kernel: Kernel::with_environment(environment).unwrap() };
        host.mount(ToolsPlugin, json!({})).await;
        host.mount(TimeoutPlugin, Value::Null).await;
        host.mount(WebAccessPlugin, web).await;
        host.mount(WebToolsPlugin, tools).await;
        host
    }

    /// With the HTTP provider, and every name at 127.0.0.1.
    pub(crate) async fn fetching(config: Value) -> Self {
        Self::resolving(config, &["127.0.0.1"]).await.0
    }

    /// With the HTTP provider. Each lookup takes the next of `answers`, and the last repeats.
    pub(crate) async fn resolving(config: Value, answers: &[&str]) -> (Self, Arc<FakeResolver>) {
        let parse = |answer: &&str| answer.split_whitespace().map(|a| a.parse().unwrap()).collect();
        let answers = answers.iter().map(parse).collect();
        let resolver = Arc::new(FakeResolver { answers, lookups: AtomicUsize::new(0) });
        let host = Self::new().await;
        host.cx().provide::<dyn Resolver>(resolver.clone()).unwrap();
        host.mount(HttpFetchPlugin, config).await;
        (host, resolver)
    }

    /// With one vendor, whose API is `server`.
    pub(crate) async fn searching(plugin: impl Plugin, server: &Server) -> Self {
        let host = Self::new().await;
        host.mount(plugin, json!({ "baseURL": server.url("/v1/"), "apiKeyEnv": "TEST_KEY" })).await;
        host
    }

    pub(crate) async fn mount<P: Plugin>(&self, plugin: P, config: Value) -> Fiber<P::Config> {
        let fiber = self.cx().mount(plugin, serde_json::from_value(config).unwrap()).unwrap();
        self.kernel.settle().await;
        assert!(fiber.error().is_none(), "{:?}", fiber.error());
        fiber
    }

    pub(crate) fn cx(&self) -> &Context {
        self.kernel.context()
    }

    pub(crate) fn web(&self) -> Arc<WebAccess> {
        self.cx().require().unwrap()
    }

    pub(crate) fn tools(&self) -> Arc<Tools> {
        self.cx().require().unwrap()
    }

    pub(crate) async fn run(&self, batch: Batch) -> Vec<Outcome> {
        self.tools().run(self.cx(), batch).await.unwrap()
    }

    pub(crate) async fn search(&self, queries: &[&str]) -> Outcome {
        self.run(Batch::new([search_call(queries)])).await.remove(0)
    }

    pub(crate) async fn fetch(&self, url: &str) -> Outcome {
        self.run(Batch::new([fetch_call(url)])).await.remove(0)
    }

    pub(crate) async fn page(&self, url: &str) -> Page {
        serde_json::from_value(value(&self.fetch(url).await)).unwrap()
    }
}

pub(crate) struct FakeResolver {
    answers: Vec<Vec<IpAddr>>,
    lookups: AtomicUsize,
}

impl FakeResolver {
    pub(crate) fn lookups(&self) -> usize {
        self.lookups.load(Ordering::SeqCst)
    }
}

#[async_trait]
impl Resolver for FakeResolver {
    async fn resolve(&self, _: &str) -> Result<Vec<IpAddr>, Error> {
        let turn = self.lookups.fetch_add(1, Ordering::SeqCst);
        Ok(self.answers[turn.min(self.answers.len() - 1)].clone())
    }
}

pub(crate) fn search_call(queries: &[&str]) -> ToolCall {
    ToolCall::new("search", "web_search", json!({ "queries": queries }).to_string())
}

pub(crate) fn fetch_call(url: &str) -> ToolCall {
    ToolCall::new("fetch", "web_fetch", json!({ "url": url }).to_string())
}

/// The fetch config that lets the tests' servers be reached.
pub(crate) fn loopback() -> Value {
    json!({ "allow": ["127.0.0.1"] })
}

/// The outcome of fetching a URL that answers with `response`.
pub(crate) async fn fetched(response: Vec<u8>) -> Outcome {
    let server = Server::always(response).await;
    Host::fetching(loopback()).await.fetch(&server.url("/")).await
}

#[track_caller]
pub(crate) fn value(outcome: &Outcome) -> Value {
    outcome.result().unwrap().clone()
}

/// What the model reads of a call that must have failed with `code`.
#[track_caller]
pub(crate) fn failed(outcome: Outcome, code: &str) -> String {
    assert_eq!(outcome.result().err().map(Error::code), Some(code), "{}", outcome.text());
    outcome.text()
}
