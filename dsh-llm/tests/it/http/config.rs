use dsh_llm::http::{DeepSeekPlugin, Provider, ProviderPlugin};
use serde_json::json;

use super::{Reply, Server, mount, ok};
use crate::support::{Host, failure, request, text};

const DEEPSEEK: &str = "deepseek-official/deepseek-flash";

#[tokio::test]
async fn a_models_entry_beats_the_routes_defaults() {
    let host = Host::new(&[]).await;
    let config = json!({
        "models": [{"id": "small", "contextWindow": 8}, {"id": "terse", "maxTokens": 2}],
        "thinking": "disabled",
        "retryPolicy": {"maxRetries": 1},
    });
    mount(&host, DeepSeekPlugin, config).await.unwrap();
    let (route, adapter) = host.llm.routes(host.cx()).remove(0);
    assert_eq!(
        (&*route, adapter.models()),
        ("deepseek-official", vec!["small".into(), "terse".into()])
    );
    let limits = ["small", "terse", "unlisted"].map(|id| adapter.model_info(id));
    let limits =
        limits.map(|info| [info.context_window.unwrap(), info.default_max_tokens.unwrap()]);
    assert_eq!(limits, [[8, 256_000], [1_000_000, 2], [1_000_000, 256_000]]);
    assert_eq!(adapter.retry_policy().max_retries, 1);

    let mut config = request(DEEPSEEK).config;
    let call = host.llm.prepare(host.cx(), config.clone()).await.unwrap();
    assert_eq!(call.config().reasoning_effort.as_deref(), Some("off"));
    config.reasoning_effort = Some("high".into());
    let refused = host.llm.prepare(host.cx(), config).await.unwrap_err();
    assert_eq!(refused.code(), "UNSUPPORTED_REASONING_EFFORT");
}

#[tokio::test]
async fn bad_config_is_refused_by_its_key_and_without_its_secrets() {
    let host = Host::new(&[]).await;
    let refused = |error: dsh_core::Error, key: &str| {
        let shown = format!("{error:?}");
        assert!(shown.starts_with("INVALID_CONFIG") && shown.contains(key), "{shown}");
        assert!(!shown.contains("hush"), "{shown}");
    };
    for (key, value) in [
        ("baseURL", json!("hush.example/v1")),
        ("baseURL", json!("ftp://a:hush@127.0.0.1")),
        ("apiKeyEnv", json!("sk-hush")),
        ("maxTokens", json!(0)),
        ("defaultContextWindow", json!(0)),
        ("streamIdleTimeoutMs", json!(0)),
        ("streamOutputTimeoutMs", json!(1000)),
        ("models", json!([{"id": "a"}, {"id": "a"}])),
        ("models", json!([{"id": "a", "maxTokens": 0}])),
        ("retryPolicy", json!({"retryableCodes": []})),
    ] {
        refused(mount(&host, DeepSeekPlugin, json!({key: value})).await.unwrap_err(), key);
        let mut config = json!({"provider": "local", "baseURL": "http://127.0.0.1"});
        config[key] = value;
        refused(mount(&host, ProviderPlugin, config).await.unwrap_err(), key);
    }
    for (config, key) in [
        (json!({"reasoningEffort": "medium"}), "reasoningEffort"),
        (json!({"thinking": "disabled", "reasoningEffort": "low"}), "reasoningEffort"),
    ] {
        refused(mount(&host, DeepSeekPlugin, config).await.unwrap_err(), key);
    }
    let config = json!({"provider": "a/b", "baseURL": "http://127.0.0.1"});
    refused(mount(&host, ProviderPlugin, config).await.unwrap_err(), "provider");
}

#[test]
fn debug_output_shows_no_secret_of_the_url() {
    for url in ["https://hush:hush@127.0.0.1/v1?hush#hush", "hush"] {
        let shown = format!("{:?}", Provider::new("local").base_url(url).header("x-key", "hush"));
        assert!(!shown.contains("hush"), "{shown}");
    }
}

#[tokio::test]
async fn a_bad_url_or_a_missing_key_fails_the_request_and_not_the_start() {
    let server = Server::start([]).await;
    for (url, code, named) in [
        ("not a url", "INVALID_CONFIG", "DEEPSEEK_BASE_URL"),
        (&server.url, "MISSING_CREDENTIAL", "DEEPSEEK_API_KEY"),
    ] {
        let host = Host::new(&[("DEEPSEEK_BASE_URL", url)]).await;
        mount(&host, DeepSeekPlugin, json!({})).await.unwrap();
        let reply = host.send(request(DEEPSEEK)).await;
        assert!(
            failure(&reply).code == code && failure(&reply).message.contains(named),
            "{reply:?}"
        );
    }
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn config_beats_the_variable_and_a_change_applies_from_the_next_request() {
    let (old, new) = (Server::start([ok()]).await, Server::start([Reply::nothing().stall()]).await);
    let host = Host::new(&[("DEEPSEEK_BASE_URL", &old.url), ("DEEPSEEK_API_KEY", "sk-1")]).await;
    let config = Provider::default();
    let fiber = host.cx().mount(DeepSeekPlugin, config.clone()).unwrap();
    fiber.wait().await.unwrap();
    let prepared = host.llm.prepare(host.cx(), request(DEEPSEEK).config).await.unwrap();

    let config = config.base_url(&new.url).idle_timeout(std::time::Duration::from_millis(20));
    fiber.update(config.clone()).unwrap();
    fiber.wait().await.unwrap();
    assert_eq!(fiber.update(config.max_tokens(0)).unwrap_err().code(), "INVALID_CONFIG");

    let mut earlier = request(DEEPSEEK);
    earlier.config = prepared.config().clone();
    assert_eq!(text(&prepared.stream(earlier).await.unwrap().assemble().await), "ok");
    let reply = host.send(request(DEEPSEEK)).await;
    assert!(failure(&reply).code == "TIMEOUT" && failure(&reply).message.contains(&new.url));
}

#[tokio::test]
async fn a_body_field_is_added_or_with_null_removed() {
    let provider = Provider::new("test").body_field("top_k", 5).body_field("stream_options", ());
    let (host, server) = super::reach(provider, [super::ok()]).await;
    host.ask().await;
    let body = server.request(0).body;
    assert_eq!((&body["top_k"], body.get("stream_options")), (&json!(5), None));
}
