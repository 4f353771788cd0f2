//! The first difference between a recording and a run, as a diff.

use std::collections::HashSet;

use dsh_core::Error;
use dsh_llm::{Block, History, Message, Request, ToolSpec};
use dsh_session::RequestHeader;
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::normalise::{Normaliser, Side};
use crate::code::REPLAY_MISMATCH;

pub(super) fn mismatch(message: String) -> Error {
    Error::new(REPLAY_MISMATCH, message)
}

pub(super) struct Comparer {
    pub(super) normaliser: Normaliser,
    /// The calls whose result depends on the very moment of a cancel or a crash.
    pub(super) cut_off: HashSet<String>,
}

impl Comparer {
    pub(super) fn header(&self, recorded: &RequestHeader, live: &Request) -> Result<(), Error> {
        self.text("the config", &pretty(&recorded.config), &pretty(&live.config))?;
        self.text("the tool choice", &pretty(&recorded.tool_choice), &pretty(&live.tool_choice))?;
        let [was, is] = [&recorded.response_format, &live.response_format].map(pretty);
        self.text("the response format", &was, &is)?;
        let [was, is] = [&recorded.system, &live.system].map(|text| text.as_deref().unwrap_or(""));
        self.text("the system text", was, is)?;
        let [was, is] = [&recorded.tools, &live.tools]
            .map(|tools| tools.iter().map(|tool| format!("{}\n", tool.name)).collect::<String>());
        self.text("the list of tools", &was, &is)?;
        let show = |tool: &ToolSpec| format!("{}\n{}", tool.description, pretty(&tool.parameters));
        recorded.tools.iter().zip(live.tools.iter()).try_for_each(|(was, is)| {
            self.text(&format!("the tool `{}`", was.name), &show(was), &show(is))
        })
    }

    pub(super) fn messages(&self, recorded: &History, live: &History) -> Result<(), Error> {
        let (mut was, mut is) = (recorded.iter(), live.iter());
        (1..=recorded.len().max(live.len())).try_for_each(|number| {
            let [was, is] = [was.next(), is.next()].map(|message| self.show(message));
            self.text(&format!("message {number}"), &was, &is)
        })
    }

    pub(super) fn is_same(&self, recorded: &Message, live: &Message) -> bool {
        self.text("", &self.show(Some(recorded)), &self.show(Some(live))).is_ok()
    }

    fn text(&self, part: &str, recorded: &str, live: &str) -> Result<(), Error> {
        if recorded == live {
            return Ok(());
        }
        let was = self.normaliser.apply(recorded, Side::Recorded) + "\n";
        let is = self.normaliser.apply(live, Side::Live) + "\n";
        if was == is {
            return Ok(());
        }
        let diff = TextDiff::from_lines(&was, &is);
        let diff = diff.unified_diff().header("recorded", "now").to_string();
        Err(mismatch(format!("{part} differs from the recording\n{diff}")))
    }

    /// What a model reads of a message, which leaves out its id and its source.
    fn show(&self, message: Option<&Message>) -> String {
        let Some(message) = message else { return "(no message)".into() };
        let role = format!("{:?}", message.role()).to_lowercase();
        format!("[{role}]\n{}", self.show_blocks(message.content()))
    }

    fn show_blocks(&self, blocks: &[Block]) -> String {
        let show = |block: &Block| match block {
            Block::Text { text, .. } => text.clone(),
            Block::Reasoning { text, .. } => format!("[reasoning]\n{text}"),
            Block::ToolCall(call) => format!("[call {}] {} {}", call.id, call.name, call.arguments),
            Block::ToolResult(result) if self.cut_off.contains(&result.tool_call_id) => {
                format!("[cut off {}]", result.tool_call_id)
            }
            Block::ToolResult(result) => {
                let kind = if result.is_error() { "failure" } else { "result" };
                format!(
                    "[{kind} of {}]\n{}",
                    result.tool_call_id,
                    self.show_blocks(&result.content)
                )
            }
            other => pretty(other),
        };
        blocks.iter().map(show).collect::<Vec<_>>().join("\n[next block]\n")
    }
}

fn pretty(value: &impl Serialize) -> String {
    let mut json: Value = serde_json::to_value(value).unwrap_or_default();
    json.sort_all_objects();
    format!("{json:#}")
}
