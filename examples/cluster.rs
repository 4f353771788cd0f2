//! A client of a cluster. Each line of stdin, such as `chat-7: Where is my order?`, is a message to
//! that session. They run at once, on whichever `dsh --profile worker` is free, and wait if
//! there is none.
//!
//! It needs `DSH_POSTGRES_URL`, and `TEMPORAL_ADDRESS` unless Temporal is on this machine.

#![allow(clippy::print_stdout, reason = "an example shows its work")]

use std::io::read_to_string;
use std::process::ExitCode;

use dsh_prelude::postgres::{PostgresConfig, PostgresPlugin};
use dsh_prelude::temporal::{Cluster, RemoteAgent, TemporalConfig, TemporalPlugin};
use dsh_prelude::*;

#[tokio::main]
async fn main() -> Result<ExitCode, Error> {
    let lines = read_to_string(std::io::stdin())?;
    let harness = Harness::builder()
        .plugin(PostgresPlugin, PostgresConfig::default())
        .plugin(TemporalPlugin, TemporalConfig::default())
        .build()
        .await?;
    let (cluster, folder) = (harness.context().require::<Cluster>()?, std::env::current_dir()?);

    let turns = lines.lines().filter(|line| !line.trim().is_empty()).map(|line| {
        let (id, text) = line.split_once(':').unwrap_or(("example", line));
        let agent = cluster.agent(id.trim()).cwd(&folder);
        async move {
            let outcome = converse(&agent, text.trim()).await;
            match &outcome {
                Ok(reply) => println!("{}: {reply}", agent.id()),
                Err(error) => println!("{} failed with {}: {error}", agent.id(), error.code()),
            }
            outcome.is_ok()
        }
    });
    let replied: Vec<bool> = stream::iter(turns).buffer_unordered(1000).collect().await;
    harness.shutdown().await?;
    Ok(if replied.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Rejects each call that needs approval. A service would ask a person, in any process and later.
async fn converse(agent: &RemoteAgent, text: &str) -> Result<String, Error> {
    let mut reply = match agent.run(text).await {
        Err(error) if error.code() == code::SUSPENDED => String::new(),
        reply => return Ok(reply?.text),
    };
    while let Some(call) = agent.approvals().await?.first() {
        println!("{} asks for `{}` with {}", agent.id(), call.tool_name, call.arguments);
        match agent.answer(&call.id, false, "example").await {
            Err(error) if error.code() == code::SUSPENDED => {}
            next => reply = next?.map_or(reply, |next| next.text),
        }
    }
    Ok(reply)
}
