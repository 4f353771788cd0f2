//! From the text of a settings or hooks file to its hooks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dsh_core::{Context, Error};
use serde::Deserialize;
use serde_json::Value;

use crate::NoticeKind;
use crate::condition::Condition;
use crate::dialect::invalid;
use crate::dialect::{Dialect, Point};
use crate::hook::{Hook, Source};
use crate::matcher::Matcher;

/// The keys that would change what runs, if they were taken for unknown ones.
const KEYS: &str = "hooks disableAllHooks SessionStart UserPromptSubmit PreToolUse PostToolUse Stop \
    SubagentStart SubagentStop matcher type command args timeout timeoutSec async if onFailure";

#[derive(Default)]
pub(crate) struct HookFile {
    pub(crate) hooks: Vec<Hook>,
    /// What it says of `disableAllHooks`.
    pub(crate) disables: Option<bool>,
    /// What was left out, and why.
    skipped: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", expecting = "an object of hook events")]
struct Events {
    #[serde(rename = "hooks")]
    inner: Option<Box<Self>>,
    #[serde(rename = "disableAllHooks")]
    disables: Option<bool>,
    session_start: Vec<Group>,
    user_prompt_submit: Vec<Group>,
    pre_tool_use: Vec<Group>,
    post_tool_use: Vec<Group>,
    stop: Vec<Group>,
    subagent_start: Vec<Group>,
    subagent_stop: Vec<Group>,
    #[serde(flatten)]
    other: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `matcher` and `hooks`")]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Handler>,
    #[serde(flatten)]
    other: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with `type` and `command`")]
struct Handler {
    r#type: Option<String>,
    command: Option<String>,
    args: Option<Vec<String>>,
    timeout: Option<f64>,
    timeout_sec: Option<f64>,
    r#async: Option<bool>,
    async_rewake: Option<bool>,
    r#if: Option<String>,
    on_failure: Option<String>,
    #[serde(flatten)]
    other: BTreeMap<String, Value>,
}

impl HookFile {
    /// Tells of whatever is wrong with the file. After an error it has no hooks.
    pub(crate) fn load(cx: &Context, source: Source, text: Result<String, Error>) -> Self {
        let path = source.path.display().to_string();
        let file = text.and_then(|text| Self::parse(source, &text)).unwrap_or_else(|error| Self {
            skipped: vec![format!("{error}; none of its hooks will run")],
            ..Self::default()
        });
        for problem in &file.skipped {
            NoticeKind::Failed.tell(cx, format!("{path}: {problem}"));
        }
        file
    }

    fn parse(source: Source, text: &str) -> Result<Self, Error> {
        let mut file = Self::default();
        if !text.trim().is_empty() {
            let events: Events = serde_json::from_str(text).map_err(invalid)?;
            file.disables = events.disables;
            file.add_events(&Arc::new(source), events)?;
        }
        if file.disables == Some(true) {
            file.hooks.clear();
        }
        Ok(file)
    }

    fn add_events(&mut self, source: &Arc<Source>, events: Events) -> Result<(), Error> {
        check_spelling(&events.other)?;
        let rules = events.other.get("permissions");
        if ["/deny/0", "/ask/0"]
            .iter()
            .any(|first| rules.and_then(|it| it.pointer(first)).is_some())
        {
            self.skipped
                .push("its `permissions` are not enforced; state them as `approval-rules`".into());
        }
        let is_event = |groups: &Value| groups.pointer("/0/hooks").is_some();
        let unknown = events.other.iter().filter(|(_, groups)| is_event(groups));
        let unknown = Vec::from_iter(unknown.map(|(name, _)| name.as_str())).join(", ");
        if !unknown.is_empty() {
            self.skipped
                .push(format!("the hooks for {unknown} are skipped: dsh has no such event"));
        }
        for (point, groups) in [
            (Point::SessionStart, events.session_start),
            (Point::UserPromptSubmit, events.user_prompt_submit),
            (Point::PreToolUse, events.pre_tool_use),
            (Point::PostToolUse, events.post_tool_use),
            (Point::Stop, events.stop),
            (Point::SubagentStart, events.subagent_start),
            (Point::SubagentStop, events.subagent_stop),
        ] {
            let mut numbers = 1..;
            for group in groups {
                check_spelling(&group.other)?;
                let matcher = Matcher::new(source.dialect, point, group.matcher)?;
                self.skipped.extend(matcher.likely_mistake());
                for (handler, number) in group.hooks.into_iter().zip(&mut numbers) {
                    let name = format!("{point} hook {number}");
                    match handler.unsupported(source.dialect) {
                        Some(why) => self.skipped.push(format!("{name} is skipped: {why}")),
                        None => {
                            let hook = handler.into_hook(source, point, number, &matcher);
                            self.hooks.push(hook.map_err(|error| error.context(name))?);
                        }
                    }
                }
            }
        }
        events.inner.map_or(Ok(()), |inner| self.add_events(source, *inner))
    }
}

impl Handler {
    fn unsupported(&self, dialect: Dialect) -> Option<String> {
        match self.r#type.as_deref() {
            Some(kind) if !kind.trim().eq_ignore_ascii_case("command") => {
                Some(format!("its type is `{kind}`, and only `command` is supported"))
            }
            _ => (dialect == Dialect::Codex && self.r#async == Some(true))
                .then(|| "`async` is not supported for Codex".into()),
        }
    }

    fn into_hook(
        self,
        source: &Arc<Source>,
        point: Point,
        number: usize,
        matcher: &Matcher,
    ) -> Result<Hook, Error> {
        check_spelling(&self.other)?;
        let command = self.command.filter(|command| !command.trim().is_empty());
        let timeout = self.timeout.or(self.timeout_sec).map(|seconds| {
            let timeout = Duration::try_from_secs_f64(seconds).ok().filter(|it| !it.is_zero());
            timeout.ok_or_else(|| invalid("`timeout` must be a number of seconds above 0"))
        });
        Ok(Hook {
            source: source.clone(),
            point,
            number,
            matcher: matcher.clone(),
            condition: self.r#if.as_deref().map(Condition::new).transpose()?,
            command: command.ok_or_else(|| invalid("it has no `command`"))?,
            args: self.args,
            timeout: timeout.transpose()?,
            in_background: self.r#async == Some(true) || self.async_rewake == Some(true),
            failure_blocks: self.on_failure.is_some_and(|it| it.eq_ignore_ascii_case("block")),
        })
    }
}

fn check_spelling(unknown: &BTreeMap<String, Value>) -> Result<(), Error> {
    for given in unknown.keys() {
        let is_meant = |key: &&str| key != given && key.eq_ignore_ascii_case(given.trim());
        if let Some(key) = KEYS.split(' ').find(is_meant) {
            return Err(invalid(format!("the key `{given}` must be spelt `{key}`")));
        }
    }
    Ok(())
}
