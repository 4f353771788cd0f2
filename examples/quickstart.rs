//! An agent with one tool. It uses a real model if `DEEPSEEK_API_KEY` or `DEEPSEEK_BASE_URL` is
//! set, and a scripted one otherwise. The tool, the loop and the log are real either way.

#![allow(clippy::print_stdout, reason = "an example shows its work")]

use dsh_prelude::*;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    /// The number on the receipt.
    id: u64,
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let track = tool("track", "Find where an order is", |order: Order| async move {
        match order.id {
            7 => Ok("It left the depot and arrives on Friday."),
            id => Err(format!("there is no order {id}").into()),
        }
    });
    let harness = with_model(Harness::builder())
        .prompt("You help the customers of a shop. Be brief.")
        .tool(track)
        .budget(Budget::new().steps_per_turn(8))
        .build()
        .await?;

    let agent = harness.agent().await?;
    let reply = agent.run("Where is order 7?").await?;
    println!("\n{reply}\n\nThe log, without chunks:");
    for event in agent.session().events().await? {
        if !matches!(event.payload, Payload::AssistantChunk { .. }) {
            println!("{:>5} {}", event.seq, event.kind());
        }
    }
    harness.shutdown().await
}

fn with_model(builder: HarnessBuilder) -> HarnessBuilder {
    let environment = Environment::process();
    match (environment.var("DEEPSEEK_API_KEY"), environment.var("DEEPSEEK_BASE_URL")) {
        (Some(_), _) => {
            println!("Using deepseek-official/deepseek-flash.");
            builder
        }
        (None, Some(url)) => {
            println!("Using the server at DEEPSEEK_BASE_URL, without a key.");
            builder.provider(Provider::new("local").base_url(url)).model("local/deepseek-flash")
        }
        (None, None) => {
            println!("Using the scripted model. Set DEEPSEEK_API_KEY for a real one.");
            let model = ScriptedModel::from_fn(|request| {
                match request.messages.last().and_then(Message::tool_result) {
                    None => ScriptedReply::call("track", json!({ "id": 7 })),
                    Some(result) => ScriptedReply::text(format!("I checked. {}", result.text())),
                }
            });
            builder.adapter("scripted", model).model("scripted/demo")
        }
    }
}
