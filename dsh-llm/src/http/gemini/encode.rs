//! The request.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::HeaderName;
use serde_json::{Result as Json, Value, json};

use super::{content, decode};
use crate::http::config::{OFF, Quirks};
use crate::http::json::present;
use crate::http::outgoing::{Body, Encoded, List, Outgoing, Parts, Turn, Wire};
use crate::http::transport::Decoder;
use crate::{Chunk, ToolChoice, ToolSpec};

const USER: &str = r#"{"role":"user","parts":["#;
const MODEL: &str = r#"{"role":"model","parts":["#;

/// The user's turn where the history has none: first, last, or between two replies.
const BRIDGE: &[u8] = br#"{"role":"user","parts":[{"text":"(continue)"}]}"#;

/// What would let a model's name leave its segment of the path.
const DELIMITERS: &AsciiSet = &CONTROLS.add(b'/').add(b'\\').add(b'?').add(b'#').add(b'%');

const MAX_TEMPERATURE: f64 = 2.0;

pub(crate) struct Gemini;

impl Wire for Gemini {
    fn key_header(&self) -> HeaderName {
        HeaderName::from_static("x-goog-api-key")
    }

    fn route(&self, model: &str) -> Cow<'static, str> {
        // Google's own list of models gives the names with this prefix.
        let name = utf8_percent_encode(model.strip_prefix("models/").unwrap_or(model), DELIMITERS);
        format!("models/{name}:streamGenerateContent?alt=sse").into()
    }

    fn effort(&self, name: &str) -> Value {
        let thinking = match name {
            OFF => json!({ "thinkingBudget": 0 }),
            _ => json!({ "thinkingLevel": name, "includeThoughts": true }),
        };
        json!({ "generationConfig": { "thinkingConfig": thinking } })
    }

    fn settings(&self, outgoing: &Outgoing<'_>) -> Value {
        let calling = match &outgoing.tool_choice {
            ToolChoice::Auto => None,
            ToolChoice::None => Some(json!({ "mode": "NONE" })),
            ToolChoice::Required => Some(json!({ "mode": "ANY" })),
            ToolChoice::Tool(name) => {
                Some(json!({ "mode": "ANY", "allowedFunctionNames": [name] }))
            }
        };
        // The server refuses a format beside a forced call, which leaves no text to format.
        let format = outgoing.format.as_ref().filter(|_| !outgoing.tool_choice.is_forced());
        let config = outgoing.config;
        let stop: Vec<_> = config.stop.iter().filter(|stop| !stop.is_empty()).collect();
        let generation = present(json!({
            "temperature": config.temperature.map(|value| value.min(MAX_TEMPERATURE)),
            "maxOutputTokens": config.max_tokens,
            "stopSequences": Some(stop).filter(|stop| !stop.is_empty()),
            "responseMimeType": format.map(|_| "application/json"),
            "responseJsonSchema": format.map(|format| format.with_plain_enums()),
        }));
        json!({
            "generationConfig": generation,
            "toolConfig": calling.map(|calling| json!({ "functionCallingConfig": calling })),
        })
    }

    fn system(&self, text: &str, _: &Quirks) -> Value {
        json!({ "parts": [{ "text": text }] })
    }

    fn tools(&self, tools: &[ToolSpec], _: &Quirks) -> Value {
        let declarations = tools.iter().map(|ToolSpec { name, description, parameters }| {
            let description = if description.trim().is_empty() { name } else { description };
            json!({ "name": name, "description": description, "parametersJsonSchema": parameters })
        });
        json!([{ "functionDeclarations": declarations.collect::<Value>() }])
    }

    fn turn(&self, turn: Turn<'_>, _: &Quirks, into: &mut Encoded) -> Json<()> {
        content::encode(turn, into)
    }

    // The server finds a repeated prefix by itself, so nothing is marked for its cache.
    fn write(&self, _: &Outgoing<'_>, parts: &Parts, body: &mut Body) {
        body.field("systemInstruction", parts.system());
        body.field("tools", parts.tools());
        let mut contents = body.list("contents");
        for exchange in parts.exchanges() {
            // Nothing may stand beside the results in their content.
            let has_results = user(exchange.results(), &mut contents);
            if !user(exchange.rest(), &mut contents) && !has_results {
                contents.push(BRIDGE);
            }
            if let Some(reply) = exchange.reply {
                contents.object(MODEL).push(reply.items.json());
            }
        }
    }

    fn decoder(&self, _: &Outgoing<'_>) -> Box<dyn Decoder<Chunk>> {
        Box::new(decode::Decoder::default())
    }
}

/// Adds a content if there are parts for it, and says whether there were.
fn user<'a>(mut parts: impl Iterator<Item = &'a [u8]>, contents: &mut List<'_>) -> bool {
    let Some(first) = parts.next() else { return false };
    let mut content = contents.object(USER);
    content.push(first);
    parts.for_each(|json| content.push(json));
    true
}
