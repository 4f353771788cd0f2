//! A FIFO shows whether processes live: it ends only once all that hold it open have died.

use std::io::ErrorKind;
use std::time::Duration;

use dsh_tools::code::ABORTED;
use dsh_tools::{Batch, Outcome};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::{OpenOptions, Receiver};
use tokio_util::sync::CancellationToken;

use crate::support::{Workspace, bash, call};

const TREE: &str = "exec 3>alive; echo so far; (sleep 600 & printf . >&3; wait) & wait";

struct Life(Receiver);

impl Life {
    fn of(ws: &Workspace) -> Self {
        ws.fifo("alive");
        Self(OpenOptions::new().open_receiver(ws.path("alive")).unwrap())
    }

    async fn signalled(&mut self) {
        let byte = tokio::time::timeout(Duration::from_secs(60), self.0.read_u8()).await;
        assert_eq!(byte.unwrap().unwrap(), b'.');
    }

    /// Whether all are dead at this very moment.
    fn is_over(&self) -> bool {
        loop {
            match rustix::io::read(&self.0, &mut [0; 8]) {
                Ok(0) => return true,
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
                Err(error) => panic!("{error}"),
            }
        }
    }
}

/// Runs `command`, interrupts it once it is up, and checks that none of it is left.
async fn interrupted(
    ws: &Workspace,
    command: &str,
    interrupt: impl AsyncFnOnce(CancellationToken, &Life),
) -> Outcome {
    let (mut life, cancel) = (Life::of(ws), CancellationToken::new());
    let running = ws.run(Batch::new([bash(command)]).cancel(cancel.clone()));
    let (mut outcomes, ()) = tokio::join!(running, async {
        life.signalled().await;
        assert!(!life.is_over());
        interrupt(cancel, &life).await;
    });
    assert!(life.is_over());
    outcomes.remove(0)
}

#[tokio::test]
async fn no_child_outlives_a_timeout() {
    let ws = Workspace::new().await;
    let outcome = interrupted(&ws, TREE, async |_, life| {
        // The command can be up before its timer is set, and the clock must then move again.
        for poll in (0..).take_while(|_| !life.is_over()) {
            if poll % 100 == 0 {
                tokio::time::pause();
                tokio::time::advance(Duration::from_secs(121)).await;
                tokio::time::resume();
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    });
    let text = outcome.await.text();
    assert_eq!(text, "so far\n[timed out after 120000ms]\n[killed by signal: SIGTERM]");
}

#[tokio::test]
async fn a_timeout_at_the_very_start_still_ends_the_command() {
    let ws = Workspace::new().await;
    let text = ws.ok(call("bash", json!({ "command": "sleep 600", "timeoutMs": 1 }))).await;
    assert!(text.starts_with("[timed out after 1ms]\n[killed by signal"), "{text}");
}

#[tokio::test]
async fn no_child_outlives_a_cancel_and_the_output_is_kept() {
    let ws = Workspace::new().await;
    let outcome = interrupted(&ws, TREE, async |cancel, _| cancel.cancel()).await;
    assert_eq!(outcome.result().unwrap_err().code(), ABORTED);
    assert!(outcome.text().contains("so far"));
}

#[tokio::test]
async fn a_command_may_clean_up_and_children_that_ignore_sigterm_are_killed() {
    let ws = Workspace::new().await;
    let command = "exec 3>alive; trap 'echo tidied >note; exit' TERM; \
                   (trap '' TERM; printf . >&3; sleep 600) & wait";
    let outcome = interrupted(&ws, command, async |cancel, _| cancel.cancel()).await;
    assert_eq!(outcome.result().unwrap_err().code(), ABORTED);
    assert_eq!(ws.get("note"), "tidied\n");
}

#[tokio::test]
async fn shutdown_and_unloading_either_provider_wait_until_no_child_is_left() {
    for way in 0..3 {
        let ws = Workspace::new().await;
        let outcome = interrupted(&ws, TREE, async |_, life| {
            match way {
                0 => ws.kernel.shutdown().await,
                1 => ws.subprocess.dispose().await,
                _ => ws.shell.dispose().await,
            }
            assert!(life.is_over());
        });
        assert!(outcome.await.result().is_err());
    }
}

#[tokio::test]
async fn no_child_outlives_a_dropped_call() {
    let ws = Workspace::new().await;
    let mut life = Life::of(&ws);
    tokio::select! {
        outcome = ws.call(bash(TREE)) => panic!("{}", outcome.text()),
        () = life.signalled() => {}
    }
    let ended = tokio::time::timeout(Duration::from_secs(60), life.0.read(&mut [0])).await;
    assert_eq!(ended.unwrap().unwrap(), 0);
}

#[tokio::test]
async fn a_background_child_holds_up_no_call_and_lives_until_shutdown() {
    let ws = Workspace::new().await;
    let mut life = Life::of(&ws);
    ws.fifo("go");
    let server = "exec 3>alive; (read <go; seq 100000 && printf . >&3; sleep 600) & echo started";
    assert_eq!(ws.ok(bash(server)).await, "started\n");
    ws.ok(bash("echo >go")).await;
    life.signalled().await;
    assert!(!life.is_over());
    ws.kernel.shutdown().await;
    assert!(life.is_over());
}
