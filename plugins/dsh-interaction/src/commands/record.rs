//! A command's two events in the log.

use dsh_core::Error;
use dsh_session::{LogEvent, Session};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::CommandOutput;
use super::line::Line;

/// A slash command was given.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommandRun {
    command_id: String,
    name: String,
    #[serde(default)]
    args: String,
    source: Value,
}

impl LogEvent for CommandRun {
    const TYPE: &'static str = "command/run";
}

/// A slash command has ended.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommandDone {
    command_id: String,
    kind: Kind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_event_seq: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Success,
    Error,
}

impl LogEvent for CommandDone {
    const TYPE: &'static str = "command/done";
}

/// A logged `command/run`, which gets its `command/done` even if this is dropped.
pub(super) struct Running<'a> {
    session: &'a Session,
    pub(super) id: String,
    is_done: bool,
}

impl<'a> Running<'a> {
    pub(super) fn start(session: &'a Session, line: &Line<'_>) -> Result<Self, Error> {
        let id = format!("cmd-{}", uuid::Uuid::new_v4().simple());
        session.append(&CommandRun {
            command_id: id.clone(),
            name: line.name.clone(),
            args: line.rest.to_owned(),
            source: json!({ "kind": "user" }),
        })?;
        Ok(Self { session, id, is_done: false })
    }

    pub(super) fn finish(mut self, outcome: &Result<CommandOutput, Error>) -> Result<(), Error> {
        match outcome {
            Ok(output) => self.log(Kind::Success, output.clone()),
            Err(error) => self.log(Kind::Error, error.message().into()),
        }
    }

    fn log(&mut self, kind: Kind, output: CommandOutput) -> Result<(), Error> {
        let CommandOutput { text, source_event_seq } = output;
        let command_id = self.id.clone();
        self.session.append(&CommandDone { command_id, kind, text, source_event_seq })?;
        self.is_done = true;
        Ok(())
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if !self.is_done
            && let Err(error) = self.log(Kind::Error, "The command did not finish.".into())
        {
            tracing::warn!(session = self.session.id(), %error, "a command's end was not logged");
        }
    }
}
