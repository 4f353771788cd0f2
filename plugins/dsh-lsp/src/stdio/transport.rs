//! Moves bytes to and from a server's process, and finds out why that stopped.

use std::pin::pin;
use std::time::Duration;

use dsh_core::Error;
use dsh_workspace::subprocess::{Exit, Process, Reader, Writer};
use futures_util::future::{FusedFuture, FutureExt};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{sleep, timeout};

use super::connection::Outgoing;
use super::framing;
use crate::code;

/// How long last words are waited for. A descendant may hold the pipes open for ever.
const DRAIN: Duration = Duration::from_secs(2);

const STDERR_TAIL_BYTES: usize = 2000;

/// Runs until the server is gone or cannot be understood, and says which.
pub(super) async fn pump<F: Future<Output = Result<(), Error>>>(
    process: Process,
    outgoing: UnboundedReceiver<Outgoing>,
    max_message_bytes: usize,
    receive: impl Fn(Value) -> F,
) -> Error {
    let Process { stdin, stdout, stderr, tree, .. } = process;
    let tail = Mutex::new(Vec::new());
    let mut draining = pin!(keep_tail(stderr, &tail).fuse());
    let unreachable = async {
        tokio::select! {
            _ = tree.exited() => {}
            Err(_) = write_all(stdin, outgoing) => {}
        }
        sleep(DRAIN).await;
    };
    tokio::select! {
        read = read_all(stdout, max_message_bytes, receive) => if let Err(error) = read { return error },
        () = unreachable => {}
        () = draining.as_mut().then(|()| std::future::pending()) => {}
    }
    let rest_of_stderr = async {
        if !draining.is_terminated() {
            draining.await;
        }
    };
    let (exit, _) = tokio::join!(timeout(DRAIN, tree.exited()), timeout(DRAIN, rest_of_stderr));
    lost(exit.ok(), &tail.lock())
}

async fn read_all<F: Future<Output = Result<(), Error>>>(
    stdout: Reader,
    max_message_bytes: usize,
    receive: impl Fn(Value) -> F,
) -> Result<(), Error> {
    let mut stdout = BufReader::new(stdout);
    while let Some(message) = framing::read(&mut stdout, max_message_bytes).await? {
        receive(message).await?;
    }
    Ok(())
}

async fn write_all(
    mut stdin: Writer,
    mut outgoing: UnboundedReceiver<Outgoing>,
) -> std::io::Result<()> {
    while let Some(Outgoing::Frame { bytes, _room }) = outgoing.recv().await {
        stdin.write_all(&bytes).await?;
        stdin.flush().await?;
    }
    Ok(())
}

async fn keep_tail(mut stderr: Reader, tail: &Mutex<Vec<u8>>) {
    let mut chunk = Vec::with_capacity(64 * 1024);
    while let Ok(1..) = stderr.read_buf(&mut chunk).await {
        {
            let mut tail = tail.lock();
            tail.append(&mut chunk);
            let excess = tail.len().saturating_sub(STDERR_TAIL_BYTES);
            tail.drain(..excess);
        }
        // A flood must not use up the task's turn, which the other streams share.
        tokio::task::yield_now().await;
    }
}

fn lost(exit: Option<Exit>, stderr: &[u8]) -> Error {
    let mut message = match exit {
        Some(Exit { code: Some(code), .. }) => format!("it exited with code {code}"),
        Some(Exit { signal: Some(signal), .. }) => format!("it was ended by {signal}"),
        _ => "it closed the connection".into(),
    };
    if let last @ [_, ..] = stderr.trim_ascii() {
        message += &format!("; its stderr ends with:\n{}", String::from_utf8_lossy(last));
    }
    Error::new(code::LSP_CONNECTION_LOST, message)
}
