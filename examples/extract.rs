//! Turns many documents into typed records, four at a time, and keeps no session. It uses the model
//! that `DSH_MODEL` names, such as `ollama/qwen3`, and a scripted one otherwise.

#![allow(clippy::print_stdout, reason = "an example shows its work")]

use dsh_prelude::*;

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Delivery {
    /// What arrived, in the plural.
    item: String,
    /// How many of them.
    count: u32,
}

const NOTES: [&str; 5] = [
    "The morning van brought 12 lamps",
    "Left at the back door: 40 chairs",
    "Signed for 7 tables",
    "A day late, but we now have the 250 plates",
    "One crate, which held 96 spoons",
];

#[tokio::main]
async fn main() -> Result<(), Error> {
    let harness = with_model(Harness::builder()).prompt("You read delivery notes.").build().await?;
    let read = |note: &'static str| {
        let is_quoted = move |found: &Delivery| match note.contains(&found.count.to_string()) {
            true => Ok(()),
            false => Err(format!("the note does not have the number {}", found.count)),
        };
        harness.ask(note).check(is_quoted).into_future()
    };

    let (mut answers, mut tokens) = (stream::iter(NOTES).map(read).buffered(4), 0);
    while let Some(answer) = answers.next().await {
        let answer = answer?;
        println!("{:>4} {}", answer.count, answer.item);
        tokens += answer.reply.usage.total();
    }
    println!("That took {tokens} tokens.");
    drop(answers);
    harness.shutdown().await
}

fn with_model(builder: HarnessBuilder) -> HarnessBuilder {
    if let Some(model) = Environment::process().var("DSH_MODEL") {
        return builder.model(model);
    }
    println!("Using the scripted model. Set DSH_MODEL for a real one.");
    let model = ScriptedModel::from_fn(|request| {
        let note = request.messages.get(0).map(Message::text).unwrap_or_default();
        let mut words = note.rsplit(' ');
        let (item, count) = (words.next(), words.next().and_then(|word| word.parse::<u32>().ok()));
        let answer = ScriptedReply::call("final_answer", json!({ "item": item, "count": count }));
        answer.with_usage(note.len() as u64, 10)
    });
    builder.adapter("scripted", model).model("scripted/demo")
}
