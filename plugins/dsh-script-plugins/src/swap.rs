//! Puts one version of a script in the place of another, with no moment between them.
//!
//! Listeners stay registered, and ask whichever version is current. Tools and sections belong to a
//! child fiber: while that restarts, the kernel holds back every call and step.

use std::sync::Arc;

use dsh_agent_loop::SystemPrompt;
use dsh_core::{Context, Error, Fiber, Plugin};
use dsh_tools::{AnyTool, Tools};
use parking_lot::Mutex;

use crate::declared::ToolDeclaration;
use crate::listeners;
use crate::problem::Problem;
use crate::tool::ScriptTool;
use crate::version::{Current, Version};

/// A script file that is mounted.
pub(crate) struct Running {
    state: Arc<State>,
    fiber: Fiber<()>,
}

struct State {
    current: Current,
    /// The version to try at the next restart.
    wanted: Mutex<Option<Arc<Version>>>,
    /// Why the last try failed.
    refusal: Mutex<Option<Problem>>,
    /// A tool whose declaration is unchanged stays the same value, so that the pipeline still runs
    /// a call that was approved before the swap.
    offered: Mutex<Vec<(ToolDeclaration, AnyTool)>>,
}

impl Running {
    pub(crate) async fn start(cx: &Context, version: Version) -> Result<Self, Problem> {
        let (wanted, refusal, offered) = Default::default();
        let state = Arc::new(State { current: Current::new(version), wanted, refusal, offered });
        let fiber = cx.mount(Registrations(state.clone()), ())?;
        let running = Self { state, fiber };
        if let Err(problem) = running.outcome().await {
            running.fiber.dispose().await;
            return Err(problem);
        }
        listeners::register(cx, &running.state.current)?;
        Ok(running)
    }

    /// On a failure the old version is still in place.
    pub(crate) async fn swap(&self, version: Version) -> Result<(), Problem> {
        *self.state.wanted.lock() = Some(Arc::new(version));
        self.fiber.restart();
        self.outcome().await
    }

    async fn outcome(&self) -> Result<(), Problem> {
        let started = self.fiber.wait().await;
        let refusal = self.state.refusal.lock().take();
        refusal.map_or(started.map(drop).map_err(Problem::from), Err)
    }
}

struct Registrations(Arc<State>);

impl Plugin for Registrations {
    const NAME: &'static str = "script";
    type Config = ();
    type Inject = ();

    async fn apply(&self, cx: &Context, (): (), (): ()) -> Result<(), Error> {
        let wanted = self.0.wanted.lock().take();
        if let Some(wanted) = wanted
            && self.0.adopt(cx, wanted).await.is_ok()
        {
            return Ok(());
        }
        self.0.adopt(cx, self.0.current.get()).await
    }

    fn name(&self) -> &str {
        self.0.current.id()
    }
}

impl State {
    /// Registers all of a version and makes it current, or else leaves nothing of it.
    async fn adopt(&self, cx: &Context, version: Arc<Version>) -> Result<(), Error> {
        let registering = |cx| {
            std::future::ready(self.register(&cx, &version).map_err(|problem| {
                self.refusal.lock().get_or_insert(problem).clone().refusal(&version.origin)
            }))
        };
        cx.effect_async(registering).await?;
        self.current.set(version);
        Ok(())
    }

    fn register(&self, cx: &Context, version: &Version) -> Result<(), Problem> {
        let (tools, before) = (cx.require::<Tools>()?, self.offered.lock().clone());
        let mut offered = Vec::new();
        for declared in &version.declared.tools {
            let kept = before.iter().find(|(old, _)| old == declared).map(|(_, tool)| tool.clone());
            let tool = kept.unwrap_or_else(|| ScriptTool::new(declared, &self.current).into());
            tools.register(cx, tool.clone()).map_err(|it| version.blame(&declared.name, it))?;
            offered.push((declared.clone(), tool));
        }
        let prefix = format!("script:{}", self.current.id());
        version.declared.add_sections(cx, &*cx.require::<SystemPrompt>()?, &prefix)?;
        *self.offered.lock() = offered;
        Ok(())
    }
}
