//! A hook's `if`, such as `Bash(git push *)` or `Edit(*.ts)`.
//!
//! It parses no shell, and errs towards running the hook, which may be a guard.

use dsh_core::Error;
use dsh_tools::Call;
use regex_lite::{Regex, escape};

use crate::dialect::Dialect;
use crate::dialect::invalid;
use crate::likeness::Likeness;

/// What can stand next to a command within a line of shell.
const COMMAND_EDGE: &str = r#"[\s;&|()`"'/\\]"#;

pub(crate) struct Condition {
    tool: Regex,
    /// A field of the tool's input, and what it must hold.
    argument: Option<(&'static str, Regex)>,
}

impl Condition {
    pub(crate) fn new(rule: &str) -> Result<Self, Error> {
        let rule = rule.trim();
        let with_pattern = rule.strip_suffix(')').and_then(|rule| rule.split_once('('));
        let (tool, pattern) = with_pattern.unwrap_or((rule, "*"));
        let argument = match tool {
            _ if pattern == "*" => None,
            "Bash" | "PowerShell" => Some(("command", compile(&command(pattern))?)),
            "Read" | "Edit" | "Write" => Some(("file_path", compile(&path(pattern))?)),
            _ => None,
        };
        // A rule for `Edit` is about every change of a file, and one for a server about its tools.
        let names = if tool == "Edit" { "Edit|Write".into() } else { wildcards(tool) };
        Ok(Self { tool: compile(&format!("^({names})(__.*)?$"))?, argument })
    }

    pub(crate) fn holds_for(&self, call: &Call) -> bool {
        Likeness::all(Dialect::ClaudeCode, call).any(|likeness| {
            self.tool.is_match(likeness.matched_as)
                && self.argument.as_ref().is_none_or(|(field, pattern)| {
                    let input = likeness.input(call);
                    let text = input.get(field).and_then(|text| text.as_str());
                    text.is_none_or(|text| pattern.is_match(text))
                })
        })
    }
}

fn command(pattern: &str) -> String {
    let start = pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")).unwrap_or(pattern);
    let words = Vec::from_iter(start.split_whitespace().map(wildcards)).join(r"\s+");
    format!("(?s)(^|{COMMAND_EDGE}){words}($|{COMMAND_EDGE})")
}

fn path(pattern: &str) -> String {
    let rest = pattern.trim_start_matches("./").trim_start_matches(['~', '/']);
    let parts = wildcards(&rest.replace("**/", "*")).replace('/', r"[/\\]");
    format!(r"(?s)(^|[/\\]){parts}($|[/\\])")
}

fn wildcards(pattern: &str) -> String {
    Vec::from_iter(pattern.split('*').map(escape)).join(".*")
}

fn compile(expression: &str) -> Result<Regex, Error> {
    Regex::new(expression).map_err(|error| invalid(format!("its `if` is too complex: {error}")))
}
