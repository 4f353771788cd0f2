//! The plugins that an agent has mounted in its own scope. Its log says which they are.

use std::collections::BTreeMap;
use std::sync::Arc;

use dsh_agent_loop::{Agent, AgentCreated, AgentOpening, SystemPrompt};
use dsh_core::{Context, Effect, Error};
use dsh_session::{Cache, LogEvent, Projection, SessionEvent};
use dsh_tools::{Tools, ToolsChanged};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::declared::{check_name, invalid, unknown};
use crate::problem::Problem;
use crate::tool::ScriptTool;
use crate::version::{Current, Origin, Version};
use crate::{ScriptFailed, ScriptPluginsConfig, listeners};

/// Each has an engine of its own.
const MAX_MOUNTED: usize = 8;

/// The agent mounted a script plugin of its own.
#[derive(Serialize, Deserialize)]
struct Mounted {
    id: String,
    code: String,
}

impl LogEvent for Mounted {
    const TYPE: &'static str = "cordis/mounted";
}

/// A script plugin that the agent had mounted is gone.
#[derive(Serialize, Deserialize)]
struct Unmounted {
    id: String,
}

impl LogEvent for Unmounted {
    const TYPE: &'static str = "cordis/unmounted";
}

/// Each plugin with the `seq` of its mounting, oldest first.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Logged(Vec<(u64, Arc<Mounted>)>);

impl Projection for Logged {
    const CACHE: Option<Cache<Self>> = Some(Cache::new("cordis/mounted", 1));

    fn apply(&mut self, event: &SessionEvent) {
        if let Some(new) = event.get::<Mounted>() {
            self.0.retain(|(_, old)| old.id != new.id);
            self.0.push((event.seq, Arc::new(new)));
        } else if let Some(Unmounted { id }) = event.get() {
            self.0.retain(|(_, old)| old.id != id);
        }
    }
}

/// One of an agent's plugins.
#[derive(Clone)]
pub(crate) struct Mount {
    pub(crate) id: String,
    pub(crate) code: String,
    /// Its registrations, or why it was not restored.
    pub(crate) effect: Result<Effect, Error>,
}

#[derive(Default)]
struct Mounts(Mutex<BTreeMap<String, Mount>>);

/// What an opening agent has loaded and not yet registered.
#[derive(Default)]
struct Restoring(Mutex<Vec<(Arc<Mounted>, Loaded)>>);

type Loaded = Result<Version, Problem>;

pub(crate) fn list(agent: &Agent) -> Vec<Mount> {
    agent.local::<Mounts>().0.lock().values().cloned().collect()
}

/// Gives the names of the new tools.
pub(crate) async fn mount(
    agent: &Agent,
    id: String,
    code: String,
    limits: ScriptPluginsConfig,
) -> Result<Vec<String>, Error> {
    let (cx, others) = (agent.context(), list(agent));
    check_name(&id, others.iter().map(|other| &other.id))?;
    if others.len() >= MAX_MOUNTED {
        return Err(invalid(format!("an agent can have {MAX_MOUNTED} plugins; unmount one first")));
    }
    let mounted = Mounted { id, code };
    let refusal = |problem: Problem| problem.refusal(&mounted.id);
    let version = load(&mounted, limits).await.map_err(refusal)?;
    let names: Vec<_> = version.declared.tools.iter().map(|tool| tool.name.clone()).collect();
    let services = || Ok::<_, Error>((cx.require::<Tools>()?, cx.require::<SystemPrompt>()?));
    let (tools, prompt) = cx.settled(services).await??;
    let seen = tools.view(cx);
    if let Some(name) = names.iter().find(|name| seen.is_registered(name)) {
        return Err(refusal(version.blame(name, invalid(format!("the name `{name}` is taken")))));
    }
    let effect = cx.effect(|cx| {
        register(cx, agent, version, tools, &prompt)?;
        agent.session().append(&mounted).map(drop)
    })?;
    keep(agent, &mounted, Ok(effect));
    Ok(names)
}

pub(crate) fn unmount(agent: &Agent, id: &str) -> Result<(), Error> {
    let mounts = agent.local::<Mounts>();
    let mount = mounts.0.lock().get(id).cloned().ok_or_else(|| unknown(id))?;
    agent.session().append(&Unmounted { id: id.into() })?;
    mounts.0.lock().remove(id);
    mount.effect.iter().for_each(|effect| drop(effect.dispose()));
    Ok(())
}

/// Scripts load while an agent opens, and register once its preset and the host's options have.
pub(crate) fn restore_on_opening(cx: &Context, limits: ScriptPluginsConfig) -> Result<(), Error> {
    cx.on_async(move |opening: Arc<AgentOpening>| async move {
        load_logged(&opening.agent, limits).await
    })?;
    cx.on(|created: &AgentCreated| {
        let loaded = std::mem::take(&mut *created.agent.local::<Restoring>().0.lock());
        for (mounted, version) in loaded {
            restore(&created.agent, &mounted, version);
        }
    })?;
    Ok(())
}

async fn load_logged(agent: &Agent, limits: ScriptPluginsConfig) -> Result<(), Error> {
    let session = agent.session();
    if session.next_seq() == 0 {
        return Ok(());
    }
    // A forked child has its parent's plugins through its scope already.
    let own_from = agent.parent().and(session.header().seed_length).unwrap_or(0);
    let Logged(logged) = session.project().await?;
    for (_, mounted) in logged.into_iter().filter(|(seq, _)| *seq >= own_from).take(MAX_MOUNTED) {
        let version = load(&mounted, limits).await;
        agent.local::<Restoring>().0.lock().push((mounted, version));
    }
    Ok(())
}

/// Without a plugin, the agent has just what the host gave it, so a failure does not stop it.
fn restore(agent: &Agent, mounted: &Mounted, version: Loaded) {
    let registering = |version| {
        agent.context().effect(|cx| {
            register(cx, agent, version, cx.require()?, &*cx.require::<SystemPrompt>()?)
        })
    };
    let effect = version.and_then(|version| Ok(registering(version)?)).map_err(|problem| {
        let (id, line) = (mounted.id.clone(), problem.line);
        ScriptFailed { error: problem.refusal(&id), id, file: None, line }.report(agent.context())
    });
    keep(agent, mounted, effect);
}

async fn load(Mounted { id, code }: &Mounted, limits: ScriptPluginsConfig) -> Loaded {
    Version::load(id, Origin::Agent(id.clone()), code, &Value::Null, limits).await
}

fn keep(agent: &Agent, Mounted { id, code }: &Mounted, effect: Result<Effect, Error>) {
    let mount = Mount { id: id.clone(), code: code.clone(), effect };
    agent.local::<Mounts>().0.lock().insert(id.clone(), mount);
}

fn register(
    cx: &Context,
    agent: &Agent,
    version: Version,
    tools: Arc<Tools>,
    prompt: &SystemPrompt,
) -> Result<(), Error> {
    let current = Current::new(version);
    let declared = &current.get().declared;
    listeners::register(cx, &current)?;
    let prefix = format!("cordis:{}:{}", agent.ancestors().count(), current.id());
    declared.add_sections(cx, prompt, &prefix)?;
    let (seen, mut offered) = (tools.view(cx), Vec::new());
    for tool in declared.tools.iter().filter(|tool| !seen.is_registered(&tool.name)) {
        offered.push((tool.name.clone(), tools.register(cx, ScriptTool::new(tool, &current))?));
    }
    give_way(cx, tools, offered)
}

/// Withdraws a tool once the host has one of its name, which the agent's nearer one would hide.
fn give_way(cx: &Context, tools: Arc<Tools>, offered: Vec<(String, Effect)>) -> Result<(), Error> {
    let beside = cx.open_scope()?;
    beside.set_parent(cx.scope().and_then(|own| own.parent()).as_ref())?;
    let withdraw = Arc::new(move || {
        let inherited = tools.view(beside.context());
        let clashing = offered.iter().filter(|(name, _)| inherited.is_registered(name));
        clashing.for_each(|(_, effect)| drop(effect.dispose()));
    });
    let on_change = withdraw.clone();
    cx.on(move |_: &ToolsChanged| on_change())?;
    withdraw();
    Ok(())
}
