//! An agent on rig with `read` and `bash`. Only the limit on turns differs from rig's defaults.

use std::error::Error;
use std::process::Command;
use std::{env, fs};

use futures::TryStreamExt;
use rig::prelude::*;
use rig::providers::openai::{OpenAIConfig, wire};
use rig::rig_tool;
use rig::tool::ToolExecutionError as Failure;

/// More than the longest workload takes.
const TURNS: usize = 1000;

#[rig_tool(description = "Give the text of a file")]
fn read(file_path: String) -> Result<String, Failure> {
    let text = fs::read_to_string(&file_path).map_err(Failure::from_error)?;
    Ok(text)
}

#[rig_tool(description = "Give what a shell command prints")]
fn bash(command: String) -> Result<String, Failure> {
    let ended =
        Command::new("bash").arg("-c").arg(command).output().map_err(Failure::from_error)?;
    String::from_utf8(ended.stdout).map_err(Failure::from_error)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let task = env::args().nth(1).ok_or("usage: agent-on-rig TASK")?;
    let server = env::var("DEEPSEEK_BASE_URL")?;
    let config = OpenAIConfig::from_env_with(&wire::DEEPSEEK)?.with_base_url(server);
    let model = config.client().chat("deepseek-flash");
    let agent = AgentBuilder::new(model).tool(Read).tool(Bash).build();

    let mut items = agent.prompt(task).max_turns(TURNS).stream();
    while let Some(item) = items.try_next().await? {
        let MultiTurnStreamItem::FinalResponse(answer) = item else { continue };
        println!("{}", answer.output());
    }
    Ok(())
}
