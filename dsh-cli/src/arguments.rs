//! The flags of a run: a chat, a task or a server.

use std::path::PathBuf;

use clap::Args;

#[derive(Debug, Args)]
#[group(skip)]
pub(crate) struct Arguments {
    /// `chat`, the default; `headless` for one task; `acp`, `mcp` or `sdk` to serve stdin and stdout; or one of your own
    #[arg(long, value_name = "NAME")]
    pub(crate) profile: Option<String>,

    /// Go on with this stored session
    #[arg(long, value_name = "ID")]
    pub(crate) resume: Option<String>,

    /// Go on with this folder's most recently updated session
    #[arg(long = "continue", conflicts_with = "resume")]
    pub(crate) latest: bool,

    /// A patch file to apply on top; may be repeated
    #[arg(long = "patch", value_name = "FILE")]
    pub(crate) patches: Vec<PathBuf>,

    /// The model, such as deepseek-official/deepseek-flash
    #[arg(long, value_name = "PROVIDER/MODEL")]
    pub(crate) model: Option<String>,

    /// How hard that model thinks, such as off, low or high
    #[arg(long, requires = "model")]
    pub(crate) effort: Option<String>,

    /// What the tools may do. It is logged, and holds when the session is resumed
    #[arg(long, value_name = "PRESET", value_parser = ["read-only", "workspace-write", "danger-full-access"])]
    pub(crate) permission: Option<String>,

    /// The agent preset of a new session, such as minimal
    #[arg(long, value_name = "ID")]
    pub(crate) preset: Option<String>,

    /// End the run, or a turn of the chat, after this many steps, counting subagents
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) max_steps: Option<u64>,

    /// Print each log event as a line of JSON, in place of the answer
    #[arg(long)]
    pub(crate) json: bool,

    #[command(flatten)]
    pub(crate) dump: Dump,

    /// The task or first message, or a command such as /compact; its words are joined with spaces
    #[arg(value_name = "TASK")]
    pub(crate) task: Vec<String>,
}

impl Arguments {
    pub(crate) fn is_new(&self) -> bool {
        self.resume.is_none() && !self.latest
    }

    /// The first thing given that only the run of a task can use.
    pub(crate) fn of_a_task(&self) -> Option<&'static str> {
        let given = [
            ("a task", !self.task.is_empty()),
            ("--resume", self.resume.is_some()),
            ("--continue", self.latest),
            ("--preset", self.preset.is_some()),
            ("--json", self.json),
        ];
        given.into_iter().find_map(|(name, is_given)| is_given.then_some(name))
    }
}

#[derive(Debug, Args)]
#[group(multiple = false, conflicts_with_all = ["task", "json", "resume", "latest", "permission", "preset"])]
pub(crate) struct Dump {
    /// Print the composed entries as YAML, and start nothing
    #[arg(long)]
    pub(crate) dump_config: bool,

    /// Like --dump-config, for the bundles alone
    #[arg(long, conflicts_with_all = ["patches", "model", "max_steps"])]
    pub(crate) dump_default_config: bool,

    /// Print the JSON Schema of a patch file for this profile
    #[arg(long)]
    pub(crate) dump_schema: bool,
}
