//! The loop is a plugin. This one searches before the model is asked, and then asks it once.

#![allow(clippy::print_stdout, reason = "an example shows its work")]

use dsh_prelude::*;

struct RetrieveThenAnswer;

#[async_trait]
impl Driver for RetrieveThenAnswer {
    async fn step(&self, turn: &mut Turn) -> Result<Flow, EndReason> {
        let is_first = turn.steps() == 0;
        let mut step = turn.open_step().await?;
        let reply = if is_first {
            let turn = step.turn();
            let question = turn.agent().session().history().last().map(Message::text);
            let arguments = json!({ "query": question }).to_string();
            let search = ToolCall::new(format!("search-{}", turn.number()), "search", arguments);
            step.say(vec![Block::ToolCall(search)])?
        } else {
            step.request().await?
        };
        // Policies, budgets, retries and the log apply to any driver.
        step.run_tools(&reply).await?;
        step.close().await
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Search {
    query: String,
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let search = tool("search", "Search the handbook", |search: Search| async move {
        Ok(format!("Top hit for {:?}: returns are free for 30 days.", search.query))
    });
    let model = ScriptedModel::new([ScriptedReply::text("Yes, for 30 days.")]);
    let harness = testing::harness(&model).tool(search).driver(RetrieveThenAnswer).build().await?;

    let agent = harness.agent().await?;
    let reply = agent.run("Are returns free?").await?;
    println!("{reply} ({} steps, {} model request)", reply.steps, model.requests().len());
    assert_eq!((reply.steps, model.requests().len()), (2, 1));
    testing::check_log(agent.session()).await?;
    harness.shutdown().await
}
