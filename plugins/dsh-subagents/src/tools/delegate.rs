//! The tool that starts a child.

use std::sync::Arc;

use dsh_agent_loop::Agent;
use dsh_core::{Context, Error, Plugin};
use dsh_interaction::register_confined_tool;
use dsh_tools::{Access, CallContext, Restriction, ToolError, Tools, tool_with_context};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::child::own;
use crate::provider::{FORK, SPAWN};
use crate::{AgentOptions, Delegation, SubagentResult, Subagents, code};

/// The plugin `tool-subagent`: one tool for one provider. Mount it once for each.
#[derive(Clone, Copy, Debug, Default)]
pub struct SubagentToolPlugin;

/// The config of [`SubagentToolPlugin`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SubagentToolConfig {
    /// The provider's name.
    pub provider: String,
    /// The tool's name.
    #[serde(default = "usual_name")]
    pub tool_name: String,
    /// What kind of child a call in the background starts.
    #[serde(default)]
    pub background_mode: BackgroundMode,
    /// How deep children may nest, in place of the service's limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_depth: Option<MaxDepth>,
    /// Who the children are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub persona: Option<String>,
    /// Which of the parent's tools they see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_filter: Option<Restriction>,
    /// Where their model differs from the parent's.
    #[serde(default)]
    pub agent_options: AgentOptions,
}

fn usual_name() -> String {
    "subagent".into()
}

impl SubagentToolConfig {
    /// A tool of this name for this provider.
    pub fn new(provider: &str, tool_name: &str, background_mode: BackgroundMode) -> Self {
        let (provider, tool_name) = (provider.into(), tool_name.into());
        let (max_depth, persona, tool_filter, agent_options) = Default::default();
        Self {
            provider,
            tool_name,
            background_mode,
            max_depth,
            persona,
            tool_filter,
            agent_options,
        }
    }

    /// Sets how deep children may nest.
    #[must_use]
    pub fn max_depth(self, depth: u32) -> Self {
        Self { max_depth: Some(MaxDepth::Limit(depth)), ..self }
    }

    fn description(&self) -> String {
        let knowledge = match self.provider.as_str() {
            FORK => "It knows this conversation up to, but not including, the current turn.",
            SPAWN => "It has your tools but cannot see this conversation.",
            _ => "It cannot see this conversation.",
        };
        let timing = match self.background_mode {
            BackgroundMode::Continuable => {
                "By default it runs in the background: you get its id now and its answer in a \
                 later message, so end your turn if you have nothing else to do."
            }
            BackgroundMode::OneShot => "By default the call waits, and gives its answer.",
        };
        format!(
            "Hand a self-contained task to a subagent, whose work stays out of your context. \
             {knowledge} {timing} Several calls in one reply run at the same time."
        )
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a depth of 0 or more, or `provider-managed`")]
enum MaxDepth {
    Limit(u32),
    Unset(ProviderManaged),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum ProviderManaged {
    ProviderManaged,
}

/// What kind of child a call in the background starts. A call that waits starts a one-shot child.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BackgroundMode {
    /// A one-shot child, as a job. Calls wait by default.
    #[default]
    OneShot,
    /// A continuable child. Calls run in the background by default.
    Continuable,
}

impl Plugin for SubagentToolPlugin {
    const NAME: &'static str = "tool-subagent";
    type Config = SubagentToolConfig;
    type Inject = (Arc<Tools>, Arc<Subagents>);

    async fn apply(
        &self,
        cx: &Context,
        config: SubagentToolConfig,
        (tools, subagents): Self::Inject,
    ) -> Result<(), Error> {
        let (name, description) = (config.tool_name.clone(), config.description());
        let body = move |args, call| delegate(subagents.clone(), config.clone(), args, call);
        let tool = tool_with_context(name, description, body).access(|_| Access::none());
        // Plan mode binds a child in this process, and the service refuses any other.
        register_confined_tool(&tools, cx, tool).map(drop)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The task in three to five words, for people.
    description: String,
    /// The whole task: all that it needs to know, and what it should answer.
    prompt: String,
    /// Whether to go on without waiting for the answer.
    run_in_background: Option<bool>,
}

async fn delegate(
    subagents: Arc<Subagents>,
    config: SubagentToolConfig,
    args: Args,
    call: CallContext,
) -> Result<String, ToolError> {
    super::require_text("prompt", &args.prompt)?;
    let parent = own(call.context())?;
    let mut asked = Delegation::new(config.provider, args.prompt).label(args.description);
    (asked.persona, asked.tool_filter) = (config.persona, config.tool_filter);
    asked.agent_options = config.agent_options;
    if let Some(MaxDepth::Limit(depth)) = config.max_depth {
        asked.max_depth = Some(depth);
    }
    match (config.background_mode, args.run_in_background) {
        (BackgroundMode::Continuable, None | Some(true)) => {
            Ok(format!("started subagent {}", subagents.start_continuable(&parent, asked).await?))
        }
        (BackgroundMode::OneShot, Some(true)) => start_job(&subagents, &parent, asked, &call).await,
        _ => match subagents.run(&parent, asked.cancel(call.cancel_token())).await? {
            result if result.is_completed() => Ok(answer(result)),
            result => Err(ToolError::new(code::SUBAGENT_FAILED, answer(result))),
        },
    }
}

fn answer(result: SubagentResult) -> String {
    match result.output.as_str() {
        "" => format!("the subagent {} without saying anything", result.ending()),
        _ if result.is_completed() => result.output,
        partial => format!("the subagent {}. It had said:\n{partial}", result.ending()),
    }
}

#[cfg(feature = "jobs")]
async fn start_job(
    subagents: &Subagents,
    parent: &Agent,
    asked: Delegation,
    call: &CallContext,
) -> Result<String, ToolError> {
    use dsh_workspace::jobs::{JobEnd, Jobs};

    let job = Jobs::reserve_for(call, "subagent", asked.label.as_deref().unwrap_or_default())?;
    let cancel = asked.cancel.clone();
    let mut run = subagents.start(parent, asked).await?.into_future();
    let id = job.run(|output| async move {
        let result = match output.killed().run_until_cancelled(&mut run).await {
            Some(result) => result,
            None => {
                cancel.cancel();
                run.await
            }
        };
        let end = if result.is_completed() { JobEnd::completed } else { JobEnd::failed };
        let end = end(format!("the subagent {}", result.ending()));
        output.write(&answer(result));
        end
    });
    Ok(format!("started the job {id}; `job_output` gives the subagent's answer"))
}

#[cfg(not(feature = "jobs"))]
async fn start_job(
    _: &Subagents,
    _: &Agent,
    _: Delegation,
    _: &CallContext,
) -> Result<String, ToolError> {
    let message = "this subagent cannot run in the background; leave out `run_in_background`";
    Err(ToolError::new(code::UNSUPPORTED_CAPABILITY, message))
}
