//! What differs between the programs.

use std::sync::Arc;

use async_trait::async_trait;
use dsh_core::Error;
use dsh_peer::Pipes;
use dsh_subagents::StopReason;

use crate::launch::Launch;
use crate::task::Task;

/// How one kind of program is given a task.
#[async_trait]
pub(crate) trait Protocol: Send + Sync + 'static {
    /// Adds to the command. It may block.
    fn prepare(&self, _launch: &mut Launch) -> Result<(), Error> {
        Ok(())
    }

    /// Hands the task over, passes a cancel on, and reads until the program's turn has ended. The
    /// caller keeps the deadlines and ends the process.
    async fn converse(&self, pipes: Pipes, task: Arc<Task>) -> Result<StopReason, Error>;
}
