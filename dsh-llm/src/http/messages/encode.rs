//! The request.

use std::borrow::Cow;

use reqwest::header::HeaderName;
use serde_json::{Result as Json, Value, json};

use super::content::{self, Content};
use super::{decode, settings};
use crate::http::config::{OFF, Quirks};
use crate::http::json::present;
use crate::http::outgoing::{Body, Encoded, List, Outgoing, Parts, Turn, Wire};
use crate::http::transport::Decoder;
use crate::{Chunk, ToolSpec};

const USER: &str = r#"{"role":"user","content":["#;
const ASSISTANT: &str = r#"{"role":"assistant","content":["#;

/// The user's message where the history has none: first, last, or between two replies. Joining
/// those would move their thinking.
const BRIDGE: &[u8] = br#"{"type":"text","text":"(continue)"}"#;

/// Replaces the last brace of the block up to which the server caches.
const BREAKPOINT: &[u8] = br#","cache_control":{"type":"ephemeral"}}"#;

const NO_TOOLS: &[u8] = br#"[{"name":"unavailable","description":"Never call this.","input_schema":{"type":"object","properties":{}}}]"#;

pub(crate) struct Messages;

impl Wire for Messages {
    fn key_header(&self) -> HeaderName {
        HeaderName::from_static("x-api-key")
    }

    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("anthropic-version", "2023-06-01")]
    }

    fn route(&self, _: &str) -> Cow<'static, str> {
        "messages".into()
    }

    fn effort(&self, name: &str) -> Value {
        match name {
            OFF => json!({ "thinking": { "type": "disabled" } }),
            _ => json!({ "thinking": { "type": "adaptive" }, "output_config": { "effort": name } }),
        }
    }

    fn settings(&self, outgoing: &Outgoing<'_>) -> Value {
        settings::of(outgoing)
    }

    fn reconcile(&self, settings: &mut Value, outgoing: &Outgoing<'_>, parts: &Parts) {
        settings::reconcile(settings, outgoing, parts);
    }

    fn system(&self, text: &str, _: &Quirks) -> Value {
        json!(Content::Text { text })
    }

    fn tools(&self, tools: &[ToolSpec], _: &Quirks) -> Value {
        let tools = tools.iter().map(|ToolSpec { name, description, parameters }| {
            let description = Some(description).filter(|text| !text.trim().is_empty());
            present(json!({ "name": name, "description": description, "input_schema": parameters }))
        });
        tools.collect()
    }

    fn turn(&self, turn: Turn<'_>, quirks: &Quirks, into: &mut Encoded) -> Json<()> {
        content::encode(turn, quirks, into)
    }

    // A request may have four breakpoints. The tools and the system prompt get one each.
    fn write(&self, outgoing: &Outgoing<'_>, parts: &Parts, body: &mut Body) {
        let caches = outgoing.quirks.cache_control != Some(false);
        match parts.tools().and_then(|list| list.strip_prefix(b"[")?.strip_suffix(b"]")) {
            Some(tools) => push(&mut body.list("tools"), tools, caches),
            None => body.field("tools", settings::lacks_tools(parts).then_some(NO_TOOLS)),
        }
        // A schema that the server cannot enforce is told to the model instead.
        let format = outgoing.format.as_ref().filter(|format| !format.is_strict).map(|format| {
            let text = format!("Answer with nothing but JSON of this schema: {}", format.schema);
            json!(Content::Text { text: &text }).to_string()
        });
        if parts.system().is_some() || format.is_some() {
            let mut system = body.list("system");
            push(&mut system, parts.system().unwrap_or_default(), caches);
            system.push(format.unwrap_or_default().as_bytes());
        }
        history(outgoing, parts, caches, &mut body.list("messages"));
    }

    fn decoder(&self, _: &Outgoing<'_>) -> Box<dyn Decoder<Chunk>> {
        Box::new(decode::Decoder::default())
    }
}

fn history(outgoing: &Outgoing<'_>, parts: &Parts, caches: bool, messages: &mut List<'_>) {
    let has_tools = parts.tools().is_some() || settings::lacks_tools(parts);
    let filler = outgoing.quirks.reasoning_filler.as_deref();
    let filler = filler.filter(|_| has_tools && outgoing.may_think());
    let filler =
        filler.map(|it| json!(Content::Thinking { thinking: it, signature: "" }).to_string());
    let count = parts.exchanges().count();
    for (number, exchange) in parts.exchanges().enumerate() {
        let mut results = exchange.results().peekable();
        if outgoing.quirks.separate_results == Some(true)
            && results.peek().and(exchange.rest().next()).is_some()
        {
            user(&mut results, false, messages);
        }
        // The server looks only 20 blocks back from a breakpoint, so the end of the previous
        // request gets one too.
        user(results.chain(exchange.rest()), caches && number + 2 >= count, messages);
        let Some(reply) = exchange.reply else { break };
        let mut content = messages.object(ASSISTANT);
        let filler = filler.as_deref().filter(|_| !reply.has_reasoning);
        content.push(filler.unwrap_or_default().as_bytes());
        content.push(reply.items.json());
    }
}

fn user<'a>(mut blocks: impl Iterator<Item = &'a [u8]>, is_cached: bool, messages: &mut List<'_>) {
    let mut content = messages.object(USER);
    let mut last = blocks.next().unwrap_or(BRIDGE);
    blocks.for_each(|next| content.push(std::mem::replace(&mut last, next)));
    push(&mut content, last, is_cached);
}

/// Adds objects. A breakpoint is spliced in, so that one encoding serves with and without it.
fn push(list: &mut List<'_>, objects: &[u8], is_cached: bool) {
    match objects.strip_suffix(b"}").filter(|_| is_cached) {
        Some(open) => list.push_joined(&[open, BREAKPOINT]),
        None => list.push(objects),
    }
}
