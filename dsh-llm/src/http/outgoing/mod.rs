//! A request, made fit for its server and put together from parts that are each encoded once.

mod body;
mod enums;
mod exchange;
mod memo;
mod names;
mod order;
mod parts;
mod schema;
mod turn;
mod wire;

use serde_json::Value;

pub(super) use self::body::{Body, List};
pub(super) use self::exchange::instructions;
pub(super) use self::parts::{Encoded, Encoder, Omit, Parts, Side};
pub(super) use self::turn::{NO_REPLY, Part, Said, Turn, data_url, file_name};
pub(super) use self::wire::Wire;
use super::config::{Facts, Forcing, OFF, Quirks, Settings};
use super::json::{merge, present};
use crate::{CallConfig, Failure, Purpose, Request, ResponseFormat, ToolChoice, code};

/// The most of a session's id that OpenAI takes as a cache key.
const MAX_CACHE_KEY_BYTES: usize = 64;

/// A request's settings, as its server takes them.
pub(super) struct Outgoing<'a> {
    pub(super) config: &'a CallConfig,
    pub(super) quirks: &'a Quirks,
    /// Use this and not the config's.
    pub(super) effort: Option<&'a str>,
    /// With the tool's safe name. It is `Auto` when there are no tools.
    pub(super) tool_choice: ToolChoice,
    pub(super) format: Option<Format>,
    request: &'a Request,
    facts: Facts<'a>,
    wire: &'static dyn Wire,
}

/// The schema of the reply's text.
pub(super) struct Format {
    pub(super) schema: Value,
    /// Whether it is in the subset that OpenAI's strict mode and Anthropic enforce.
    pub(super) is_strict: bool,
}

impl<'a> Outgoing<'a> {
    pub(super) fn new(request: &'a Request, settings: &'a Settings) -> Result<Self, Failure> {
        let (config, quirks) = (&request.config, &settings.quirks);
        let facts = settings.catalog.facts(&config.model);
        let lists_off = facts.efforts().map(|efforts| efforts.contains_key(OFF));
        let mut effort = config.reasoning_effort.as_deref();
        if request.purpose == Some(Purpose::SessionTitle) {
            let is_listed =
                |name: &&str| facts.efforts().is_some_and(|all| all.contains_key(*name));
            effort = [OFF, "minimal", "low"].into_iter().find(is_listed).or(effort);
        }
        let mut tool_choice = tool_choice(request)?;
        match facts.forcing() {
            _ if !tool_choice.is_forced() => {}
            Forcing::Always => {}
            Forcing::WithoutThinking if lists_off != Some(false) => effort = Some(OFF),
            _ => tool_choice = ToolChoice::Auto,
        }
        let format = request.response_format.as_ref().map(Format::new);
        let wire = settings.protocol.wire();
        Ok(Self { config, quirks, effort, tool_choice, format, request, facts, wire })
    }

    /// Whether thinking is not turned off.
    pub(super) fn may_think(&self) -> bool {
        self.effort != Some(OFF)
    }

    pub(super) fn body(&self, parts: &Parts) -> Result<Vec<u8>, Failure> {
        let mut settings = present(self.wire.settings(self));
        if let Some(name) = self.effort {
            match self.facts.efforts().and_then(|efforts| efforts.get(name)) {
                Some(fields) => merge(&mut settings, fields),
                None => merge_value(&mut settings, &self.wire.effort(name)),
            }
        }
        if let Some((field, id)) = self.quirks.cache_key_field.as_ref().zip(self.cache_key()) {
            merge_value(&mut settings, &serde_json::json!({ field: id }));
        }
        self.facts.bodies().for_each(|fields| merge(&mut settings, fields));
        self.wire.reconcile(&mut settings, self, parts);
        let mut body = Body::open(&settings, parts.size()).map_err(dsh_core::Error::from)?;
        self.wire.write(self, parts, &mut body);
        Ok(body.close())
    }

    fn cache_key(&self) -> Option<String> {
        let id = self.request.session_id.as_deref()?;
        Some(if id.len() > MAX_CACHE_KEY_BYTES { names::digest(id) } else { id.into() })
    }
}

fn merge_value(object: &mut Value, fields: &Value) {
    fields.as_object().into_iter().for_each(|fields| merge(object, fields));
}

fn tool_choice(request: &Request) -> Result<ToolChoice, Failure> {
    let refused = |why| Err(Failure::new(code::INVALID_REQUEST, format!("the tool choice {why}")));
    match &request.tool_choice {
        ToolChoice::Tool(name) if request.tools.iter().any(|tool| tool.name == *name) => {
            Ok(ToolChoice::Tool(names::tool(name).into()))
        }
        ToolChoice::Tool(name) => refused(format!("names `{name}`, which is not on offer")),
        ToolChoice::Required if request.tools.is_empty() => {
            refused("demands a call, but no tool is on offer".into())
        }
        _ if request.tools.is_empty() => Ok(ToolChoice::Auto),
        choice => Ok(choice.clone()),
    }
}

impl Format {
    fn new(format: &ResponseFormat) -> Self {
        let format = ResponseFormat::new(schema::portable(&format.schema, &[]));
        match format.is_closed() {
            true => Self { schema: schema::strict(&format.schema), is_strict: true },
            false => Self { schema: Value::clone(&format.schema), is_strict: false },
        }
    }
}
