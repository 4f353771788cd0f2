//! Changes to the messages that wait.

use dsh_agent_loop::Agent;
use dsh_core::Error;
use dsh_llm::Message;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::Item;
use super::input::content;
use crate::facts::Digest;
use crate::held::{Delivery, Held, Released};
use crate::{Nothing, Request, Route, WebHost, code};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::patch("/api/sessions/{id}/queue/{item}", "Change or hold a waiting message", amend),
        Route::delete("/api/sessions/{id}/queue/{item}", "Withdraw a waiting message", withdraw),
    ]
}

/// One change at a time, or two pages could both send what is held.
#[derive(Default)]
struct Changing(Mutex<()>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Amendment {
    /// Its new text. Its images stay.
    text: Option<String>,
    /// Sends it anew in this way, under a new id.
    mode: Option<Delivery>,
    /// `true` keeps it from the agent, with those behind it. `false` sends all that are held, in
    /// order and under new ids.
    held: Option<bool>,
}

async fn amend(host: WebHost, request: Request<Item, Amendment>) -> Result<Nothing, Error> {
    let (agent, id) = (host.agent(&request.path.id).await?, request.path.item);
    let (Amendment { text, mode, held }, changing) = (request.input, agent.local::<Changing>());
    let _one_at_a_time = changing.0.lock().await;
    if held == Some(true) {
        hold(&agent, &id).await?;
    }
    match held_in(&agent).await?.into_iter().find(|it| it.message.id() == id) {
        Some(_) if text.is_none() && mode.is_none() => {}
        Some(old) => {
            let (message, mode) = (reworded(old.message, text)?, mode.unwrap_or(old.mode));
            agent.session().append(&Held { message, mode })?;
        }
        None => {
            let message = reworded(waiting(&agent, &id)?, text)?;
            match mode {
                None if agent.amend(&id, message.clone())? => {}
                Some(mode) if agent.withdraw(&id)? => send_anew(&agent, message, mode)?,
                _ => return Err(taken()),
            }
        }
    }
    if held == Some(false) {
        for Held { message, mode } in held_in(&agent).await? {
            let id = message.id().into();
            send_anew(&agent, message, mode)?;
            agent.session().append(&Released { id })?;
        }
    }
    agent.session().flush().await.map(|()| Nothing {})
}

async fn withdraw(host: WebHost, request: Request<Item>) -> Result<Nothing, Error> {
    let (agent, id) = (host.agent(&request.path.id).await?, request.path.item);
    let changing = agent.local::<Changing>();
    let _one_at_a_time = changing.0.lock().await;
    if held_in(&agent).await?.iter().any(|it| it.message.id() == id) {
        agent.session().append(&Released { id })?;
    } else if !agent.withdraw(waiting(&agent, &id)?.id())? {
        return Err(taken());
    }
    agent.session().flush().await.map(|()| Nothing {})
}

/// Those behind it are held too, or they would overtake it.
async fn hold(agent: &Agent, id: &str) -> Result<(), Error> {
    let session = agent.session();
    let Digest { inbox, held, .. } = session.project().await?;
    let waiting = inbox.waiting(session.header()).skip_while(|(message, _)| message.id() != id);
    let mut taken_out = Vec::new();
    // From the back, so that a turn which ends meanwhile still takes the first.
    for (message, mode) in Vec::from_iter(waiting).into_iter().rev() {
        if agent.withdraw(message.id())? {
            taken_out.push(Held { message: message.clone(), mode });
        }
    }
    let is_late = taken_out.last().is_none_or(|first| first.message.id() != id);
    let mut in_order = taken_out.into_iter().rev();
    if is_late {
        return in_order.try_for_each(|it| send_anew(agent, it.message, it.mode));
    }
    in_order.try_for_each(|it| session.append(&it).map(drop))?;
    // What was held before stood behind these, so it moves to the end.
    for later in held.of(session.header()) {
        session.append(&Released { id: later.message.id().into() })?;
        session.append(later)?;
    }
    Ok(())
}

async fn held_in(agent: &Agent) -> Result<Vec<Held>, Error> {
    let Digest { held, .. } = agent.session().project().await?;
    Ok(held.of(agent.session().header()).cloned().collect())
}

fn waiting(agent: &Agent, id: &str) -> Result<Message, Error> {
    agent.inbox().into_iter().find(|it| it.id() == id && it.is_human()).ok_or_else(taken)
}

fn reworded(message: Message, text: Option<String>) -> Result<Message, Error> {
    let Some(text) = text else { return Ok(message) };
    let images = message.content().iter().filter(|block| block.as_text().is_none()).cloned();
    let blocks = content(text, images.collect())?;
    Ok(message.with_content(blocks))
}

/// An agent ignores an id that it has had.
fn send_anew(agent: &Agent, message: Message, mode: Delivery) -> Result<(), Error> {
    let anew = message.with_id(uuid::Uuid::new_v4().to_string());
    if mode == Delivery::Steer { agent.steer(anew) } else { agent.send(anew) }
}

fn taken() -> Error {
    Error::new(code::NOT_PENDING, "that message no longer waits")
}
