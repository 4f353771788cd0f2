//! What differs between two runs and means nothing.

use std::path::Path;
use std::sync::Arc;

use dsh_core::Error;
use regex_lite::{Captures, Regex, escape};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Options;

pub(super) type Rule = Arc<dyn Fn(&str) -> String + Send + Sync>;

const TIME: &str = r"\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d:?\d\d)?";

#[derive(Clone, Copy)]
pub(super) enum Side {
    Recorded,
    Live,
}

pub(super) struct Normaliser {
    recorded_cwd: Option<Folder>,
    live_cwd: Option<Folder>,
    patterns: Vec<(Regex, &'static str)>,
    rules: Vec<Rule>,
}

impl Normaliser {
    pub(super) fn new(
        recorded_cwd: Option<&Path>,
        live_cwd: Option<&Path>,
        options: &Options,
    ) -> Result<Self, Error> {
        let temp = std::env::temp_dir();
        let temp = escape(temp.to_string_lossy().trim_end_matches(['/', '\\']));
        let roots = format!(r"{temp}|(/private)?(/tmp|/var/tmp|/var/folders/[^/]+/[^/]+/T)");
        let patterns = [
            (format!(r"(^|[^\w./-]|\\n)({roots})[/\\][\w.-]*\w"), "$1<tmp>"),
            ("(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}".into(), "<id>"),
        ];
        let times = [
            (format!(r"\b\d{{4}}-\d\d-\d\d([T ]{TIME})?"), "<date>"),
            (r"\b\d\d:\d\d:\d\d(\.\d+)?\b".into(), "<time>"),
            (r"\b(\d+m ?)?\d+(\.\d+)? ?(ns|µs|us|ms|s|secs?|seconds?)\b".into(), "<duration>"),
        ];
        let patterns =
            patterns.into_iter().chain(times.into_iter().filter(|_| !options.exact_times));
        let patterns = patterns.map(|(pattern, mask)| Ok((compile(&pattern)?, mask)));
        Ok(Self {
            recorded_cwd: Folder::new(recorded_cwd)?,
            live_cwd: Folder::new(live_cwd)?,
            patterns: patterns.collect::<Result<_, Error>>()?,
            rules: options.rules.clone(),
        })
    }

    pub(super) fn apply(&self, text: &str, side: Side) -> String {
        let text = self.rules.iter().fold(text.to_owned(), |text, rule| rule(&text));
        // A side's own folder goes first, since one may lie inside the other.
        let folders = match side {
            Side::Recorded => [&self.recorded_cwd, &self.live_cwd],
            Side::Live => [&self.live_cwd, &self.recorded_cwd],
        };
        let text =
            folders.into_iter().flatten().fold(text, |text, cwd| cwd.replace(&text, "<cwd>"));
        let mask = |text: String, (pattern, mask): &(Regex, &str)| {
            pattern.replace_all(&text, *mask).into_owned()
        };
        self.patterns.iter().fold(text, mask)
    }

    /// The same value, with paths in the recorded working directory moved to the live one.
    pub(super) fn relocate<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<T, Error> {
        let mut json = serde_json::to_value(value)?;
        if let (Some(from), Some(to)) = (&self.recorded_cwd, &self.live_cwd) {
            relocate(&mut json, from, &to.path);
        }
        Ok(serde_json::from_value(json)?)
    }
}

fn relocate(json: &mut Value, from: &Folder, to: &str) {
    match json {
        Value::String(text) => *text = from.replace(text, to),
        Value::Array(items) => items.iter_mut().for_each(|item| relocate(item, from, to)),
        Value::Object(fields) => {
            // A call's arguments are JSON within a string.
            let quoted = to.replace('\\', r"\\").replace('"', "\\\"");
            for (name, field) in fields {
                relocate(field, from, if name.starts_with("arguments") { &quoted } else { to });
            }
        }
        _ => {}
    }
}

struct Folder {
    path: String,
    /// The path, and the rest of the names that it may be only a part of.
    pattern: Regex,
}

impl Folder {
    /// The root is none, since every path would match it.
    fn new(path: Option<&Path>) -> Result<Option<Self>, Error> {
        let path = path.and_then(Path::to_str).unwrap_or_default().trim_end_matches(['/', '\\']);
        let spellings = [path.replace('\\', r"\\"), path.into()].map(|p| escape(&p)).join("|");
        let pattern = compile(&format!(r"(\\[nt]|[\w.-]?)(?:{spellings})(\.?[\w-])?"))?;
        Ok((!path.is_empty()).then(|| Self { path: path.into(), pattern }))
    }

    fn replace(&self, text: &str, with: &str) -> String {
        let replace = |found: &Captures<'_>| {
            let group = |index| found.get(index).map_or("", |group| group.as_str());
            match (group(1), group(2)) {
                (before @ ("" | r"\n" | r"\t"), "") => format!("{before}{with}"),
                _ => group(0).into(),
            }
        };
        self.pattern.replace_all(text, replace).into_owned()
    }
}

fn compile(pattern: &str) -> Result<Regex, Error> {
    Regex::new(pattern).map_err(Error::other)
}
