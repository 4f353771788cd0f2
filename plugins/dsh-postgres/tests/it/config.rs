//! Settings and URLs. Nothing here connects.

use dsh_core::Environment;
use dsh_core::code::INVALID_CONFIG;
use dsh_postgres::{PostgresAttachmentsPlugin, PostgresConfig, PostgresImages};
use dsh_postgres::{PostgresPlugin, PostgresStore};
use dsh_prelude::Harness;
use serde_json::{Value, json};

use crate::support::{refusal, store};

const URL: &str = "postgres://ann:hunter2@127.0.0.1/db";

fn refused(config: Value, environment: &Environment) -> String {
    let config: PostgresConfig = serde_json::from_value(config).unwrap();
    let message = refusal(PostgresStore::new(&config, environment), INVALID_CONFIG);
    assert!(!format!("{message} {config:?}").contains("hunter2"), "{message}");
    message
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    for (url, says) in [
        ("host=localhost password=hunter2", "must begin with postgres://"),
        ("postgres://ann:a@hunter2@localhost/db", "percent-encode"),
        ("postgres://ann:a/hunter2@localhost/db", "percent-encode"),
        ("postgres://ann:hunter2/db", "bad port"),
        ("postgres://localhost/db?password=a&hunter2=b", "bad port or parameter"),
        ("postgres://ann:hunter2@/db", "no host"),
        ("postgres://localhost/db?sslmode=hunter2", "sslmode must be"),
    ] {
        let environment = Environment::empty().with_var("MINE", url);
        let message = refused(json!({ "urlEnv": "MINE" }), &environment);
        assert!(message.starts_with("MINE: ") && message.contains(says), "{url}: {message}");
    }
}

#[test]
fn a_bad_setting_is_named() {
    let environment = Environment::empty().with_var("DSH_POSTGRES_URL", URL);
    for (key, value) in [
        ("urlEnv", json!(URL)),
        ("schema", json!("a\"; --")),
        ("schema", json!("Upper")),
        ("schema", json!("x".repeat(64))),
        ("poolSize", json!(0)),
        ("leaseMs", json!(0)),
        ("flushMs", json!(0)),
        ("timeoutMs", json!(u64::MAX)),
    ] {
        assert!(refused(json!({ key: value }), &environment).contains(key));
    }
}

#[test]
fn a_project_s_variable_does_not_choose_the_database() {
    let environment = Environment::empty().with_project_var("MINE", URL);
    assert!(refused(json!({ "urlEnv": "MINE" }), &environment).starts_with("set MINE"));
}

#[test]
fn debug_output_has_no_password() {
    let config = PostgresConfig::at(URL);
    let images = PostgresImages::new(&config, &Environment::empty()).unwrap();
    let shown = format!("{config:?} {:?} {images:?}", store(&config));
    assert!(shown.contains("127.0.0.1") && !shown.contains("hunter2"), "{shown}");
}

#[tokio::test]
async fn a_plugin_takes_no_password_that_a_dump_would_show() {
    let builder = || Harness::builder().environment(Environment::empty());
    for builder in [
        builder().plugin(PostgresPlugin, PostgresConfig::at(URL)),
        builder().plugin(PostgresAttachmentsPlugin, PostgresConfig::at(URL)),
    ] {
        let message = builder.build().await.unwrap_err().to_string();
        assert!(message.contains("`urlEnv`") && !message.contains("hunter2"), "{message}");
    }
    let bare = PostgresConfig::at("postgres://ann@127.0.0.1/db");
    builder().plugin(PostgresPlugin, bare).build().await.unwrap().shutdown().await.unwrap();
}
