//! A harness with the file and shell tools, in a new folder.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dsh_hooks::{ClaudeCodeHooksConfig, ClaudeCodeHooksPlugin, CodexHooksConfig, CodexHooksPlugin};
use dsh_hooks::{HookNotice, NoticeKind};
use dsh_prelude::testing::ToolUse;
use dsh_prelude::workspace::*;
use dsh_prelude::*;
use parking_lot::Mutex;
use tempfile::TempDir;

/// A command that keeps its input for [`Place::seen`].
pub(crate) const RECORD: &str = "{ cat; echo; } >> seen";

pub(crate) struct Place {
    pub(crate) harness: Harness,
    pub(crate) root: PathBuf,
    pub(crate) requests: Arc<Mutex<Vec<Request>>>,
    notices: Arc<Mutex<Vec<HookNotice>>>,
    _folder: TempDir,
}

impl Place {
    pub(crate) async fn new() -> Self {
        Self::with(|builder| builder).await
    }

    pub(crate) async fn with(more: impl FnOnce(HarnessBuilder) -> HarnessBuilder) -> Self {
        Self::with_model(puppet, more).await
    }

    pub(crate) async fn with_model(
        answer: impl Fn(&Request) -> ScriptedReply + Send + Sync + 'static,
        more: impl FnOnce(HarnessBuilder) -> HarnessBuilder,
    ) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("work");
        std::fs::create_dir(&root).unwrap();
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let sent = requests.clone();
        let model = ScriptedModel::from_fn(move |request| {
            sent.lock().push(request.clone());
            answer(request)
        });
        let environment = Environment::empty()
            .with_var("PATH", std::env::var("PATH").unwrap())
            .with_var("DSH_HOME", folder.path().join("home").to_str().unwrap())
            .with_var("SHOP_API_KEY", "hidden")
            .with_cwd(&root);
        let builder = testing::harness(&model)
            .environment(environment)
            .plugin(LocalFsPlugin, ())
            .plugin(FsToolsPlugin, ())
            .plugin(EditorToolPlugin, Default::default())
            .plugin(SearchToolsPlugin, Default::default())
            .plugin(LocalSubprocessPlugin, Default::default())
            .plugin(BashPlugin, Default::default())
            .plugin(BashToolPlugin, ());
        let harness = more(builder).build().await.unwrap();
        let notices = Arc::<Mutex<Vec<_>>>::default();
        let heard = notices.clone();
        harness.context().on(move |it: &HookNotice| heard.lock().push(it.clone())).unwrap();
        Self { harness, root, requests, notices, _folder: folder }
    }

    /// Writes a file that can be run.
    pub(crate) fn put(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, bytes).unwrap();
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub(crate) fn get(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.root.join(name)).ok()
    }

    pub(crate) fn config(&self, events: Value) -> ClaudeCodeHooksConfig {
        ClaudeCodeHooksConfig::new(self.put("claude.json", json!({ "hooks": events }).to_string()))
    }

    pub(crate) async fn agent(&self, config: ClaudeCodeHooksConfig) -> Agent {
        self.harness.agent().plugin(ClaudeCodeHooksPlugin, config).await.unwrap()
    }

    pub(crate) async fn claude(&self, events: Value) -> Agent {
        self.agent(self.config(events)).await
    }

    pub(crate) async fn codex(&self, events: Value) -> Agent {
        let config = CodexHooksConfig::new(self.put("codex.json", events.to_string()));
        self.harness.agent().plugin(CodexHooksPlugin, config).await.unwrap()
    }

    /// Takes what [`RECORD`] has kept.
    pub(crate) fn seen(&self) -> Vec<Value> {
        let text = self.get("seen").unwrap_or_default();
        self.put("seen", "");
        serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect()
    }

    /// Takes the notices of this kind, without the folder's path.
    pub(crate) fn told(&self, kind: NoticeKind) -> Vec<String> {
        let (mut notices, root) = (self.notices.lock(), format!("{}/", self.root.display()));
        notices.extract_if(.., |it| it.kind == kind).map(|it| it.text.replace(&root, "")).collect()
    }

    /// The texts that the user and plugins gave in a request.
    pub(crate) fn input_of(&self, request: usize) -> Vec<String> {
        let messages = self.requests.lock()[request].messages.clone();
        let given = messages.iter().filter(|it| matches!(it.source().kind(), "user" | "plugin"));
        given.map(Message::text).collect()
    }

    /// Makes a pipe. Its future gives the first that a command writes there.
    pub(crate) fn pipe(&self, name: &str) -> impl Future<Output = String> + use<> {
        let path = self.root.join(name);
        assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
        let (send, receive) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || send.send(std::fs::read_to_string(path).unwrap()));
        async { soon(receive).await.unwrap() }
    }
}

/// Makes the calls of a message such as `[["name", {}]]`, and otherwise says `done`.
fn puppet(request: &Request) -> ScriptedReply {
    let new = request.messages.iter().rev().take_while(|it| it.role() != llm::Role::Assistant);
    let mut asked = new.filter(|it| it.is_human()).map(|it| serde_json::from_str(&it.text()));
    let calls: Vec<(String, Value)> = asked.find_map(Result::ok).unwrap_or_default();
    let Some(((name, arguments), rest)) = calls.split_first() else {
        return ScriptedReply::text("done");
    };
    let first = ScriptedReply::call(name, arguments.clone());
    rest.iter().fold(first, |reply, (name, arguments)| reply.and_call(name, arguments.clone()))
}

pub(crate) fn group(matcher: &str, commands: &[&str]) -> Value {
    let hooks = commands.iter().map(|command| json!({ "type": "command", "command": command }));
    json!([{ "matcher": matcher, "hooks": Vec::from_iter(hooks) }])
}

/// A command that prints this.
pub(crate) fn says(output: Value) -> String {
    format!("cat <<'END'\n{output}\nEND")
}

/// A command that prints this `hookSpecificOutput`.
pub(crate) fn says_for(point: &str, mut inner: Value) -> String {
    inner["hookEventName"] = point.into();
    says(json!({ "hookSpecificOutput": inner }))
}

pub(crate) async fn soon<F: IntoFuture>(work: F) -> F::Output {
    tokio::time::timeout(Duration::from_secs(60), work).await.unwrap()
}

pub(crate) async fn last_use(agent: &Agent) -> ToolUse {
    testing::tool_uses(agent.session()).await.unwrap().pop().unwrap()
}

pub(crate) async fn call(agent: &Agent, name: &str, arguments: Value) -> ToolUse {
    soon(agent.run(json!([[name, arguments]]).to_string())).await.unwrap();
    last_use(agent).await
}

pub(crate) async fn bash(agent: &Agent, command: &str) -> ToolUse {
    call(agent, "bash", json!({ "command": command })).await
}

/// One field of each logged event of a kind.
pub(crate) async fn logged(agent: &Agent, kind: &str, field: &str) -> Vec<Value> {
    let events = agent.session().events().await.unwrap();
    events
        .iter()
        .filter(|it| it.kind() == kind)
        .map(|it| json!(it)["data"][field].clone())
        .collect()
}

pub(crate) fn column(rows: &[Value], field: &str) -> Vec<Value> {
    rows.iter().map(|row| row[field].clone()).collect()
}

/// A tool that takes anything and gives it back.
pub(crate) fn mirror(name: &str) -> tools::AnyTool {
    let body = |arguments: serde_json::Map<String, Value>| async move { Ok(arguments) };
    tool(name, "Gives its arguments", body).into()
}

pub(crate) const NONE: [&str; 0] = [];
