//! `Stop` and `SubagentStop`, whose block makes a turn go on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use dsh_agent_loop::TurnStopping;
use dsh_core::{Context, Error};
use dsh_llm::{Message, Role};
use parking_lot::Mutex;

use crate::NoticeKind;
use crate::dialect::Point;
use crate::likeness::AGENT_TYPE;
use crate::occasion::Occasion;
use crate::run::Hooks;

/// How often each set of hooks has blocked which turn. A set goes by its first file, so the count
/// outlasts a reload.
#[derive(Default)]
struct Blocks(Mutex<HashMap<Option<PathBuf>, (u32, u32)>>);

pub(super) fn listen(cx: &Context, hooks: &Arc<Hooks>) -> Result<(), Error> {
    let hooks = hooks.clone();
    cx.on_async(move |stopping| before_end(hooks.clone(), stopping)).map(drop)
}

async fn before_end(hooks: Arc<Hooks>, stopping: Arc<TurnStopping>) -> Result<Option<()>, Error> {
    let (agent, turn) = (&stopping.agent, stopping.turn);
    let point = if agent.parent().is_some() { Point::SubagentStop } else { Point::Stop };
    let occasion = Occasion::of_agent(point, agent, AGENT_TYPE).in_turn(turn, &stopping.cancel);
    if !hooks.any_for(&occasion) {
        return Ok(None);
    }
    let (blocks, set) =
        (agent.local::<Blocks>(), hooks.all.first().map(|it| it.source.path.clone()));
    let earlier = blocks.0.lock().get(&set).filter(|(of, _)| *of == turn).map_or(0, |it| it.1);
    let history = agent.session().history();
    let said = history.iter().rev().find(|it| it.role() == Role::Assistant).map(Message::text);
    let occasion = occasion.with("stop_hook_active", earlier > 0);
    let verdict = hooks.run(&occasion.with("last_assistant_message", said)).await?;
    if verdict.blocks.is_empty() || verdict.halt.is_some() {
        return Ok(None);
    }
    if earlier >= hooks.limits.stop_blocks {
        let text = format!(
            "a {point} hook is overruled after {earlier} blocks in one turn; have it check \
             `stop_hook_active`, or raise `maxStopBlocks`"
        );
        NoticeKind::Failed.tell(agent.context(), text);
        return Ok(None);
    }
    blocks.0.lock().insert(set, (turn, earlier + 1));
    verdict.blocks.into_iter().chain(verdict.context).try_for_each(|it| agent.steer(it))?;
    Ok(None)
}
