//! What a script registers, as data.

use std::collections::HashMap;
use std::num::NonZeroU64;

use dsh_agent_loop::{Section, SystemPrompt};
use dsh_core::{Context, Error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::code;

/// The most that providers take in a tool's name.
const MAX_NAME: usize = 64;
const MAX_REGISTRATIONS: usize = 256;

#[derive(Default, PartialEq)]
pub(crate) struct Declared {
    pub(crate) tools: Vec<ToolDeclaration>,
    sections: Vec<SectionDeclaration>,
    /// The event of each listener.
    pub(crate) listeners: Vec<Hook>,
    /// Where each tool was registered.
    pub(crate) lines: HashMap<String, usize>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ToolDeclaration {
    pub(crate) name: String,
    pub(crate) description: String,
    #[serde(default = "no_parameters")]
    pub(crate) parameters: Value,
    #[serde(default)]
    pub(crate) needs_approval: bool,
    #[serde(default)]
    pub(crate) side_effect_free: bool,
    pub(crate) timeout_ms: Option<NonZeroU64>,
}

fn no_parameters() -> Value {
    json!({ "type": "object", "properties": {} })
}

#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct SectionDeclaration {
    name: String,
    text: String,
    order: Option<i32>,
}

/// The events that a script can listen to.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Hook {
    #[serde(rename = "tools/pre-execute")]
    PreExecute,
    #[serde(rename = "tools/post-execute")]
    PostExecute,
    #[serde(rename = "agent/pre-step")]
    PreStep,
    #[serde(rename = "agent/turn-ended")]
    TurnEnded,
}

impl Declared {
    /// Takes one call of `cx.tool`, `cx.section` or `cx.on`.
    pub(crate) fn add(
        &mut self,
        method: &str,
        argument: Value,
        line: Option<usize>,
    ) -> Result<(), Error> {
        if self.tools.len() + self.sections.len() + self.listeners.len() >= MAX_REGISTRATIONS {
            return Err(invalid(format!("a script can register {MAX_REGISTRATIONS} things")));
        }
        let named = |error: Error| error.context(format_args!("cx.{method}"));
        match method {
            "tool" => parse(argument).and_then(|tool| self.add_tool(tool, line)),
            "section" => parse(argument).and_then(|section| self.add_section(section)),
            _ => parse(argument).map(|hook| self.listeners.push(hook)),
        }
        .map_err(named)
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&ToolDeclaration> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    fn add_tool(&mut self, tool: ToolDeclaration, line: Option<usize>) -> Result<(), Error> {
        check_name(&tool.name, self.tools.iter().map(|other| &other.name))?;
        if tool.parameters.get("type").is_none_or(|kind| kind != "object") {
            return Err(invalid("`parameters` must be a JSON Schema whose `type` is \"object\""));
        }
        self.lines.extend(line.map(|line| (tool.name.clone(), line)));
        self.tools.push(tool);
        Ok(())
    }

    fn add_section(&mut self, section: SectionDeclaration) -> Result<(), Error> {
        check_name(&section.name, self.sections.iter().map(|other| &other.name))?;
        self.sections.push(section);
        Ok(())
    }

    /// The prefix keeps a section from taking the place of another plugin's.
    pub(crate) fn add_sections(
        &self,
        cx: &Context,
        prompt: &SystemPrompt,
        prefix: &str,
    ) -> Result<(), Error> {
        self.sections.iter().try_for_each(|SectionDeclaration { name, text, order }| {
            let section = Section::new(&format!("{prefix}:{name}"), order.unwrap_or(200), &**text);
            prompt.section(cx, section).map(drop)
        })
    }
}

pub(crate) fn check_name<'a>(
    name: &str,
    taken: impl IntoIterator<Item = &'a String>,
) -> Result<(), Error> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if !is_plain || !(1..=MAX_NAME).contains(&name.len()) {
        return Err(invalid(format!("a name is 1 to {MAX_NAME} letters, digits, `_` and `-`")));
    }
    match taken.into_iter().any(|other| other == name) {
        true => Err(invalid(format!("the name `{name}` is taken"))),
        false => Ok(()),
    }
}

pub(crate) fn parse<T: DeserializeOwned>(value: Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(value).map_err(|error| invalid(error.to_string()))
}

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::new(code::INVALID_SCRIPT_PLUGIN, message)
}

pub(crate) fn unknown(id: &str) -> Error {
    Error::new(code::UNKNOWN_SCRIPT_PLUGIN, format!("there is no script plugin `{id}`"))
}
