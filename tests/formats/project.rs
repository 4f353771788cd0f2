//! What a dsh home keeps about a project folder: trust, checkpoints, permissions, and its name on
//! the web page.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use dsh_prelude::trust::Trust;
use dsh_prelude::web::{Access, WebHost};
use dsh_prelude::workspace::{ApprovalRules, Checkpoints, Permissions, Rewind};
use dsh_prelude::workspace::{Rule, RuleDecision, SandboxMode};
use dsh_prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::pins;

/// All of these name the folder by its real path, so it is the same in every run.
const FOLDER: &str = "/tmp/dsh-pinned-project";
const SERVERS: &str = "/tmp/dsh-pinned-project/.mcp.json";
const PRICES: &str = "/tmp/dsh-pinned-project/prices.txt";

async fn start(home: &Path, model: &ScriptedModel) -> Harness {
    let environment = Environment::empty().with_var("DSH_HOME", home.to_str().unwrap());
    let builder = testing::harness(model).environment(environment.with_cwd(FOLDER));
    let quiet = Patch::new("test").disable("hmr").disable("session-title-llm");
    builder.bundle(base()).bundle(web::bundle()).patch(quiet).build().await.unwrap()
}

fn service<S: Service + ?Sized>(harness: &Harness) -> Arc<S> {
    harness.context().require().unwrap()
}

fn rule() -> Rule {
    Rule::new(RuleDecision::Allow, "bash").argument("command", "ls *")
}

async fn ask_for_folders(harness: &Harness, method: &str, body: &str) -> Value {
    let (host, access) = (service::<WebHost>(harness), Access::with_random_token());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, token) = (listener.local_addr().unwrap(), access.token().unwrap());
    let request = format!(
        "{method} /api/workspaces HTTP/1.0\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    let server = tokio::spawn(async move { host.serve(listener, access).await });
    let (mut socket, mut response) = (TcpStream::connect(address).await.unwrap(), String::new());
    socket.write_all(request.as_bytes()).await.unwrap();
    socket.read_to_string(&mut response).await.unwrap();
    server.abort();
    assert!(response.starts_with("HTTP/1.0 20"), "{response}");
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}

async fn write(home: &Path) {
    fs::write(PRICES, "mug 950\n").unwrap();
    let edit = json!({ "file_path": PRICES, "old_string": "950", "new_string": "990" });
    let model = ScriptedModel::new([
        ScriptedReply::call("read", json!({ "file_path": PRICES })),
        ScriptedReply::call("edit", edit),
        ScriptedReply::text("Raised."),
    ]);
    let harness = start(home, &model).await;
    service::<Trust>(&harness).grant(FOLDER.as_ref()).await.unwrap();
    ask_for_folders(&harness, "POST", &json!({ "path": FOLDER, "name": "Shop" }).to_string()).await;

    let agent = harness.agent().id("prices").cwd(FOLDER).await.unwrap();
    agent.run("Raise the price.").await.unwrap();
    assert_eq!(fs::read_to_string(PRICES).unwrap(), "mug 990\n");
    service::<ApprovalRules>(&harness).remember(agent.session(), rule()).unwrap();
    service::<Permissions>(&harness).switch(agent.session(), SandboxMode::ReadOnly).await.unwrap();
    service::<interaction::PlanMode>(&harness).set(agent.session(), true).await.unwrap();
    harness.shutdown().await.unwrap();
}

async fn check(home: &Path) {
    fs::write(PRICES, "mug 990\n").unwrap();
    let harness = start(home, &ScriptedModel::new([])).await;
    let trusted = service::<Trust>(&harness).survey(FOLDER.as_ref()).await.unwrap();
    assert_eq!(trusted, [(SERVERS.into(), true)]);
    let folder = &ask_for_folders(&harness, "GET", "").await["workspaces"][0];
    assert_eq!([&folder["name"], &folder["path"]], ["Shop", FOLDER]);

    let agent = harness.agent().resume("prices").await.unwrap();
    let session = agent.session();
    assert_eq!(service::<ApprovalRules>(&harness).remembered(session).await.unwrap(), [rule()]);
    let preset = service::<Permissions>(&harness).preset(session).await.unwrap();
    assert_eq!(preset, Some(SandboxMode::ReadOnly));
    assert!(service::<interaction::PlanMode>(&harness).get(session).await.unwrap());
    service::<Checkpoints>(&harness).rewind(session, Rewind::to_turn(0)).await.unwrap();
    assert_eq!(fs::read_to_string(PRICES).unwrap(), "mug 950\n");
    harness.shutdown().await.unwrap();
}

#[tokio::test]
async fn what_a_home_keeps_about_a_project_holds() {
    fs::create_dir_all(FOLDER).unwrap();
    let other_runs_wait = File::open(FOLDER).unwrap();
    other_runs_wait.lock().unwrap();
    fs::write(SERVERS, r#"{ "mcpServers": {} }"#).unwrap();
    pins::each("project", write, check).await;
}
