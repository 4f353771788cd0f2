//! A researcher that gives each source to a subagent, all at once, and sums up what they find.
//!
//! It runs offline on a scripted model. For a real one, begin with `Harness::builder().model(..)`.

#![allow(clippy::print_stdout, reason = "an example shows its result")]

use dsh_prelude::subagents::{SubagentEnded, tree_idle};
use dsh_prelude::*;

const SOURCES: [(&str, &str); 3] = [
    ("tickets", "Most complaints are about late parcels."),
    ("depot log", "The northern depot has been short of drivers since May."),
    ("reviews", "Customers in the south are content."),
];

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Source {
    /// `tickets`, `depot log` or `reviews`.
    name: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let read = tool("read_source", "Read one source", |source: Source| async move {
        let found = SOURCES.iter().find(|(name, _)| *name == source.name);
        Ok(found.ok_or("there is no such source")?.1)
    });
    let harness = testing::harness(&ScriptedModel::from_fn(script))
        .bundle(subagents::bundle())
        .tool(read.side_effect_free())
        .build()
        .await?;

    // The budget covers the subagents too.
    let researcher = harness.agent().budget(Budget::new().steps_per_session(20)).await?;
    researcher.context().on(|ended: &SubagentEnded| {
        println!("[{}] {}", ended.start.label.as_deref().unwrap_or_default(), ended.result.output);
    })?;
    researcher.run("Why are our ratings falling? Give each source to a subagent.").await?;

    // Each subagent wakes the researcher when it has finished.
    tree_idle(&researcher).await;
    let answer = researcher.session().history().last().map(Message::text);
    println!("\n{}", answer.unwrap_or_default());
    harness.shutdown().await
}

/// Plays the researcher and its subagents.
fn script(request: &Request) -> ScriptedReply {
    let task = request.messages.get(0).map(Message::text).unwrap_or_default();
    let result = request.messages.iter().find_map(Message::tool_result);
    let delegate = |name| json!({ "description": name, "prompt": format!("Read: {name}") });
    let notices = request.messages.iter().filter(|it| it.source().kind() == "subagent-settled");
    match (task.strip_prefix("Read: "), result) {
        (Some(name), None) => ScriptedReply::call("read_source", json!({ "name": name })),
        (Some(_), Some(read)) => {
            ScriptedReply::text(read.content.iter().filter_map(Block::as_text).collect::<String>())
        }
        (None, None) => ScriptedReply::call("subagent", delegate("tickets"))
            .and_call("subagent", delegate("depot log"))
            .and_call("subagent", delegate("reviews")),
        (None, Some(_)) if notices.count() < SOURCES.len() => ScriptedReply::text("I am waiting."),
        (None, Some(_)) => {
            ScriptedReply::text("Parcels are late in the north, for lack of drivers.")
        }
    }
}
