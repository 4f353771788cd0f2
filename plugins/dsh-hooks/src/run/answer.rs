//! What a hook's exit code and output mean.

use dsh_workspace::subprocess::ProcessOutput;
use serde_json::{Map, Value};

use crate::dialect::{Dialect, Point};
use crate::hook::Hook;

/// The most of one reason, context or message that is passed on.
pub(super) const MAX_TEXT_CHARS: usize = 10_000;

#[derive(Default)]
pub(super) struct Answer {
    pub(super) stance: Stance,
    pub(super) reason: Option<String>,
    pub(super) context: Option<String>,
    pub(super) updated_input: Option<Map<String, Value>>,
    pub(super) system_message: Option<String>,
    pub(super) halt: Option<String>,
    /// What went wrong, as the rest of a sentence that begins with the hook.
    pub(super) failure: Option<String>,
    pub(super) exit_code: Option<i32>,
    pub(super) stderr_summary: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Stance {
    #[default]
    Pass,
    Allow,
    Ask,
    Deny,
    Block,
}

impl Answer {
    pub(super) fn failed(failure: String) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }

    pub(super) fn read(hook: &Hook, output: &ProcessOutput, summary_chars: usize) -> Self {
        let stderr = filled(&output.stderr.to_string());
        let stderr_summary = stderr.as_deref().and_then(|text| filled(&cut(text, summary_chars)));
        let failed = |how: String| match &stderr_summary {
            Some(summary) => Self::failed(format!("{how}: {summary}")),
            None => Self::failed(how),
        };
        let answer = match (output.timed_out_after_ms, output.exit_code) {
            (Some(ms), _) => failed(format!("was ended at its timeout of {ms} ms")),
            (_, Some(0)) => Self::of_stdout(hook, &output.stdout.to_string()),
            (_, Some(2)) if !hook.point.is_a_start() && !hook.in_background => {
                Self { stance: Stance::Block, reason: stderr, ..Self::default() }
            }
            (_, Some(code)) => failed(format!("exited with code {code}")),
            (_, None) => {
                failed(format!("was killed by {}", output.signal.as_deref().unwrap_or("a signal")))
            }
        };
        Self { exit_code: output.exit_code, stderr_summary, ..answer }
    }

    fn of_stdout(hook: &Hook, stdout: &str) -> Self {
        let stdout = stdout.trim_start_matches('\u{feff}').trim();
        if stdout.starts_with('{') {
            return match serde_json::from_str(stdout) {
                Ok(output) => Self::of_json(hook, &output),
                Err(error) => Self::failed(format!("printed JSON that cannot be read: {error}")),
            };
        }
        let is_context = match hook.point {
            Point::SessionStart | Point::UserPromptSubmit => true,
            Point::SubagentStart => hook.source.dialect == Dialect::Codex,
            _ => false,
        };
        let last = stdout.lines().last().and_then(|line| serde_json::from_str::<Value>(line).ok());
        let keys = ["decision", "continue", "hookSpecificOutput"];
        if last.is_some_and(|last| keys.iter().any(|key| last.get(key).is_some())) {
            return Self::failed("printed text before its JSON, which is therefore ignored".into());
        }
        Self { context: filled(stdout).filter(|_| is_context), ..Self::default() }
    }

    /// Field by field, so that a mistake in one does not lose a denial in another.
    fn of_json(hook: &Hook, output: &Value) -> Self {
        let (point, is_codex) = (hook.point, hook.source.dialect == Dialect::Codex);
        let text = |object: &Value, key: &str| filled(object.get(key)?.as_str()?);
        let mut answer = Self::default();
        let mut inner = output.get("hookSpecificOutput").unwrap_or(&Value::Null);
        if !inner.is_null() && text(inner, "hookEventName") != Some(point.to_string()) {
            inner = &Value::Null;
            answer.failure = Some(format!(
                "gave a `hookSpecificOutput` that is ignored, as its `hookEventName` is not `{point}`"
            ));
        }
        // A denial in the wrong place is still meant as one.
        let either = |key| text(inner, key).or_else(|| text(output, key));
        let decision = text(inner, "permissionDecision")
            .or_else(|| text(output, "decision"))
            .or_else(|| text(output, "permissionDecision"));
        match decision.map(|decision| decision.to_lowercase()).as_deref() {
            None => {}
            Some("approve" | "allow") => answer.stance = Stance::Allow,
            Some("block") => answer.stance = Stance::Block,
            Some("deny") => answer.stance = Stance::Deny,
            Some("ask") if point == Point::PreToolUse && !is_codex => answer.stance = Stance::Ask,
            Some(other) => {
                let other = cut(other, 40);
                answer.failure = Some(format!("decided `{other}`, which has no effect here"));
            }
        }
        answer.reason = either("permissionDecisionReason").or_else(|| text(output, "reason"));
        answer.context = text(inner, "additionalContext");
        answer.system_message = text(output, "systemMessage");
        match inner.get("updatedInput") {
            Some(Value::Object(updated)) => answer.updated_input = Some(updated.clone()),
            None | Some(Value::Null) => {}
            Some(_) => answer.failure = Some("gave an `updatedInput` that is no object".into()),
        }
        if output.get("continue") == Some(&Value::Bool(false)) {
            let why = text(output, "stopReason");
            if is_codex && point == Point::PostToolUse {
                // There it withholds the result, and the turn goes on.
                (answer.stance, answer.reason) = (Stance::Block, answer.reason.or(why));
            } else {
                answer.halt = Some(why.unwrap_or_else(|| format!("a {point} hook said to stop")));
            }
        }
        answer
    }

    /// The `decision` in the log.
    pub(super) fn decision(&self) -> &'static str {
        match self.stance {
            _ if self.halt.is_some() => "stop",
            Stance::Pass if self.failure.is_some() => "error",
            Stance::Pass => "pass",
            Stance::Allow => "allow",
            Stance::Ask => "ask",
            Stance::Deny => "deny",
            Stance::Block => "block",
        }
    }
}

fn filled(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(Into::into)
}

pub(super) fn cut(text: &str, max_chars: usize) -> String {
    match text.chars().nth(max_chars) {
        None => text.into(),
        Some(_) => {
            text.chars().take(max_chars.saturating_sub(1)).chain(['…']).take(max_chars).collect()
        }
    }
}
