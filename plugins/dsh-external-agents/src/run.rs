//! Watches over a child, from its handshake until its processes are gone.

use std::sync::Arc;
use std::time::Duration;

use dsh_core::Error;
use dsh_peer::code::PEER_TIMEOUT;
use dsh_peer::{Peer, Pipes};
use dsh_subagents::{StopReason, SubagentResult};
use dsh_workspace::subprocess::Reader;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::config::Program;
use crate::protocol::Protocol;
use crate::task::Task;
use crate::{code, private};

/// How long a child may take to end its turn after it is told to.
const CANCEL_GRACE: Duration = Duration::from_secs(2);

const RELAY_BYTES: usize = 64 * 1024;

pub(crate) async fn run(
    program: &Program,
    protocol: &dyn Protocol,
    peer: Peer,
    Pipes { reader: stdout, writer }: Pipes,
    task: Arc<Task>,
) -> SubagentResult {
    let ((reader, relayed), heard) = (tokio::io::duplex(RELAY_BYTES), Arc::new(Notify::new()));
    let _relaying = AbortOnDropHandle::new(tokio::spawn(relay(stdout, relayed, heard.clone())));
    // The conversation comes last, so that no flood starves a deadline. Dropping it closes stdin.
    let ending = tokio::select! {
        biased;
        () = task.answer.overflow.cancelled() => Err(too_large()),
        () = cancel_ignored(&task) => Ok(StopReason::Aborted),
        error = overdue(program, &task, &heard) => Err(error),
        error = peer.gone() => Err(Error::new(error.code().to_owned(), "it has ended")),
        ending = protocol.converse(Pipes::new(reader, writer), task.clone()) => ending,
    };
    let ending = if task.answer.overflow.is_cancelled() { Err(too_large()) } else { ending };
    let output = task.answer.take();
    let result = match ending {
        _ if task.cancel.is_cancelled() => SubagentResult::new(StopReason::Aborted, output),
        Ok(reason) => SubagentResult::new(reason, output),
        Err(error) => {
            let error = peer.explain(error).await;
            let inputs = program.env.values().chain([&task.prompt]);
            let message = private::without(error.message(), inputs);
            SubagentResult::new(StopReason::Error, output)
                .with_diagnostic(format!("{}: {message}", error.code()))
        }
    };
    peer.close(Duration::from_millis(program.exit_grace_ms)).await;
    result
}

/// Reads on after the conversation, or a closed pipe would cut the child's own cleanup short.
async fn relay(mut stdout: Reader, mut conversation: DuplexStream, heard: Arc<Notify>) {
    let mut chunk = Vec::with_capacity(RELAY_BYTES);
    while let Ok(1..) = stdout.read_buf(&mut chunk).await {
        heard.notify_one();
        let _is_over = conversation.write_all(&chunk).await;
        chunk.clear();
    }
}

async fn cancel_ignored(task: &Task) {
    task.cancel.cancelled().await;
    // Even in the handshake, a protocol that has sent its prompt gets to take it back.
    if task.has_begun() { sleep(CANCEL_GRACE).await } else { tokio::task::yield_now().await }
}

async fn overdue(program: &Program, task: &Task, heard: &Notify) -> Error {
    let (start, idle) = (program.start_timeout_ms, program.idle_timeout_ms);
    if timeout(Duration::from_millis(start), task.begun()).await.is_err() {
        let message = format!("it was not ready within {start} ms (`startTimeoutMs`)");
        return Error::new(PEER_TIMEOUT, message);
    }
    while timeout(Duration::from_millis(idle), heard.notified()).await.is_ok() {}
    Error::new(PEER_TIMEOUT, format!("it sent nothing for {idle} ms (`idleTimeoutMs`)"))
}

fn too_large() -> Error {
    Error::new(code::ANSWER_TOO_LARGE, "its answer is longer than 1 MiB; ask for it in a file")
}
