//! The request.

use std::borrow::Cow;

use serde_json::{Result as Json, Value, json};

use super::decode;
use super::private::{self, Private};
use crate::http::config::{OFF, Quirks, ReasoningField};
use crate::http::json::present;
use crate::http::outgoing::{
    Body, Encoded, NO_REPLY, Outgoing, Part, Parts, Said, Side, Turn, Wire,
};
use crate::http::outgoing::{data_url, file_name};
use crate::http::transport::Decoder;
use crate::{Chunk, Media, Modality, ToolChoice, ToolSpec};

/// Stands between results and a user's message for servers that demand a reply there.
const BRIDGE: &[u8] = br#"{"role":"assistant","content":"(results received)"}"#;

pub(crate) struct Chat;

impl Wire for Chat {
    fn route(&self, _: &str) -> Cow<'static, str> {
        "chat/completions".into()
    }

    fn effort(&self, name: &str) -> Value {
        json!({ "reasoning_effort": if name == OFF { "none" } else { name } })
    }

    fn settings(&self, outgoing: &Outgoing<'_>) -> Value {
        let config = outgoing.config;
        let tool_choice = match &outgoing.tool_choice {
            ToolChoice::Auto => Value::Null,
            ToolChoice::None => "none".into(),
            ToolChoice::Required => "required".into(),
            ToolChoice::Tool(name) => json!({ "type": "function", "function": { "name": name } }),
        };
        let response_format = outgoing.format.as_ref().map(|format| {
            let schema =
                json!({ "name": "answer", "schema": format.schema, "strict": format.is_strict });
            json!({ "type": "json_schema", "json_schema": schema })
        });
        json!({
            "model": config.model,
            "stream": true,
            "stream_options": { "include_usage": true },
            "temperature": config.temperature,
            outgoing.quirks.max_tokens_field.as_deref().unwrap_or("max_tokens"): config.max_tokens,
            "stop": Some(&config.stop).filter(|stop| !stop.is_empty()),
            "tool_choice": tool_choice,
            "response_format": response_format,
        })
    }

    fn system(&self, text: &str, _: &Quirks) -> Value {
        json!({ "role": "system", "content": text })
    }

    fn tools(&self, tools: &[ToolSpec], _: &Quirks) -> Value {
        tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect()
    }

    fn turn(&self, turn: Turn<'_>, quirks: &Quirks, into: &mut Encoded) -> Json<()> {
        match turn {
            Turn::System(text) => into.items.push(&self.system(&text, quirks)),
            Turn::User(parts) => into.items.push(&user(&parts)),
            Turn::Assistant { said, replay_state } => {
                let mut reply = assistant(&said, replay_state);
                let reasoning = reasoning(&said, replay_state, quirks);
                into.has_reasoning = reasoning.is_some();
                if let Some(fields) = reply.as_object_mut() {
                    fields.extend(reasoning.map(|(field, value)| (field.into(), value)));
                }
                into.items.push(&reply)
            }
            Turn::Result { id, text, media, .. } => {
                // A tool's message takes only text.
                if !media.is_empty() {
                    let label = Part::Text(format!("The files that the call {id} gave:").into());
                    let parts = [label].into_iter().chain(media.into_iter().map(Part::Media));
                    into.trailing.push(&user(&parts.collect::<Vec<_>>()))?;
                }
                into.items.push(&json!({ "role": "tool", "tool_call_id": id, "content": text }))
            }
        }
    }

    fn write(&self, outgoing: &Outgoing<'_>, parts: &Parts, body: &mut Body) {
        let quirks = outgoing.quirks;
        let filler = quirks.reasoning_filler.as_ref().zip(text_field(quirks));
        let filler = filler.filter(|_| parts.tools().is_some() && outgoing.may_think());
        let filler = filler.map(|(filler, field)| format!(r#"{{"{field}":{},"#, json!(filler)));
        body.field("tools", parts.tools());
        let mut list = body.list("messages");
        list.push(parts.system().unwrap_or_default());
        let mut previous = Side::User;
        for run in parts.runs() {
            let turns = run.iter().map(|turn| (turn.side, turn.items.json(), turn.has_reasoning));
            let files = run.iter().map(|turn| (Side::User, turn.trailing.json(), false));
            for (side, json, has_reasoning) in turns.chain(files) {
                let Some((_, fields)) = json.split_first() else { continue };
                if (previous, side) == (Side::Tool, Side::User)
                    && quirks.assistant_after_tools == Some(true)
                {
                    list.push(BRIDGE);
                }
                previous = side;
                // The filler is spliced in, so that one encoding serves requests with and without.
                match filler.as_ref().filter(|_| side == Side::Assistant && !has_reasoning) {
                    Some(filler) => list.push_joined(&[filler.as_bytes(), fields]),
                    None => list.push(json),
                }
            }
        }
    }

    fn decoder(&self, outgoing: &Outgoing<'_>) -> Box<dyn Decoder<Chunk>> {
        let keeps_details =
            outgoing.quirks.reasoning_field == Some(ReasoningField::ReasoningDetails);
        Box::new(decode::Decoder::new(Private::new(keeps_details)))
    }
}

fn user(parts: &[Part<'_>]) -> Value {
    let part = |part: &Part<'_>| match part {
        Part::Text(text) => json!({ "type": "text", "text": text }),
        Part::Media(media) => file(media),
    };
    let content = match parts {
        [Part::Text(text)] => json!(text),
        parts => parts.iter().map(part).collect(),
    };
    json!({ "role": "user", "content": content })
}

fn file(media: &Media) -> Value {
    let url = data_url(media);
    match media.modality() {
        Modality::Pdf => {
            json!({ "type": "file", "file": { "filename": file_name(media), "file_data": url } })
        }
        _ => json!({ "type": "image_url", "image_url": { "url": url } }),
    }
}

fn assistant(said: &[Said<'_>], replay_state: Option<&Value>) -> Value {
    let (mut content, mut calls) = (String::new(), Vec::new());
    for block in said {
        match block {
            Said::Text { text, .. } => content.push_str(text),
            Said::Call { id, name, arguments, .. } => calls.push(present(json!({
                "id": id,
                "type": "function",
                "function": { "name": name, "arguments": arguments.get() },
                "extra_content": private::of_call(replay_state, calls.len()),
            }))),
            Said::Reasoning { .. } => {}
        }
    }
    // Servers refuse an empty turn, and some chat templates refuse a missing one.
    if calls.is_empty() && content.trim().is_empty() {
        content = NO_REPLY.into();
    }
    let calls = Some(calls).filter(|calls| !calls.is_empty());
    present(json!({ "role": "assistant", "content": content, "tool_calls": calls }))
}

fn reasoning(
    said: &[Said<'_>],
    replay_state: Option<&Value>,
    quirks: &Quirks,
) -> Option<(&'static str, Value)> {
    if quirks.reasoning_field == Some(ReasoningField::ReasoningDetails) {
        return Some(("reasoning_details", private::details(replay_state)?.clone()));
    }
    let thoughts = said.iter().filter_map(|block| match block {
        Said::Reasoning { text, .. } => Some(*text),
        _ => None,
    });
    let (field, text) = (text_field(quirks)?, thoughts.collect::<String>());
    (!text.is_empty()).then(|| (field, text.into()))
}

fn text_field(quirks: &Quirks) -> Option<&'static str> {
    match quirks.reasoning_field? {
        ReasoningField::ReasoningContent => Some("reasoning_content"),
        ReasoningField::Reasoning => Some("reasoning"),
        ReasoningField::None | ReasoningField::ReasoningDetails => None,
    }
}
