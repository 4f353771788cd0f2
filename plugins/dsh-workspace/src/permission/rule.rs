//! One rule, and which calls it covers.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use dsh_core::Error;
use dsh_core::code::INVALID_CONFIG;
use dsh_llm::ToolSpec;
use dsh_tools::{Call, Tools};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::paths::{fits_path, glob};
use super::pattern::fits;

const PATHS: [&str; 3] = ["file_path", "path", "workdir"];

/// They change nothing of what a call can do.
const INCIDENTAL: [&str; 3] = ["description", "justification", "timeoutMs"];

/// They change it so much that a grant covers them only by naming them.
const WEIGHTY: [&str; 2] = ["sandbox_permissions", "workdir"];

/// What lets one shell command run another, or write a file.
const OPERATORS: &str = ";&|<>`$()\n\r";

/// A decision about every call that fits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Rule {
    /// What happens to such a call.
    pub decision: RuleDecision,
    /// The tool's name, in which `*` is any text.
    pub tool: String,
    /// What arguments must be. `file_path`, `path` and `workdir` are globs for the real path, from
    /// the session's own folder. In other text, `*` is any text.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub arguments: BTreeMap<String, Value>,
    /// Whether the call must have just these arguments, with no wildcards.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
}

/// What a [`Rule`] decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RuleDecision {
    /// If the call needs approval, it has it.
    Allow,
    /// The call needs approval.
    Ask,
    /// The call is refused, whatever other rules say.
    Deny,
}

impl Rule {
    /// For every call of this tool.
    pub fn new(decision: RuleDecision, tool: impl Into<String>) -> Self {
        Self { decision, tool: tool.into(), arguments: BTreeMap::new(), exact: false }
    }

    /// What a user's "always" allows of a call, with words for it: `this very call`, since the
    /// arguments decide what a tool can reach, but `this tool` for an MCP server's, which is one action.
    pub fn always(call: &Call) -> (Self, &'static str) {
        match call.name() {
            tool if tool.starts_with("mcp__") => {
                (Self::new(RuleDecision::Allow, tool), "this tool")
            }
            tool => (Self::same_call(tool, call.arguments()), "this very call"),
        }
    }

    /// Allows calls with just these arguments, whatever their description, justification or timeout.
    pub fn same_call(tool: impl Into<String>, arguments: &Value) -> Self {
        let arguments =
            telling(arguments).map(|(name, value)| (name.clone(), value.clone())).collect();
        Self { arguments, exact: true, ..Self::new(RuleDecision::Allow, tool) }
    }

    /// Only for calls whose argument fits this.
    #[must_use]
    pub fn argument(mut self, name: impl Into<String>, pattern: impl Into<Value>) -> Self {
        self.arguments.insert(name.into(), pattern.into());
        self
    }

    /// A malformed rule would cover nothing, which a denial must not do unnoticed.
    pub(super) fn check(&self) -> Result<(), Error> {
        for (name, wanted) in self.arguments.iter().filter(|_| !self.exact) {
            let is_path = PATHS.contains(&&**name);
            match wanted.as_str() {
                Some(pattern) if is_path => drop(glob(pattern)?),
                None if is_path || name == "command" => {
                    let message =
                        format!("`{name}` must be one text; write a rule for each pattern");
                    return Err(Error::new(INVALID_CONFIG, message));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether some call of this tool could fit.
    pub(super) fn concerns(&self, tool: &ToolSpec) -> bool {
        let offered = tool.parameters.get("properties").unwrap_or(&Value::Null);
        self.names(&tool.name)
            && self.arguments.keys().all(|name| !values(offered, name).is_empty())
    }

    fn names(&self, tool: &str) -> bool {
        fits(&self.tool.to_lowercase(), &tool.to_lowercase(), "")
    }

    pub(super) async fn covers(&self, call: &Call) -> Result<bool, Error> {
        let grants = self.decision == RuleDecision::Allow;
        let has_moved = call.cwd().ok() != call.origin().ok();
        if self.exact {
            // From another folder, the same arguments mean other files.
            return Ok(!(grants && has_moved)
                && self.tool == call.name()
                && telling(call.arguments())
                    .collect::<BTreeMap<_, _>>()
                    .into_iter()
                    .eq(&self.arguments));
        }
        let given = &*with_workdir(call.arguments(), has_moved);
        let is_unnamed =
            |name: &String| WEIGHTY.contains(&&**name) && !self.arguments.contains_key(name);
        if !self.names(call.name()) || (grants && telling(given).any(|(name, _)| is_unnamed(name)))
        {
            return Ok(false);
        }
        // A tool ignores arguments that it does not take, so they must earn no grant.
        if grants && !self.arguments.is_empty() {
            let tools = call.context().require::<Tools>()?.view(call.context());
            if !tools.get(call.name()).is_some_and(|tool| self.concerns(tool.spec())) {
                return Ok(false);
            }
        }
        for (name, wanted) in &self.arguments {
            let mut fitting = Vec::new();
            for value in values(given, name) {
                fitting.push(fits_argument(name, wanted, value, call, grants).await?);
            }
            // Of a path given under both names, the tool may use either.
            let is_covered = match &fitting[..] {
                [] => wanted.is_null(),
                each if grants => !each.contains(&false),
                each => each.contains(&true),
            };
            if !is_covered {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Such as `bash command="cargo test*"`.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.tool)?;
        self.arguments.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}

/// A command in a session that has left its own folder is judged as if it had named the new one.
fn with_workdir(arguments: &Value, has_moved: bool) -> Cow<'_, Value> {
    let mut arguments = Cow::Borrowed(arguments);
    let is_given = |name| !values(&arguments, name).is_empty();
    if has_moved
        && is_given("command")
        && !is_given("workdir")
        && let Some(all) = arguments.to_mut().as_object_mut()
    {
        all.insert("workdir".into(), ".".into());
    }
    arguments
}

async fn fits_argument(
    name: &str,
    wanted: &Value,
    value: &Value,
    call: &Call,
    grants: bool,
) -> Result<bool, Error> {
    Ok(match (wanted.as_str(), value.as_str()) {
        (Some(pattern), Some(path)) if PATHS.contains(&name) => {
            fits_path(pattern, path, call, !grants).await?
        }
        (Some(pattern), Some(command)) if name == "command" && grants => {
            fits(pattern, command.trim(), OPERATORS)
        }
        (Some(pattern), Some(command)) if name == "command" => {
            let mut parts = command.split(|c| OPERATORS.contains(c)).chain([command]);
            parts.any(|part| fits(&spaced(pattern), &spaced(part), ""))
        }
        (Some(pattern), Some(text)) => fits(pattern, text, ""),
        _ => wanted == value,
    })
}

/// Tools differ in what they call their file, and a rule about it must hold for all of them.
fn values<'a>(given: &'a Value, name: &str) -> Vec<&'a Value> {
    let names = match name {
        "file_path" | "path" => &["file_path", "path"][..],
        _ => &[name],
    };
    names.iter().filter_map(|name| given.get(name)).filter(|value| !value.is_null()).collect()
}

fn telling(arguments: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let all = arguments.as_object().into_iter().flatten();
    all.filter(|(name, value)| !value.is_null() && !INCIDENTAL.contains(&name.as_str()))
}

fn spaced(command: &str) -> String {
    command.split_whitespace().collect::<Vec<_>>().join(" ")
}
