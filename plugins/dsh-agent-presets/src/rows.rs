//! Plugins that are meant for a preset, or for one agent.

use std::sync::Arc;

use dsh_agent_loop::{Section, SystemPrompt};
use dsh_core::code::INVALID_CONFIG;
use dsh_core::{Context, Error, Plugin};
use dsh_tools::code::INVALID_RESTRICTION;
use dsh_tools::{Restriction, Tools};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The plugin `persona`: takes the place of the harness's persona in a preset's or an agent's scope.
#[derive(Clone, Copy, Debug, Default)]
pub struct PersonaPlugin;

/// The config of [`PersonaPlugin`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PersonaConfig {
    /// Who the agent is. `{{model}}`, `{{provider}}` and `{{cwd}}` are filled in.
    pub text: String,
    /// Whether the text is the whole system prompt.
    #[serde(default)]
    pub complete: bool,
    /// `false` keeps runtime contexts, such as the date, from the model.
    pub include_runtime_context: Option<bool>,
}

impl PersonaConfig {
    /// This text, beside the rest of the prompt.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), complete: false, include_runtime_context: None }
    }
}

impl Plugin for PersonaPlugin {
    const NAME: &'static str = "persona";
    type Config = PersonaConfig;
    type Inject = Arc<SystemPrompt>;

    async fn apply(
        &self,
        cx: &Context,
        config: PersonaConfig,
        prompt: Arc<SystemPrompt>,
    ) -> Result<(), Error> {
        if cx.scope().is_none() {
            let message =
                "it belongs in a preset; for all agents, set `persona` of `system-prompt`";
            return Err(Error::new(INVALID_CONFIG, message));
        }
        let persona = Section::persona(config.text).template();
        prompt.section(cx, if config.complete { persona.complete() } else { persona })?;
        if config.include_runtime_context == Some(false) {
            prompt.hide_runtime_contexts(cx)?;
        }
        Ok(())
    }
}

/// The plugin `tool-restriction`: hides some of the harness's tools. A preset's own stay.
#[derive(Clone, Copy, Debug, Default)]
pub struct RestrictionPlugin;

struct Named(Restriction);

impl Plugin for RestrictionPlugin {
    const NAME: &'static str = "tool-restriction";
    type Config = Restriction;
    type Inject = Arc<Tools>;

    async fn apply(
        &self,
        cx: &Context,
        restriction: Restriction,
        tools: Arc<Tools>,
    ) -> Result<(), Error> {
        cx.register(cx.fiber().name(), Named(restriction.clone()))?;
        tools.restrict(cx, restriction).map(drop)
    }
}

/// A misspelt name would hide nothing, and cannot be told from a late tool while entries start.
pub(crate) fn check_restrictions(harness: &Context, preset: &Context) -> Result<(), Error> {
    let (restrictions, tools) = (preset.registered::<Named>(), harness.require::<Tools>()?);
    let view = tools.view(harness);
    restrictions.all().try_for_each(|(_, entry, Named(restriction))| {
        restriction.names().find(|name| !view.is_registered(name)).map_or(Ok(()), |name| {
            let message = format!("entry `{entry}`: the harness has no tool `{name}` to restrict");
            Err(Error::new(INVALID_RESTRICTION, message))
        })
    })
}
