//! Mistakes that are found without a server.

use std::future::pending;
use std::sync::Arc;

use dsh_prelude::temporal::{Cluster, TemporalConfig, TemporalPlugin};
use dsh_prelude::*;
use tokio::net::TcpSocket;

use crate::support::ends;

/// A cluster whose address is a port of ours that nothing listens on.
async fn unreachable(builder: HarnessBuilder) -> (Harness, Arc<Cluster>, TcpSocket) {
    let port = TcpSocket::new_v4().unwrap();
    port.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let config = TemporalConfig::at(port.local_addr().unwrap().to_string());
    let harness = builder.plugin(TemporalPlugin, config).build().await.unwrap();
    let cluster = harness.context().require::<Cluster>().unwrap();
    (harness, cluster, port)
}

fn builder() -> HarnessBuilder {
    testing::harness(&ScriptedModel::new([]))
}

#[tokio::test]
async fn a_cluster_needs_a_store() {
    let (_harness, cluster, _port) = unreachable(builder()).await;
    for error in [cluster.work(pending()).await, cluster.agent("chat").send("hello").await] {
        assert!(error.unwrap_err().message().contains("needs a shared session store"));
    }
}

#[tokio::test]
async fn a_server_that_is_not_there_is_named_and_the_key_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let environment = Environment::empty().with_var("TEMPORAL_API_KEY", "very-secret");
    let builder = builder().environment(environment).store_sessions_in(folder.path());
    let (_harness, cluster, port) = unreachable(builder).await;
    for outcome in
        [ends(cluster.work(pending())).await, ends(cluster.agent("chat").send("hello")).await]
    {
        let error = outcome.unwrap_err();
        assert_eq!(error.code(), code::TEMPORAL_FAILED);
        assert!(error.message().contains(&port.local_addr().unwrap().to_string()), "{error}");
        assert!(!format!("{error:?} {cluster:?}").contains("very-secret"));
    }
}

#[tokio::test]
async fn bad_input_is_refused_before_it_is_sent() {
    let folder = tempfile::tempdir().unwrap();
    let (_harness, cluster, _port) = unreachable(builder().store_sessions_in(folder.path())).await;
    let chat = cluster.agent("chat");
    assert_eq!(chat.send("x".repeat(512 * 1024)).await.unwrap_err().code(), code::INVALID_INPUT);
    assert_eq!(
        chat.send(Message::assistant(vec![])).await.unwrap_err().code(),
        code::INVALID_EVENT
    );
    assert_eq!(cluster.agent("").send("hello").await.unwrap_err().code(), code::INVALID_SESSION);
    let long = cluster.agent("x".repeat(201)).send("hello").await;
    assert_eq!(long.unwrap_err().code(), code::INVALID_SESSION);
    let relative = chat.clone().cwd("here").send("hello").await;
    assert_eq!(relative.unwrap_err().code(), code::INVALID_INPUT);
    let nameless = chat.model("no-provider").send("hello").await.unwrap_err();
    assert!(nameless.message().contains("no-provider"), "{nameless}");
}

#[tokio::test]
async fn bad_settings_are_refused() {
    for (config, key) in [
        ("maxSessions: 0", "maxSessions"),
        ("heartbeatTimeoutMs: 5", "heartbeatTimeoutMs"),
        ("taskQueue: ' '", "taskQueue"),
    ] {
        let patch = Patch::yaml(
            "test",
            format!("- insert: [{{ name: temporal, config: {{ {config} }} }}]"),
        );
        let error = builder().patch(patch).build().await.unwrap_err();
        assert!(error.message().contains(key), "{error}");
    }
}
