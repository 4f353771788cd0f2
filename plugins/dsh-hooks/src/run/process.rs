//! One hook's process.

use std::future::pending;
use std::time::Duration;

use dsh_core::Error;
use dsh_workspace::Shell;
use dsh_workspace::subprocess::{ProcessOptions, ProcessOutput, RunLimits};
use tokio::io::AsyncWriteExt;

use super::command;
use crate::dialect::Dialect;
use crate::hook::Hook;
use crate::occasion::Occasion;

/// Of each stream. An `updatedInput` may hold a whole file.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

pub(super) async fn run(
    hook: &Hook,
    occasion: &Occasion,
    timeout: Duration,
) -> Result<ProcessOutput, Error> {
    let (input, cx) = (occasion.stdin(hook)?, &occasion.cx);
    let mut options = ProcessOptions::new(occasion.cwd()?, None);
    options.project_env = false;
    if hook.source.dialect == Dialect::ClaudeCode {
        let project = hook.source.project_dir.clone().map_or_else(|| occasion.project_dir(), Ok)?;
        let root = hook.source.plugin_root.clone().map(|root| ("CLAUDE_PLUGIN_ROOT", root));
        let folders = root.into_iter().chain([("CLAUDE_PROJECT_DIR", project)]);
        options
            .env
            .extend(folders.map(|(name, path)| (name.into(), path.to_string_lossy().into())));
    }
    let starting = async {
        let shell = cx.settled(|| cx.require::<dyn Shell>()).await??;
        let line = command::line(hook, shell.language(), &options.env);
        shell.start_piped(&line, options).await
    };
    let Some(started) = occasion.cancel.run_until_cancelled(starting).await else {
        let mut output = ProcessOutput::default();
        output.cancelled = true;
        return Ok(output);
    };
    let mut process = started?;
    let mut stdin = std::mem::replace(&mut process.stdin, Box::new(tokio::io::sink()));
    let feeding = async move {
        let _need_not_be_read = stdin.write_all(input.as_bytes()).await.and(stdin.shutdown().await);
        drop(stdin);
        pending().await
    };
    let mut limits = RunLimits::default();
    limits.timeout = Some(timeout);
    limits.cancel = occasion.cancel.clone();
    limits.max_output_bytes = MAX_OUTPUT_BYTES;
    Ok(tokio::select! {
        output = process.collect(limits) => output,
        never = feeding => never,
    })
}
