//! Arguments that a listener puts in place of the model's.

use std::future::ready;

use dsh_core::Error;
use dsh_llm::ToolCall;
use dsh_session::LogEvent;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AmendArguments, Call, approval};

/// The log event `tool/amended`: a call went on with other arguments than the model gave it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Amended {
    /// The call.
    pub call_id: String,
    /// What policies, the approver and the tool were given.
    pub arguments: Value,
}

impl LogEvent for Amended {
    const TYPE: &'static str = "tool/amended";
}

/// The call that takes the place of `call`, if a listener asks for one.
pub(crate) async fn amended(call: &Call) -> Result<Option<Call>, Error> {
    let asking = AmendArguments { call: call.clone() };
    let answer = call.context().waterfall(asking, |_| ready(Ok(None))).await?;
    let Some(arguments) = answer.filter(|given| given != call.arguments()) else { return Ok(None) };
    let raw = ToolCall::new(call.id(), call.name(), arguments.to_string());
    if let Some(session) = call.session() {
        if approval::is_granted(session, call).await? {
            return Ok(None);
        }
        session.append(&Amended { call_id: call.id().into(), arguments })?;
    }
    Ok(Some(Call::new(raw, call.0.tool.clone(), call.0.batch.clone())))
}
