//! Which provider serves a call, and how the tools are offered.

use std::sync::Arc;

use dsh_core::{Context, Error, plugin};
use dsh_llm::async_trait;
use dsh_tools::Batch;
use dsh_tools::code::TOOL_TIMEOUT;
use dsh_web_access::code::*;
use dsh_web_access::{
    Caller, FetchProvider, Page, Query, SearchProvider, SearchResult, Source, WebAccess,
};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::support::{Host, failed, fetch_call, search_call, value};

/// Finds its own name, and is unusable without one.
struct Named(&'static str);

#[async_trait]
impl SearchProvider for Named {
    async fn check(&self, _: &Caller) -> Result<(), Error> {
        if self.0.is_empty() { Err(Error::other("it has no name")) } else { Ok(()) }
    }

    async fn search(&self, _: &Caller, _: &Query) -> Result<SearchResult, Error> {
        Ok([Source::new(self.0)].into_iter().collect())
    }
}

/// Answers once enough calls are under way.
struct Meeting(Arc<Barrier>);

#[async_trait]
impl SearchProvider for Meeting {
    async fn search(&self, _: &Caller, _: &Query) -> Result<SearchResult, Error> {
        self.0.wait().await;
        Ok(SearchResult::default())
    }
}

#[async_trait]
impl FetchProvider for Meeting {
    async fn fetch(&self, _: &Caller, url: &str) -> Result<Page, Error> {
        self.0.wait().await;
        Ok(Page::new(url, 200, "met"))
    }
}

async fn meeting_of(calls: usize) -> Host {
    let (host, barrier) = (Host::new().await, Arc::new(Barrier::new(calls)));
    host.web().register_search(host.cx(), "meeting", Meeting(barrier.clone())).unwrap();
    host.web().register_fetch(host.cx(), "meeting", Meeting(barrier)).unwrap();
    host
}

async fn served_by(host: &Host) -> Value {
    value(&host.search(&["q"]).await)["sources"][0]["url"].clone()
}

#[tokio::test]
async fn without_config_the_only_usable_provider_serves() {
    let host = Host::new().await;
    let add = |id, name| host.web().register_search(host.cx(), id, Named(name));
    failed(host.fetch("page").await, WEB_PROVIDER_UNAVAILABLE);
    add("broken", "").unwrap();
    let text = failed(host.search(&["q"]).await, WEB_PROVIDER_UNAVAILABLE);
    assert_eq!(text, "Error: no search provider can be used; `broken`: it has no name");

    let first = add("a", "a").unwrap();
    assert_eq!(served_by(&host).await, "a");
    assert_eq!(add("a", "again").unwrap_err().code(), "DUPLICATE_NAME");
    add("b", "b").unwrap();
    assert!(failed(host.search(&["q"]).await, WEB_PROVIDER_AMBIGUOUS).ends_with("a, b"));
    first.dispose().await;
    assert_eq!(served_by(&host).await, "b");
}

#[tokio::test]
async fn no_other_provider_stands_in_for_the_configured_one() {
    let host = Host::with(json!({ "searchProvider": "b", "fetchProvider": "b" }), json!({})).await;
    let add = |id, name| host.web().register_search(host.cx(), id, Named(name)).unwrap();
    add("a", "a");
    failed(host.search(&["q"]).await, WEB_PROVIDER_CONFIGURED_MISSING);
    let unusable = add("b", "");
    failed(host.search(&["q"]).await, WEB_PROVIDER_CONFIGURED_UNAVAILABLE);
    unusable.dispose().await;
    add("b", "b");
    assert_eq!(served_by(&host).await, "b");
    failed(host.fetch("page").await, WEB_PROVIDER_CONFIGURED_MISSING);
}

#[tokio::test]
async fn a_provider_outlasts_a_restart_and_leaves_with_its_plugin() {
    let host = Host::new().await;
    let own = plugin("own", |cx: Context, (): (), web: Arc<WebAccess>| async move {
        web.register_search(&cx, "own", Named("own")).map(drop)
    });
    let fiber = host.mount(own, Value::Null).await;
    fiber.restart();
    assert_eq!(served_by(&host).await, "own");
    fiber.dispose().await;
    failed(host.search(&["q"]).await, WEB_PROVIDER_UNAVAILABLE);
}

#[tokio::test]
async fn a_scope_can_have_a_provider_of_its_own() {
    let host = Host::new().await;
    let scope = host.cx().open_scope().unwrap();
    host.web().register_search(host.cx(), "a", Named("outer")).unwrap();
    host.web().register_search(scope.context(), "a", Named("inner")).unwrap();
    let outcomes = host.tools().run(scope.context(), Batch::new([search_call(&["q"])])).await;
    assert_eq!(outcomes.unwrap()[0].text(), "1. inner");
    assert_eq!(served_by(&host).await, "outer");
}

#[tokio::test]
async fn the_config_alone_decides_which_tools_are_listed() {
    let cases = [
        (json!({}), vec!["web_fetch", "web_search"]),
        (json!({ "fetch": false }), vec!["web_search"]),
        (json!({ "search": false }), vec!["web_fetch"]),
    ];
    for (config, names) in cases {
        let host = Host::with(json!({}), config).await;
        let view = host.tools().view(host.cx());
        assert_eq!(view.specs().map(|spec| spec.name.to_string()).collect::<Vec<_>>(), names);
    }
}

#[tokio::test(start_paused = true)]
async fn calls_and_their_queries_all_overlap() {
    let batch = Batch::new([search_call(&["a", "b"]), fetch_call("page")]);
    let outcomes = meeting_of(3).await.run(batch).await;
    let texts: Vec<_> = outcomes.iter().map(|outcome| outcome.text()).collect();
    assert_eq!(texts, ["No sources found.", "HTTP 200 from page\n\nmet"]);
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_never_answers_times_out() {
    let host = meeting_of(10).await;
    failed(host.search(&["q"]).await, TOOL_TIMEOUT);
    failed(host.fetch("page").await, TOOL_TIMEOUT);
}
