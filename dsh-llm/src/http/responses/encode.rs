//! The request.

use std::borrow::Cow;

use serde_json::{Result as Json, Value, json};

use super::{content, decode};
use crate::http::config::{OFF, Quirks};
use crate::http::outgoing::{Body, Encoded, Outgoing, Parts, Turn, Wire};
use crate::http::transport::Decoder;
use crate::{Chunk, ToolChoice, ToolSpec};

/// OpenAI refuses a lower limit.
const MIN_OUTPUT_TOKENS: u64 = 16;

pub(crate) struct Responses;

impl Wire for Responses {
    fn route(&self, _: &str) -> Cow<'static, str> {
        "responses".into()
    }

    fn effort(&self, name: &str) -> Value {
        match name {
            OFF => json!({ "reasoning": { "effort": "none" } }),
            _ => json!({ "reasoning": { "effort": name, "summary": "auto" } }),
        }
    }

    // The protocol has no stop sequences.
    fn settings(&self, outgoing: &Outgoing<'_>) -> Value {
        let tool_choice = match &outgoing.tool_choice {
            ToolChoice::Auto => Value::Null,
            ToolChoice::None => "none".into(),
            ToolChoice::Required => "required".into(),
            ToolChoice::Tool(name) => json!({ "type": "function", "name": name }),
        };
        let text = outgoing.format.as_ref().map(|it| {
            json!({ "format": {
                "type": "json_schema", "name": "answer", "schema": it.schema, "strict": it.is_strict,
            } })
        });
        // Models that cannot reason refuse to be asked for it, and reasoning ones a temperature.
        let (config, thinks) = (outgoing.config, outgoing.effort.is_some() && outgoing.may_think());
        json!({
            "model": config.model,
            "stream": true,
            "store": false,
            "include": thinks.then_some(["reasoning.encrypted_content"]),
            "temperature": config.temperature.filter(|_| !thinks),
            "max_output_tokens": output_limit(outgoing),
            "tool_choice": tool_choice,
            "text": text,
        })
    }

    fn system(&self, text: &str, _: &Quirks) -> Value {
        text.into()
    }

    // Unless it is told otherwise, the server makes every optional argument a required one.
    fn tools(&self, tools: &[ToolSpec], _: &Quirks) -> Value {
        let tools = tools.iter().map(|ToolSpec { name, description, parameters }| {
            json!({
                "type": "function",
                "name": name,
                "description": description,
                "parameters": parameters,
                "strict": false,
            })
        });
        tools.collect()
    }

    fn turn(&self, turn: Turn<'_>, quirks: &Quirks, into: &mut Encoded) -> Json<()> {
        content::encode(turn, quirks, into)
    }

    fn write(&self, _: &Outgoing<'_>, parts: &Parts, body: &mut Body) {
        body.field("instructions", parts.system());
        body.field("tools", parts.tools());
        let mut input = body.list("input");
        for exchange in parts.exchanges() {
            let reply = exchange.reply.map(|reply| reply.items.json());
            exchange.results().chain(exchange.rest()).chain(reply).for_each(|it| input.push(it));
        }
    }

    fn decoder(&self, outgoing: &Outgoing<'_>) -> Box<dyn Decoder<Chunk>> {
        Box::new(decode::Decoder::new(output_limit(outgoing)))
    }
}

fn output_limit(outgoing: &Outgoing<'_>) -> Option<u64> {
    outgoing.config.max_tokens.map(|limit| limit.max(MIN_OUTPUT_TOKENS))
}
