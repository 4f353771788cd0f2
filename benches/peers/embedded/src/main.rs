//! An agent on `dsh-prelude` at its default features, with `read` and `bash`.

use std::process::Command;
use std::{env, fs};

use dsh_prelude::{Harness, tool};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Read {
    file_path: String,
}

#[derive(Deserialize, JsonSchema)]
struct Bash {
    command: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let task = env::args().nth(1).ok_or("usage: agent-on-dsh TASK")?;
    let read = tool("read", "Give the text of a file", |args: Read| async move {
        Ok(fs::read_to_string(args.file_path)?)
    });
    let bash = tool("bash", "Give what a shell command prints", |args: Bash| async move {
        let ended = Command::new("bash").arg("-c").arg(args.command).output()?;
        Ok(String::from_utf8(ended.stdout)?)
    });
    let harness = Harness::builder().tool(read).tool(bash).build().await?;
    println!("{}", harness.agent().await?.run(task).await?);
    Ok(harness.shutdown().await?)
}
