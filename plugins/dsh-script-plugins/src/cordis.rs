//! The tools with which an agent looks at the plugin tree and extends itself.

use std::sync::Arc;

use dsh_agent_loop::Agent;
use dsh_core::compose::Loader;
use dsh_core::{Context, Error, Plugin};
use dsh_tools::code::TOOL_DENIED;
use dsh_tools::{Call, CallContext, Tool, ToolError, Tools, tool_with_context};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::declared::{check_name, invalid};
use crate::names::{INSPECT, MOUNT, UNMOUNT};
use crate::{ScriptPlugins, ScriptPluginsConfig, mounted};

/// More than a person would read before approving it.
const MAX_CODE_BYTES: usize = 64 * 1024;

/// The plugin `tool-cordis`, which offers `cordis_inspect`, `cordis_mount` and `cordis_unmount`.
#[derive(Clone, Copy, Debug, Default)]
pub struct CordisToolsPlugin;

impl Plugin for CordisToolsPlugin {
    const NAME: &'static str = "tool-cordis";
    type Config = ();
    type Inject = (Arc<Tools>, Arc<ScriptPlugins>);

    async fn apply(&self, cx: &Context, (): (), services: Self::Inject) -> Result<(), Error> {
        let (tools, service) = services;
        tools.register(cx, MountTool(service.config))?;
        tools.register(cx, UnmountTool)?;
        // In a preset, the second has the preset's loader.
        let trees = [service.cx.clone(), cx.clone()];
        let description = "List the plugins that run this harness, show those that you have \
            mounted, or read how to write one.";
        let inspect = tool_with_context(INSPECT, description, move |args: Inspect, call| {
            std::future::ready(match args.what {
                Subject::Plugins => Ok(describe_trees(&trees)),
                Subject::Mounted => describe_mounted(&call),
                Subject::Api => Ok(include_str!("api.txt").into()),
            })
        });
        tools.register(cx, inspect.side_effect_free()).map(drop)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Inspect {
    /// `plugins` for the harness's, `mounted` for your own with their code, `api` for the guide.
    #[serde(default)]
    what: Subject,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Subject {
    #[default]
    Plugins,
    Mounted,
    Api,
}

/// Shows nothing of an entry's config, which may hold a secret.
fn describe_trees(trees: &[Context]) -> String {
    let mut loaders: Vec<_> = trees.iter().filter_map(Context::get::<Loader>).collect();
    loaders.dedup_by(|a, b| Arc::ptr_eq(a, b));
    let lines = loaders.iter().flat_map(|loader| loader.entries()).map(|entry| {
        let line = format!("{} ({}): {}", entry.id, entry.plugin, entry.state);
        match entry.missing.join(", ") {
            none if none.is_empty() => line,
            missing => format!("{line}, waiting for {missing}"),
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn describe_mounted(call: &Call) -> Result<String, ToolError> {
    let describe = |mount: mounted::Mount| match mount.effect {
        Ok(_) => format!("{}: active\n{}", mount.id, mount.code),
        Err(error) => format!("{}: failed: {error}\n{}", mount.id, mount.code),
    };
    let all: Vec<_> = mounted::list(&caller(call)?).into_iter().map(describe).collect();
    Ok(if all.is_empty() { "You have mounted no plugin.".into() } else { all.join("\n\n") })
}

struct MountTool(ScriptPluginsConfig);

#[derive(Deserialize, JsonSchema)]
struct Mount {
    /// A name for the plugin, of letters, digits, `_` and `-`.
    id: String,
    /// A JavaScript or TypeScript module: `export default function (cx) { ... }`.
    code: String,
}

impl Mount {
    fn check(&self) -> Result<(), Error> {
        check_name(&self.id, [])?;
        if self.code.len() > MAX_CODE_BYTES {
            return Err(invalid("the code is larger than 64 KiB"));
        }
        // These could show whoever approves it other code than will run.
        let misleads = |it: char| {
            it.is_control() && !matches!(it, '\n' | '\t')
                || matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        };
        match self.code.replace("\r\n", "\n").chars().find(|it| misleads(*it)) {
            Some(it) => Err(invalid(format!("write U+{:04X} as an escape", u32::from(it)))),
            None => Ok(()),
        }
    }
}

impl Tool for MountTool {
    type Args = Mount;
    type Output = String;

    fn name(&self) -> &str {
        MOUNT
    }

    fn description(&self) -> &str {
        "Give yourself new tools, prompt sections or checks by mounting a script plugin. The user \
         must approve its code. It lasts for this session and gives you no new rights. First read \
         the guide: cordis_inspect with what \"api\"."
    }

    async fn call(&self, mount: Mount, cx: CallContext) -> Result<String, ToolError> {
        mount.check()?;
        let done = format!("Mounted `{}`.", mount.id);
        let tools = mounted::mount(&approved_caller(&cx)?, mount.id, mount.code, self.0).await?;
        Ok(if tools.is_empty() { done } else { format!("{done} Its tools: {}.", tools.join(", ")) })
    }

    fn needs_approval(&self, mount: &Mount) -> bool {
        mount.check().is_ok()
    }

    async fn preview(&self, mount: &Mount, _: &Call) -> Option<String> {
        Some(mount.code.clone())
    }
}

struct UnmountTool;

#[derive(Deserialize, JsonSchema)]
struct Unmount {
    /// The id that you mounted it with.
    id: String,
}

impl Tool for UnmountTool {
    type Args = Unmount;
    type Output = String;

    fn name(&self) -> &str {
        UNMOUNT
    }

    fn description(&self) -> &str {
        "Remove a plugin that you have mounted. The user must approve."
    }

    async fn call(&self, Unmount { id }: Unmount, cx: CallContext) -> Result<String, ToolError> {
        mounted::unmount(&approved_caller(&cx)?, &id)?;
        Ok(format!("Unmounted `{id}`."))
    }

    fn needs_approval(&self, _: &Unmount) -> bool {
        true
    }

    async fn preview(&self, Unmount { id }: &Unmount, call: &Call) -> Option<String> {
        let mut mounts = mounted::list(&caller(call).ok()?).into_iter();
        mounts.find(|mount| mount.id == *id).map(|mount| mount.code)
    }
}

fn caller(call: &Call) -> Result<Agent, ToolError> {
    Agent::of(call.context())
        .ok_or_else(|| ToolError::new(TOOL_DENIED, "only an agent has plugins"))
}

/// A listener that allows every call has not approved this one.
fn approved_caller(call: &Call) -> Result<Agent, ToolError> {
    match call.is_approved() {
        true => caller(call),
        false => Err(ToolError::new(TOOL_DENIED, format!("`{}` needs approval", call.name()))),
    }
}
