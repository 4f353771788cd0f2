//! A tool whose body is a script's function.

use std::time::Duration;

use dsh_core::Error;
use dsh_tools::code::{TOOL_DENIED, UNKNOWN_TOOL};
use dsh_tools::{Access, Call, CallContext, Decision, Tool, ToolError};
use serde_json::Value;

use crate::calls::Caller;
use crate::declared::ToolDeclaration;
use crate::version::{Current, Version};
use crate::{arguments, listeners};

pub(crate) struct ScriptTool {
    declared: ToolDeclaration,
    current: Current,
}

impl ScriptTool {
    pub(crate) fn new(declared: &ToolDeclaration, current: &Current) -> Self {
        Self { declared: declared.clone(), current: current.clone() }
    }
}

impl Tool for ScriptTool {
    type Args = Value;
    type Output = Value;

    fn name(&self) -> &str {
        &self.declared.name
    }

    fn description(&self) -> &str {
        &self.declared.description
    }

    fn parameters(&self) -> Value {
        self.declared.parameters.clone()
    }

    async fn call(&self, args: Value, cx: CallContext) -> Result<Value, ToolError> {
        arguments::check(&self.declared.parameters, &args)?;
        // Held to the end of the call. A swap may have come since the pipeline looked the tool up.
        let (version, name) = (self.current.get(), self.name());
        let Some(now) = version.declared.tool(name) else {
            return Err(ToolError::new(UNKNOWN_TOOL, format!("the tool `{name}` was removed")));
        };
        if !version.judged.take(&cx) {
            let asks = now.needs_approval && !self.declared.needs_approval;
            judge_again(&version, &cx, if asks { Decision::Ask(None) } else { Decision::Allow })
                .await?;
        }
        let may_call = !self.declared.side_effect_free;
        let caller = Caller { cx, may_call, reads_values: version.origin.is_hosts() };
        Ok(version.run_tool(name, args, caller).await?)
    }

    async fn access(&self, _: &Value, _: &Call) -> Result<Access, ToolError> {
        Ok(if self.declared.side_effect_free { Access::none() } else { Access::exclusive() })
    }

    /// Nobody is asked about a call that its body will refuse.
    fn needs_approval(&self, args: &Value) -> bool {
        self.declared.needs_approval && arguments::check(&self.declared.parameters, args).is_ok()
    }

    fn is_side_effect_free(&self) -> bool {
        self.declared.side_effect_free
    }

    fn timeout(&self) -> Option<Duration> {
        self.declared.timeout_ms.map(|limit| Duration::from_millis(limit.get()))
    }
}

/// A version runs no call that its own listeners have not seen. It is too late to ask anybody.
async fn judge_again(version: &Version, call: &Call, default: Decision) -> Result<(), Error> {
    let reason = match listeners::judge(version, call, default).await? {
        Decision::Allow => return Ok(()),
        Decision::Ask(_) if call.is_approved() => return Ok(()),
        Decision::Deny(reason) => reason,
        _ => format!("`{}` changed while this call waited; call it again", call.name()),
    };
    Err(Error::new(TOOL_DENIED, reason))
}
