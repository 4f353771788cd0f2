//! Which names a group of hooks is for.

use std::sync::Arc;

use dsh_core::Error;
use regex_lite::Regex;

use crate::dialect::invalid;
use crate::dialect::{Dialect, Point};

/// With no text, it fits everything.
#[derive(Clone)]
pub(crate) struct Matcher {
    text: Option<Arc<str>>,
    /// Without one, the text is a list of exact names.
    regex: Option<Arc<Regex>>,
}

const SEPARATORS: [char; 3] = ['|', ',', ' '];

impl Matcher {
    pub(crate) fn new(dialect: Dialect, point: Point, text: Option<String>) -> Result<Self, Error> {
        let is_ignored = matches!(point, Point::UserPromptSubmit | Point::Stop);
        let text = text.as_deref().map(str::trim);
        let Some(text) = text.filter(|text| !is_ignored && !matches!(*text, "" | "*")) else {
            return Ok(Self { text: None, regex: None });
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || SEPARATORS.contains(&c);
        let is_list = dialect == Dialect::ClaudeCode && text.chars().all(is_plain);
        let regex = (!is_list).then(|| Regex::new(text).map(Arc::new)).transpose();
        let regex = regex.map_err(|error| {
            invalid(format!("the {point} matcher `{text}` is no regular expression: {error}"))
        })?;
        Ok(Self { text: Some(text.into()), regex })
    }

    pub(crate) fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// The syntax of a permission rule is valid here too, and fits no tool.
    pub(crate) fn likely_mistake(&self) -> Option<String> {
        let text = self.text()?;
        let (tool, arguments) = text.strip_suffix(')').and_then(|it| it.split_once('(')).unzip();
        let is_name = |name: &str| !name.is_empty() && name.chars().all(char::is_alphanumeric);
        if tool.is_some_and(is_name) && arguments.is_some_and(|it| it.contains([' ', ':', '/'])) {
            return Some(format!(
                "the matcher `{text}` is tested on a tool's name alone; use `if`"
            ));
        }
        let is_server =
            |name: &str| name.strip_prefix("mcp__").is_some_and(|it| !it.contains("__"));
        let server = text.split(SEPARATORS).find(|name| self.regex.is_none() && is_server(name))?;
        Some(format!("the matcher `{server}` fits no tool; write `{server}__.*`"))
    }

    pub(crate) fn fits(&self, name: &str) -> bool {
        match (&self.regex, &self.text) {
            (Some(regex), _) => regex.is_match(name),
            (None, Some(list)) => list.split(SEPARATORS).any(|listed| listed == name),
            (None, None) => true,
        }
    }
}
