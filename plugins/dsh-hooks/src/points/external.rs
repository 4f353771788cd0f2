//! `SubagentStart` and `SubagentStop` for a child in another program, which hooks can only observe.

use std::sync::Arc;

use dsh_agent_loop::Agents;
use dsh_core::{Context, Error};
use dsh_subagents::{SubagentEnded, SubagentStarted};

use crate::dialect::Point;
use crate::likeness::AGENT_TYPE;
use crate::occasion::Occasion;
use crate::run::Hooks;

/// The providers whose children are agents of this harness, and send events of their own.
const IN_PROCESS: [&str; 2] = ["spawn", "fork"];

pub(super) fn listen(cx: &Context, hooks: &Arc<Hooks>) -> Result<(), Error> {
    let (own, all) = (cx.clone(), hooks.clone());
    cx.on(move |run: &SubagentStarted| observe(&all, occasion(&own, Point::SubagentStart, run)))?;
    let (own, all) = (cx.clone(), hooks.clone());
    cx.on(move |end: &SubagentEnded| {
        let stop = occasion(&own, Point::SubagentStop, &end.start).map(|stop| {
            stop.with("stop_hook_active", false).with("last_assistant_message", &*end.result.output)
        });
        observe(&all, stop)
    })?;
    Ok(())
}

fn occasion(cx: &Context, point: Point, run: &SubagentStarted) -> Option<Occasion> {
    let parent = cx.get::<Agents>()?.get(&run.parent_id)?;
    let is_external = !IN_PROCESS.contains(&run.provider.as_str());
    is_external.then(|| Occasion::of_agent(point, &parent, AGENT_TYPE).about_child(&run.child_id))
}

fn observe(hooks: &Arc<Hooks>, occasion: Option<Occasion>) -> Result<(), Error> {
    let Some(occasion) = occasion.filter(|occasion| hooks.any_for(occasion)) else { return Ok(()) };
    let (cx, hooks) = (occasion.cx.clone(), hooks.clone());
    cx.spawn(async move { _ = hooks.run(&occasion).await }).map(drop)
}
