//! What each vendor is sent, and what is made of its reply.

use dsh_core::Environment;
use dsh_prelude::{ScriptedModel, ScriptedReply, testing};
use dsh_tools::Outcome;
use dsh_web_access::code::WEB_PROVIDER_ERROR;
use dsh_web_access::{DeepSeekSearchConfig, WebAccessPlugin, WebToolsPlugin};
use dsh_web_access::{DeepSeekSearchPlugin, ExaSearchPlugin, PerplexitySearchPlugin};
use serde_json::{Value, json};

use crate::server::{Server, json_reply, typed};
use crate::support::{Host, KEY, failed, value};

/// What each vendor's reply below says, in its own form.
fn found() -> Value {
    let first = json!({
        "url": "https://a.test/", "title": "A", "snippet": "High … low", "publishedAt": "2026-01-02"
    });
    json!({ "sources": [first, { "url": "https://b.test/" }], "truncated": false })
}

fn tool_result(content: Value) -> Value {
    json!({ "type": "web_search_tool_result", "tool_use_id": "1", "content": content })
}

async fn deepseek_says(blocks: Value) -> Outcome {
    let server = Server::always(json_reply(json!({ "content": blocks }))).await;
    Host::searching(DeepSeekSearchPlugin, &server).await.search(&["tides"]).await
}

#[tokio::test]
async fn deepseek_sources_come_from_its_tool_and_never_from_prose() {
    let blocks = json!([
        { "type": "thinking", "thinking": "Perhaps https://thought.test/" },
        { "type": "server_tool_use", "id": "1", "name": "web_search", "input": {} },
        tool_result(json!([
            { "type": "web_search_result", "url": "https://a.test/", "title": "A", "page_age": "2026-01-02" },
            { "type": "web_search_result", "url": "https://b.test/", "title": "", "page_age": null },
        ])),
        tool_result(json!({ "type": "web_search_tool_result_error", "error_code": "max_uses_exceeded" })),
        { "type": "text", "text": "See https://invented.test/", "citations": null },
        { "type": "text", "text": "It is high.", "citations": [
            { "url": "https://a.test/", "cited_text": "High … low" },
            { "url": "https://uncited.test/", "cited_text": "Else" },
        ] },
    ]);
    assert_eq!(value(&deepseek_says(blocks).await), found());
}

#[tokio::test]
async fn deepseek_finding_nothing_differs_from_not_searching() {
    assert_eq!(deepseek_says(json!([tool_result(json!([]))])).await.text(), "No sources found.");
    let prose = deepseek_says(json!([{ "type": "text", "text": "https://invented.test/" }])).await;
    assert!(failed(prose, WEB_PROVIDER_ERROR).ends_with("answered without searching"));
    let error = json!({ "type": "web_search_tool_result_error", "error_code": "unavailable" });
    for content in [error.clone(), json!([error])] {
        let outcome = deepseek_says(json!([tool_result(content)])).await;
        assert!(failed(outcome, WEB_PROVIDER_ERROR).ends_with("tool failed: unavailable"));
    }
}

#[tokio::test]
async fn deepseek_logs_what_it_sends_but_not_the_key() {
    let server = Server::always(json_reply(json!({ "content": [tool_result(json!([]))] }))).await;
    let call = ScriptedReply::call("web_search", json!({ "queries": ["tides"] }));
    let mut config = DeepSeekSearchConfig::default();
    config.base_url = server.url("/v1");
    let builder = testing::harness(&ScriptedModel::new([call, ScriptedReply::text("None.")]))
        .environment(Environment::empty().with_var("DEEPSEEK_API_KEY", KEY))
        .plugin(WebAccessPlugin, Default::default())
        .plugin(WebToolsPlugin, Default::default())
        .plugin(DeepSeekSearchPlugin, config);
    let harness = builder.build().await.unwrap();
    let agent = harness.agent().await.unwrap();
    agent.run("When is high tide?").await.unwrap();
    assert_eq!(testing::tool_uses(agent.session()).await.unwrap()[0].result, "No sources found.");

    let request = server.requests().remove(0);
    let prompt = json!([{ "type": "text", "text": "Use web_search to look this up: tides" }]);
    let body = json!({
        "model": "deepseek-flash",
        "max_tokens": 4096,
        "messages": [{ "role": "user", "content": prompt }],
        "tools": [{ "type": "web_search_20250305", "name": "web_search", "max_uses": 5 }],
    });
    assert_eq!((request.path.as_str(), &request.body), ("/v1/messages", &body));
    assert_eq!(request.headers["x-api-key"], KEY);
    assert_eq!(request.headers["anthropic-version"], "2023-06-01");

    let log = json!(agent.session().events().await.unwrap());
    let events = log.as_array().unwrap().iter();
    let logged = events.filter(|event| event["type"] == "web/deepseek-search-llm-request");
    let expected =
        json!({ "endpoint": server.url("/v1/messages"), "apiVersion": "2023-06-01", "body": body });
    assert_eq!(logged.map(|event| &event["data"]).collect::<Vec<_>>(), [&expected]);
    assert!(!log.to_string().contains(KEY));
}

#[tokio::test]
async fn exa() {
    let results = json!([
        { "url": "https://a.test/", "title": "A", "highlights": ["High", "low"], "publishedDate": "2026-01-02" },
        { "url": "https://b.test/", "title": null, "highlights": [], "score": 0.5 },
    ]);
    let server = Server::always(json_reply(json!({ "requestId": "1", "results": results }))).await;
    let host = Host::searching(ExaSearchPlugin, &server).await;
    assert!(server.requests().is_empty());
    assert_eq!(value(&host.search(&["tides"]).await), found());
    let request = server.requests().remove(0);
    let contents = json!({ "highlights": { "maxCharacters": 1000 } });
    let body = json!({ "query": "tides", "type": "auto", "numResults": 8, "contents": contents });
    assert_eq!((request.path.as_str(), request.body), ("/v1/search", body));
    assert_eq!(request.headers["x-api-key"], KEY);
}

#[tokio::test]
async fn perplexity() {
    let results = json!([
        { "url": "https://a.test/", "title": "A", "snippet": "High …\nlow", "date": "2026-01-02" },
        { "url": "https://b.test/", "title": "", "snippet": "", "date": null },
    ]);
    let server = Server::always(json_reply(json!({ "id": "1", "results": results }))).await;
    let host = Host::searching(PerplexitySearchPlugin, &server).await;
    assert_eq!(value(&host.search(&["tides"]).await), found());
    let request = server.requests().remove(0);
    let body = json!({ "query": "tides", "max_results": 8, "max_tokens_per_page": 256 });
    assert_eq!((request.path.as_str(), request.body), ("/v1/search", body));
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
}

#[tokio::test]
async fn a_reply_must_be_json_of_the_right_shape_and_size() {
    let cases = [
        (typed("text/html", "<h1>Sign in</h1>"), "cannot be read"),
        (json_reply(json!({ "hits": [] })), "missing field `results`"),
        (typed("application/json", vec![b' '; 5_000_001]), "over 5000000 bytes"),
    ];
    for (response, problem) in cases {
        let server = Server::always(response).await;
        let outcome = Host::searching(ExaSearchPlugin, &server).await.search(&["q"]).await;
        let text = failed(outcome, WEB_PROVIDER_ERROR);
        assert!(text.contains(problem), "{text}");
    }
}
