//! The test kit: real agents, tools and logs around a scripted model, with no key or network.
//!
//! ```
//! use dsh_prelude::*;
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Error> {
//! let model = ScriptedModel::new([
//!     ScriptedReply::call("ping", json!({})),
//!     ScriptedReply::text("It is up."),
//! ]);
//! let ping = tool("ping", "Check the server", |(): ()| async { Ok("pong") });
//! let harness = testing::harness(&model).tool(ping).build().await?;
//! let agent = harness.agent().await?;
//!
//! assert_eq!(agent.run("Is the server up?").await?.text, "It is up.");
//! let uses = testing::tool_uses(agent.session()).await?;
//! assert_eq!(uses[0].result, "pong");
//! testing::check_log(agent.session()).await?;
//! # Ok(()) }
//! ```
//!
//! [`Replay`] turns a recorded session into a test.

mod grammar;
mod inbox;
mod invariants;
mod plugin;
mod replay;
mod requests;
mod rule;

use std::collections::HashMap;

use dsh_core::{Environment, Error};
use dsh_llm::ScriptedModel;
use dsh_session::{Payload, Session};
use serde_json::Value;

pub use self::invariants::check_log;
pub use self::plugin::InvariantsPlugin;
pub use self::replay::{Replay, Replayed};
pub use self::requests::check_requests;
use crate::{Harness, HarnessBuilder};

/// A builder whose default model is `model`, as `scripted/model`. It sees no environment variable,
/// so a test cannot use a real key or a real dsh home by accident. [`InvariantsPlugin`] is mounted.
pub fn harness(model: &ScriptedModel) -> HarnessBuilder {
    let builder = Harness::builder().environment(Environment::empty());
    builder.adapter("scripted", model.clone()).model("scripted/model").plugin(InvariantsPlugin, ())
}

/// One tool call with its result, as the log has it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolUse {
    /// The tool.
    pub name: String,
    /// The arguments. Text that was not JSON is a string here.
    pub arguments: Value,
    /// What the model read.
    pub result: String,
    /// The failure's code, which is `UNKNOWN` if it had none. `None` for a success.
    pub error: Option<String>,
}

/// Every logged call that has its result, in order.
pub async fn tool_uses(session: &Session) -> Result<Vec<ToolUse>, Error> {
    let events = session.events().await?;
    let (mut calls, mut uses) = (HashMap::new(), Vec::new());
    for event in &events {
        if let Payload::ToolCall { call_id, name, arguments, .. } = &event.payload {
            calls.insert(call_id, (name, arguments));
        } else if let Payload::ToolResult { error, .. } = &event.payload
            && let Some(result) = event.tool_result()
            && let Some((name, arguments)) = calls.remove(&result.tool_call_id)
        {
            let code = error.as_ref().map_or(dsh_core::code::UNKNOWN, |error| &error.code);
            uses.push(ToolUse {
                name: name.clone(),
                arguments: serde_json::from_str(arguments)
                    .unwrap_or_else(|_| arguments.as_str().into()),
                result: result.text(),
                error: result.is_error().then(|| code.into()),
            });
        }
    }
    Ok(uses)
}

/// The type of every event but the chunks, in order: the shape of a session, to compare whole.
pub async fn outline(session: &Session) -> Result<Vec<String>, Error> {
    let events = session.events().await?;
    let shown =
        events.iter().filter(|event| !matches!(event.payload, Payload::AssistantChunk { .. }));
    Ok(shown.map(|event| event.kind().into()).collect())
}
