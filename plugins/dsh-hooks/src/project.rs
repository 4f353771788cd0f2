//! The hooks that an agent's working folder names.

use std::path::PathBuf;
use std::sync::Arc;

use dsh_agent_loop::AgentOpening;
use dsh_core::{Context, Error, Plugin, blocking, user_file};
use dsh_trust::Trust;

use crate::dialect::Dialect;
use crate::file::HookFile;
use crate::hook::Source;
use crate::run::Limits;
use crate::{NoticeKind, ProjectHooksConfig, points};

const FILES: [(&str, Dialect); 3] = [
    (".claude/settings.json", Dialect::ClaudeCode),
    (".claude/settings.local.json", Dialect::ClaudeCode),
    (".codex/hooks.json", Dialect::Codex),
];

/// The plugin `hooks-project`. A top-level agent that opens in a [trusted](Trust) folder keeps that
/// folder's hooks, for itself and its children, until it unloads.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProjectHooksPlugin;

impl Plugin for ProjectHooksPlugin {
    const NAME: &'static str = "hooks-project";
    type Config = ProjectHooksConfig;
    type Inject = Arc<Trust>;

    async fn apply(
        &self,
        cx: &Context,
        config: ProjectHooksConfig,
        trust: Arc<Trust>,
    ) -> Result<(), Error> {
        FILES.iter().try_for_each(|(name, _)| trust.declare(cx, name).map(drop))?;
        let limits = config.limits();
        cx.on_async(move |opening| equip(trust.clone(), limits, opening)).map(drop)
    }
}

async fn equip(trust: Arc<Trust>, limits: Limits, opening: Arc<AgentOpening>) -> Result<(), Error> {
    let (agent, cx) = (&opening.agent, opening.agent.context());
    let Some(folder) = agent.session().header().cwd.clone().filter(|_| agent.parent().is_none())
    else {
        return Ok(());
    };
    let (mut hooks, mut disabled) = (Vec::new(), None);
    for (name, dialect) in files_about_hooks(folder.clone()).await? {
        let trusted = trust.read(cx, &folder, name).await.unwrap_or_else(|error| {
            NoticeKind::Failed.tell(cx, format!("{error}; the hooks in {name} will not run"));
            Vec::new()
        });
        for file in trusted {
            let file = HookFile::load(cx, Source::new(dialect, file.path), Ok(file.text));
            disabled = file.disables.filter(|_| dialect == Dialect::ClaudeCode).or(disabled);
            hooks.extend(file.hooks);
        }
    }
    hooks.retain(|hook| disabled != Some(true) || hook.source.dialect == Dialect::Codex);
    points::listen(cx, hooks, limits)
}

/// Most settings files hold no hook, and nobody should be asked to trust those.
async fn files_about_hooks(folder: PathBuf) -> Result<Vec<(&'static str, Dialect)>, Error> {
    let is_about_hooks = move |(name, _): &(&str, Dialect)| {
        let path = folder.join(name);
        let text = || user_file::text(&user_file::read(&path)?);
        !(path.is_file() && text().is_ok_and(|text| has_no_hooks(&text)))
    };
    blocking(move || Ok(FILES.into_iter().filter(is_about_hooks).collect())).await
}

fn has_no_hooks(text: &str) -> bool {
    let text = String::from_iter(text.split_whitespace()).to_lowercase();
    let text = text.replace(r#""hooks":{}"#, "").replace(r#""disableallhooks":false"#, "");
    !text.contains(r#""hooks""#) && !text.contains(r#""disableallhooks""#)
}
