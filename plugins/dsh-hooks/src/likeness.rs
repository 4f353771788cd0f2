//! Our tools under the names and arguments that hooks were written for.

use std::path::{Component, Path, PathBuf};

use dsh_tools::Call;
use serde_json::{Map, Value, json};

use crate::dialect::Dialect;

/// Pairs of our name for an argument and theirs.
type Renames = &'static [(&'static str, &'static str)];

const SHELL: Renames = &[("timeoutMs", "timeout")];
const GREP: Renames = &[("include", "glob"), ("ignore_case", "-i"), ("context", "-C")];
const CREATE: Renames = &[("path", "file_path"), ("file_text", "content")];
const REPLACE: Renames =
    &[("path", "file_path"), ("old_str", "old_string"), ("new_str", "new_string")];

/// Arguments that their tools lack, so a rewrite that leaves one out does not mean to drop it.
const ONLY_OURS: &str =
    "workdir sandbox_permissions justification sessionId submit insert_line view_range";

const EDITOR: &str = "str_replace_editor";
const PATCH: &str = "apply_patch";

/// One way in which a hook can know a tool.
#[derive(Clone, Copy)]
pub(crate) struct Likeness<'a> {
    /// What a matcher is tried on.
    pub(crate) matched_as: &'a str,
    /// The `tool_name`.
    pub(crate) name: &'a str,
    dialect: Dialect,
    renames: Renames,
}

impl<'a> Likeness<'a> {
    /// Their names for the call's tool, the usual one first, and then our own.
    pub(crate) fn all(dialect: Dialect, call: &'a Call) -> impl Iterator<Item = Self> {
        let (mut names, renames) = counterparts(call);
        let is_patch = dialect == Dialect::Codex && matches!(names, ["Write" | "Edit", ..]);
        if is_patch {
            names = &[PATCH, "Edit", "Write", "MultiEdit"];
        } else if dialect == Dialect::Codex && names == ["TodoWrite"] {
            // Its matchers are unanchored, so every hook for `Write` would get the todos.
            names = &["update_plan"];
        }
        let theirs = names.iter().map(move |&matched_as| Self {
            matched_as,
            name: if is_patch { PATCH } else { matched_as },
            dialect,
            renames,
        });
        theirs.chain([Self { matched_as: call.name(), name: call.name(), dialect, renames: &[] }])
    }

    /// The `tool_input`. Its fields say what the tool will do, whatever else the model has passed.
    pub(crate) fn input(&self, call: &Call) -> Value {
        let Some(given) = call.arguments().as_object().filter(|_| self.name != call.name()) else {
            return call.arguments().clone();
        };
        let mut input = given.clone();
        if call.name() == EDITOR {
            input.remove("command");
        }
        for &(ours, theirs) in self.renames {
            input.remove(theirs);
            if let Some(value) = input.remove(ours) {
                input.insert(theirs.into(), value);
            }
        }
        let cwd = call.cwd().unwrap_or_default();
        for key in ["file_path", "path"] {
            if let Some(Value::String(path)) = input.get_mut(key) {
                *path = absolute(&cwd, path).to_string_lossy().into();
            }
        }
        let text = |key: &str| input.get(key).and_then(Value::as_str).unwrap_or_default();
        let (old, new) = (text("old_string"), text("new_string"));
        let more = match self.name {
            "Bash" if self.dialect == Dialect::Codex => {
                return json!({ "command": text("command") });
            }
            PATCH => {
                let is_whole = matches!(counterparts(call).0, ["Write", ..]);
                let path = Path::new(text("file_path"));
                let short = path.strip_prefix(&cwd).unwrap_or(path).display();
                let change = match is_whole {
                    true => format!("Add File: {short}\n{}", marked('+', text("content"))),
                    false => {
                        format!(
                            "Update File: {short}\n@@\n{}{}",
                            marked('-', old),
                            marked('+', new)
                        )
                    }
                };
                let patch = format!("*** Begin Patch\n*** {change}*** End Patch\n");
                return json!({ "command": patch, "file_path": text("file_path") });
            }
            "Edit" => vec![("old_string", json!(old)), ("new_string", json!(new))],
            "MultiEdit" => vec![("edits", json!([{ "old_string": old, "new_string": new }]))],
            "Agent" | "Task" => vec![("subagent_type", json!(AGENT_TYPE))],
            "WebSearch" => {
                let queries = input.remove("queries").unwrap_or_default();
                let queries = queries.as_array().into_iter().flatten().filter_map(Value::as_str);
                vec![("query", json!(Vec::from_iter(queries).join("\n")))]
            }
            _ => Vec::new(),
        };
        input.extend(more.into_iter().map(|(key, value)| (key.into(), value)));
        input.into()
    }

    /// Our arguments for a hook's `updatedInput`, unless it asks for what the tool cannot express.
    pub(crate) fn arguments(&self, call: &Call, mut updated: Map<String, Value>) -> Option<Value> {
        if self.name == call.name() {
            return Some(updated.into());
        }
        let shown = self.input(call);
        let is_same = |key: &str| updated.get(key) == shown.get(key);
        match self.name {
            PATCH => return is_same("command").then(|| call.arguments().clone()),
            "MultiEdit" if !is_same("edits") => return None,
            "WebSearch" => {
                let queries = Vec::from_iter(updated.get("query")?.as_str()?.lines());
                return Some(json!({ "queries": queries }));
            }
            _ => {}
        }
        for &(ours, theirs) in self.renames {
            if let Some(value) = updated.remove(theirs) {
                updated.insert(ours.into(), value);
            }
        }
        let was_shown = |key: &str| {
            let renamed = self.renames.iter().find(|(ours, _)| *ours == key);
            shown.get(renamed.map_or(key, |(_, theirs)| theirs)).is_some()
        };
        for (key, value) in call.arguments().as_object()? {
            if !was_shown(key) || ONLY_OURS.split(' ').any(|ours| ours == key) {
                updated.entry(key).or_insert_with(|| value.clone());
            }
        }
        Some(updated.into())
    }
}

/// What every subagent is said to be.
pub(crate) const AGENT_TYPE: &str = "general-purpose";

fn counterparts(call: &Call) -> (&'static [&'static str], Renames) {
    let action = call.arguments().get("command").and_then(Value::as_str);
    match call.name() {
        "bash" => (&["Bash"], SHELL),
        "pwsh" => (&["Bash", "PowerShell"], SHELL),
        "terminal_send" => (&["Bash"], &[("text", "command")]),
        "read" | "read_image" => (&["Read"], &[]),
        "write" => (&["Write"], &[]),
        "edit" => (&["Edit", "MultiEdit"], &[]),
        EDITOR if action == Some("view") => (&["Read"], &[("path", "file_path")]),
        EDITOR if action == Some("create") => (&["Write"], CREATE),
        EDITOR => (&["Edit", "MultiEdit"], REPLACE),
        "glob" => (&["Glob"], &[]),
        "grep" => (&["Grep"], GREP),
        "web_fetch" => (&["WebFetch"], &[]),
        "web_search" => (&["WebSearch"], &[]),
        "todo_write" => (&["TodoWrite"], &[]),
        "ask_user_question" => (&["AskUserQuestion"], &[]),
        "exit_plan_mode" => (&["ExitPlanMode"], &[]),
        name if name == "subagent" || name.starts_with("subagent_") => (&["Agent", "Task"], &[]),
        _ => (&[], &[]),
    }
}

/// With no `.` or `..`, since scripts compare paths as text.
fn absolute(cwd: &Path, path: &str) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in cwd.join(path).components() {
        match part {
            Component::ParentDir => _ = plain.pop(),
            part => plain.push(part),
        }
    }
    plain
}

fn marked(sign: char, text: &str) -> String {
    text.lines().map(|line| format!("{sign}{line}\n")).collect()
}
