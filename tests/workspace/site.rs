//! An agent with the folders `work`, `home` and `outside` around it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use dsh_prelude::testing::ToolUse;
use dsh_prelude::*;
use tempfile::TempDir;

use crate::sshd::Sshd;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum World {
    Unconfined,
    Landlock,
    Bubblewrap,
    /// The remote providers, over a plain pipe to a local shell.
    Piped,
    Ssh,
}

pub(crate) struct Site {
    pub(crate) agent: Agent,
    pub(crate) harness: Harness,
    pub(crate) model: ScriptedModel,
    ground: Arc<Ground>,
}

/// What outlasts a restart.
struct Ground {
    folder: TempDir,
    patches: Vec<Value>,
    _sshd: Option<Sshd>,
}

impl Site {
    pub(crate) async fn new(world: World) -> Self {
        Self::with(world, json!({}), json!([])).await
    }

    /// With more config of `sandbox-policy`, and a patch.
    pub(crate) async fn with(world: World, mut policy: Value, patch: Value) -> Self {
        let folder = TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap();
        for name in ["work", "home", "outside"] {
            std::fs::create_dir(folder.path().join(name)).unwrap();
        }
        let sshd = (world == World::Ssh).then(|| Sshd::start(&folder.path().join("ssh")));
        let piped = ["env".into(), format!("XDG_CACHE_HOME={}/cache", folder.path().display())];
        let command = sshd.as_ref().map_or(piped.into(), |sshd| sshd.command.clone());
        let chosen = match world {
            World::Unconfined => json!([]),
            World::Landlock => json!([{ "id": "sandbox", "config": { "backend": "landlock" } }]),
            World::Bubblewrap => {
                json!([{ "id": "sandbox", "config": { "backend": "bubblewrap" } }])
            }
            World::Piped | World::Ssh => json!([
                { "id": "local-world", "disabled": true },
                { "id": "remote-world", "disabled": false, "config": { "command": command, "cwd": folder.path().join("work") } },
            ]),
        };
        let config = policy.as_object_mut().unwrap();
        config.entry("writableTemp").or_insert(false.into());
        if !matches!(world, World::Landlock | World::Bubblewrap) {
            config.entry("mode").or_insert("danger-full-access".into());
        }
        let common = json!([{ "id": "sandbox-policy", "config": policy }, { "id": "session-title-llm", "disabled": true }]);
        let ground = Ground { folder, patches: vec![common, chosen, patch], _sshd: sshd };
        // A remote world must not depend on where the harness itself works.
        let cwd = if matches!(world, World::Piped | World::Ssh) { "outside" } else { "work" };
        Self::start(ground.into(), cwd, None).await
    }

    /// Shuts down, and resumes this session in a new harness.
    pub(crate) async fn restart(self, id: &str) -> Self {
        self.harness.shutdown().await.unwrap();
        Self::start(self.ground, "work", Some(id)).await
    }

    async fn start(ground: Arc<Ground>, cwd: &str, resumed: Option<&str>) -> Self {
        let (root, model) = (ground.folder.path(), ScriptedModel::new([]));
        let inherited = ["PATH", "HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];
        let environment = inherited.into_iter().fold(Environment::empty(), |all, name| {
            match std::env::var(name) {
                Ok(value) => all.with_var(name, value),
                Err(_) => all,
            }
        });
        let environment = environment
            .with_var("DSH_HOME", root.join("home").to_str().unwrap())
            .with_cwd(root.join(cwd));
        let builder = testing::harness(&model).environment(environment).bundle(base());
        let patches = ground.patches.iter().map(|patch| Patch::yaml("test", patch.to_string()));
        let harness = patches.fold(builder, HarnessBuilder::patch).build().await.unwrap();
        let agent = resumed.into_iter().fold(harness.agent(), AgentBuilder::resume).await.unwrap();
        Self { agent, harness, model, ground }
    }

    pub(crate) fn service<S: Service + ?Sized>(&self) -> Arc<S> {
        self.harness.context().require().unwrap()
    }

    /// From `work`, which holds no `..`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        let root = self.ground.folder.path();
        name.strip_prefix("../")
            .map_or_else(|| root.join("work").join(name), |rest| root.join(rest))
            .components()
            .collect()
    }

    pub(crate) fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// `None` if it is missing.
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        self.path(name).exists().then(|| std::fs::read_to_string(self.path(name)).unwrap())
    }

    pub(crate) fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    /// One turn in which this agent makes one call.
    pub(crate) async fn call_as(&self, agent: &Agent, (name, arguments): Asked) -> ToolUse {
        self.model.push(ScriptedReply::call(name, arguments));
        self.model.push(ScriptedReply::text("Done."));
        agent.run("Go on.").await.unwrap();
        testing::tool_uses(agent.session()).await.unwrap().pop().unwrap()
    }

    pub(crate) async fn call(&self, asked: Asked) -> ToolUse {
        self.call_as(&self.agent, asked).await
    }

    /// What the model reads of a call that must succeed.
    pub(crate) async fn ok(&self, asked: Asked) -> String {
        let used = self.call(asked).await;
        assert_eq!(used.error, None, "{used:?}");
        used.result
    }

    /// What the model reads of a call that must fail with `code`.
    pub(crate) async fn fails(&self, asked: Asked, code: &str) -> String {
        let used = self.call(asked).await;
        assert_eq!(used.error.as_deref(), Some(code), "{used:?}");
        used.result
    }

    /// The data of the session's events of this type.
    pub(crate) async fn logged(&self, kind: &str) -> Vec<Value> {
        let events = self.agent.session().events().await.unwrap();
        events
            .iter()
            .filter(|event| event.kind() == kind)
            .map(|event| json!(event)["data"].take())
            .collect()
    }
}

pub(crate) type Asked = (&'static str, Value);

pub(crate) fn bash(command: &str) -> Asked {
    ("bash", json!({ "command": command }))
}

pub(crate) fn read(path: &str) -> Asked {
    ("read", json!({ "file_path": path }))
}

pub(crate) fn write(path: &str, content: &str) -> Asked {
    ("write", json!({ "file_path": path, "content": content }))
}

pub(crate) fn edit(path: &str, old: &str, new: &str) -> Asked {
    ("edit", json!({ "file_path": path, "old_string": old, "new_string": new }))
}

/// The same call with one more argument.
pub(crate) fn with((name, mut arguments): Asked, argument: &str, value: impl Into<Value>) -> Asked {
    arguments[argument] = value.into();
    (name, arguments)
}

pub(crate) async fn eventually(mut holds: impl FnMut() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("it never came to hold");
}

/// Whether a process holds the lock on this file.
pub(crate) fn is_locked(path: &std::path::Path) -> bool {
    std::fs::File::open(path).unwrap().try_lock().is_err()
}

#[track_caller]
pub(crate) fn contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
