//! The command `/feedback`.

use std::sync::Arc;

use dsh_core::{Context, Error, Plugin};
use dsh_session::LogEvent;
use serde::{Deserialize, Serialize};

use crate::{Command, CommandOutput, Commands, Invocation, code};

/// The plugin `command-feedback`, which offers `/feedback`. It logs `feedback/record`, and sends
/// nothing anywhere by itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct FeedbackPlugin;

/// What the user said with `/feedback`.
#[derive(Serialize, Deserialize)]
struct Feedback {
    text: String,
}

impl LogEvent for Feedback {
    const TYPE: &'static str = "feedback/record";
}

impl Plugin for FeedbackPlugin {
    const NAME: &'static str = "command-feedback";
    type Config = ();
    type Inject = Arc<Commands>;

    async fn apply(&self, cx: &Context, (): (), commands: Arc<Commands>) -> Result<(), Error> {
        let command = Command::new("feedback", "Record what you think of this session", record);
        commands.register(cx, command.hint("<text>")).map(drop)
    }
}

async fn record(Invocation { agent, args, .. }: Invocation) -> Result<CommandOutput, Error> {
    if args.is_empty() {
        return Err(Error::new(code::COMMAND_USAGE, "write your feedback after /feedback"));
    }
    let seq = agent.session().append(&Feedback { text: args })?;
    let text = format!("Your feedback is in the log of the session {}.", agent.id());
    Ok(CommandOutput::from(text).with_source(seq))
}
