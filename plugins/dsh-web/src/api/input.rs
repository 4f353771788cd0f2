//! What the user sends: prompts and commands, and the order to stop or go on.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use dsh_agent_loop::Agent;
use dsh_core::{Error, blocking};
use dsh_llm::{Attachments, Block, Media, Message, Upload};
use dsh_subagents::cancel_tree;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Id;
use super::commands::{self, CommandResult};
use crate::held::Delivery;
use crate::http::invalid;
use crate::{Nothing, Request, Route, WebHost, code};

const MAX_PROMPT_BYTES: usize = 32 << 20;
const MAX_IMAGES: usize = 20;
const MAX_ID_BYTES: usize = 200;

pub(super) fn routes() -> Vec<Route> {
    let summary = "Send a message, or run a slash command";
    vec![
        Route::post("/api/sessions/{id}/prompt", summary, prompt).max_body_bytes(MAX_PROMPT_BYTES),
        Route::post("/api/sessions/{id}/stop", "Cancel the turn, and keep waiting messages", stop),
        Route::post("/api/sessions/{id}/wake", "Start on the waiting messages", wake),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Prompt {
    /// The message's id. Sending one again does nothing.
    id: Option<String>,
    #[serde(default)]
    text: String,
    #[serde(default)]
    images: Vec<Image>,
    #[serde(default)]
    mode: Delivery,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Image {
    /// PNG, JPEG, WebP or GIF, in Base64.
    data: String,
    name: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Accepted {
    id: String,
    /// What came of it, if the text was a command.
    command: Option<CommandResult>,
}

async fn prompt(host: WebHost, request: Request<Id, Prompt>) -> Result<Accepted, Error> {
    let Prompt { id, text, images, mode } = request.input;
    let id = id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
    if !(1..=MAX_ID_BYTES).contains(&id.len()) {
        return Err(invalid(format!("`id` is 1 to {MAX_ID_BYTES} bytes")));
    } else if images.len() > MAX_IMAGES {
        return Err(invalid(format!("a message can have {MAX_IMAGES} images")));
    }
    let agent = host.agent(&request.path.id).await?;
    if commands::is_command(agent.context(), &text, !images.is_empty()).await? {
        return Ok(Accepted { command: commands::run(&agent, &id, &text).await?, id });
    }
    let message =
        Message::user("").with_id(&id).with_content(content(text, save(&agent, images).await?)?);
    match mode {
        Delivery::Queue => agent.send(message)?,
        Delivery::Steer => agent.steer(message)?,
    }
    agent.session().flush().await?;
    Ok(Accepted { id, command: None })
}

pub(super) fn content(text: String, images: Vec<Block>) -> Result<Vec<Block>, Error> {
    let text = Some(text).filter(|text| !text.trim().is_empty()).map(Block::text);
    let blocks = Vec::from_iter(text.into_iter().chain(images));
    if blocks.is_empty() { Err(invalid("the message is empty")) } else { Ok(blocks) }
}

/// Images go to the attachment store if there is one, and otherwise into the log.
async fn save(agent: &Agent, images: Vec<Image>) -> Result<Vec<Block>, Error> {
    if images.is_empty() {
        return Ok(Vec::new());
    }
    let decode = |Image { data, name }| {
        let bytes = STANDARD.decode(data).map_err(|_| invalid("an image's data is not Base64"))?;
        Ok(name.into_iter().fold(Upload::new(bytes), Upload::named))
    };
    let uploads: Vec<Upload> = blocking(move || images.into_iter().map(decode).collect()).await?;
    if let Some(store) = agent.context().get::<dyn Attachments>() {
        return Ok(store.save(agent.id(), uploads).await?.iter().map(Block::image).collect());
    }
    let inline = |upload: Upload| Media::new(upload.bytes).map(Block::from);
    let inlined = blocking(move || uploads.into_iter().map(inline).collect()).await;
    inlined.map_err(|error| error.with_code(code::INVALID_REQUEST))
}

async fn stop(host: WebHost, request: Request<Id>) -> Result<Nothing, Error> {
    match host.0.agents.get(&request.path.id) {
        Some(agent) => {
            commands::stop(&agent);
            cancel_tree(&agent).await;
        }
        None => drop(host.0.sessions.header(&request.path.id).await?),
    }
    Ok(Nothing {})
}

async fn wake(host: WebHost, request: Request<Id>) -> Result<Nothing, Error> {
    host.agent(&request.path.id).await?.wake();
    Ok(Nothing {})
}
