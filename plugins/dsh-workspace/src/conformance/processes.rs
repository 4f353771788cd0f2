//! The promises of `subprocess` and `shell`.

use std::path::Path;
use std::time::Duration;

use dsh_core::Error;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Limits, broken, fails, gives, read_only, works};
use crate::subprocess::{
    Input, Process, ProcessOptions, ProcessOutput, ProcessRequest, RunLimits, Signal,
};
use crate::{Shell, Subprocess, code};

/// Turns a provider that hangs into one that fails.
const PATIENCE: Duration = Duration::from_secs(30);

fn patient() -> RunLimits {
    RunLimits { timeout: Some(PATIENCE), ..RunLimits::default() }
}

/// Checks a provider of [`Subprocess`], whose world must have a POSIX `sh` and its usual programs.
pub async fn check_subprocess(
    subprocess: &dyn Subprocess,
    folder: &Path,
    sandbox: Limits,
) -> Result<(), Error> {
    let here = ProcessOptions::new(folder, sandbox);
    let run = async |program: &str, args: &[&str], options, limits| {
        Ok(subprocess
            .spawn(ProcessRequest::new(program, args.iter().copied(), options))
            .await?
            .collect(limits)
            .await)
    };
    let echoed =
        run("printf", &["%s|", "a b", "$HOME;*", "'\n", ""], here.clone(), patient()).await;
    gives(
        "arguments are literal",
        echoed.map(|out: ProcessOutput| out.stdout.head),
        "a b|$HOME;*|'\n||",
    )?;
    let missing = run("dsh-no-such-program", &[], here.clone(), patient()).await;
    fails("a missing program does not start", missing, code::SPAWN_FAILED)?;
    scripts(&here, async |script: &str, options, limits| {
        run("sh", &["-c", script], options, limits).await
    })
    .await?;

    let start = async |script: &str, input| {
        works(
            "a program starts",
            subprocess
                .spawn(ProcessRequest::new("sh", ["-c", script], here.clone()).input(input))
                .await,
        )
    };
    piped(start("cat; echo end", Input::Piped).await?).await?;
    let script = "stty size </dev/tty; read line; trap 'exit 7' INT; echo got $line; while :; do sleep 1; done";
    on_terminal(start(script, Input::Terminal { columns: 91, rows: 17 }).await?).await?;

    // The pipe ends only once the descendant, which leaves the program's group, is gone.
    let mut family = start("set -m; sleep 600 & echo up; wait", Input::Empty).await?;
    expect("output comes while the program runs", &mut family, "up").await?;
    family.tree.terminate().await;
    gives("an exit tells of a termination", Ok(family.tree.exited().await.terminated), true)?;
    let ended = tokio::time::timeout(PATIENCE, family.stdout.read_to_end(&mut Vec::new())).await;
    gives("descendants end with their program", Ok(ended.is_ok()), true)
}

/// Checks a provider of [`Shell`] that speaks the POSIX shell language.
pub async fn check_shell(shell: &dyn Shell, folder: &Path, sandbox: Limits) -> Result<(), Error> {
    let here = ProcessOptions::new(folder, sandbox);
    let first = shell.run("export LEFT=over", here.clone(), patient()).await;
    gives("a command succeeds", first.map(|out| out.exit_code), Some(0))?;
    let second =
        works("a command starts", shell.start("printf %s \"${LEFT-fresh}\"", here.clone()).await)?;
    gives(
        "each command has a new shell",
        Ok(second.collect(patient()).await.stdout.head),
        "fresh",
    )?;
    scripts(&here, async |script: &str, options, limits| shell.run(script, options, limits).await)
        .await
}

async fn piped(mut process: Process) -> Result<(), Error> {
    write(&mut process, "ping\n").await?;
    expect("input reaches a running program", &mut process, "ping").await?;
    fails(
        "only a terminal has a foreground",
        process.tree.foreground().await,
        code::NO_FOREGROUND,
    )?;
    gives("input can be closed", Ok(process.collect(patient()).await.stdout.head.trim()), "end")
}

async fn on_terminal(mut process: Process) -> Result<(), Error> {
    expect("a terminal has its size", &mut process, "17 91").await?;
    write(&mut process, "typed\r").await?;
    expect("typing reaches a terminal", &mut process, "got typed").await?;
    let front = process.tree.foreground().await.map(|front| front.is_program);
    gives("the program starts in the foreground", front, true)?;
    works("the foreground is signalled", process.tree.signal_foreground(Signal::Interrupt).await)?;
    let exit = tokio::time::timeout(PATIENCE, process.tree.exited()).await.ok();
    gives("a signal reaches the foreground", Ok(exit.and_then(|exit| exit.code)), Some(7))
}

async fn write(process: &mut Process, text: &str) -> Result<(), Error> {
    let written = process.stdin.write_all(text.as_bytes()).await.and(process.stdin.flush().await);
    written.map_err(|error| broken("input can be written", error))
}

async fn expect(promise: &str, process: &mut Process, text: &str) -> Result<(), Error> {
    let mut seen = Vec::new();
    while !String::from_utf8_lossy(&seen).contains(text) {
        let Ok(Ok(1..)) = tokio::time::timeout(PATIENCE, process.stdout.read_buf(&mut seen)).await
        else {
            return Err(broken(
                promise,
                format!("expected {text:?}, got {:?}", String::from_utf8_lossy(&seen)),
            ));
        };
    }
    Ok(())
}

async fn scripts(
    here: &ProcessOptions,
    run: impl AsyncFn(&str, ProcessOptions, RunLimits) -> Result<ProcessOutput, Error>,
) -> Result<(), Error> {
    let ended = run("cat; printf out; printf err >&2; exit 3", here.clone(), patient()).await;
    let ended = ended.map(|out| (out.stdout.head, out.stderr.head, out.exit_code));
    gives(
        "input is empty, and a failure is a result",
        ended,
        ("out".into(), "err".into(), Some(3)),
    )?;

    let env = [("GIVEN_TOKEN".into(), "a 'b'\n".into())].into();
    let given =
        run("printf %s \"$GIVEN_TOKEN\"", ProcessOptions { env, ..here.clone() }, patient()).await;
    gives("explicit variables are passed", given.map(|out| out.stdout.head), "a 'b'\n")?;

    let nowhere = ProcessOptions { cwd: here.cwd.join("missing"), ..here.clone() };
    fails(
        "nothing starts in a missing folder",
        run("true", nowhere, patient()).await,
        code::SPAWN_FAILED,
    )?;

    let confined = ProcessOptions { sandbox: read_only(), ..here.clone() };
    let _refused_or_failed = run("echo >forbidden", confined, patient()).await;
    let made = run("test -e forbidden", here.clone(), patient()).await.map(|out| out.exit_code);
    gives("a sandbox is enforced, or nothing is done", made, Some(1))?;

    let long =
        run("printf a%0998dz 0", here.clone(), RunLimits { max_output_bytes: 100, ..patient() })
            .await;
    let long = long.map(|ProcessOutput { stdout, .. }| {
        let kept = (stdout.head.len() + stdout.tail.len()) as u64;
        let has_ends = stdout.head.starts_with('a') && stdout.tail.ends_with('z');
        (has_ends, kept <= 100, kept + stdout.omitted_bytes)
    });
    gives("long output keeps both ends and counts the rest", long, (true, true, 1000))?;

    let brief = RunLimits { timeout: Some(Duration::from_millis(50)), ..patient() };
    let late = run("exec sleep 30", here.clone(), brief).await;
    gives(
        "a timeout is a result",
        late.map(|out| (out.timed_out_after_ms, out.cancelled)),
        (Some(50), false),
    )?;

    let limits = patient();
    let cancel = limits.cancel.clone();
    let (cancelled, ()) =
        tokio::join!(run("exec sleep 30", here.clone(), limits), async { cancel.cancel() });
    gives("a cancel is a result", cancelled.map(|out| out.cancelled), true)
}
