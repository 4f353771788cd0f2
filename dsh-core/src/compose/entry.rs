//! The syntax of a patch: operations and the entries that they insert.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::expression;
use super::yaml::{Body, Node};

/// Patches written for the original name its npm packages.
const ORIGINAL_PREFIX: &str = "@deepseek-ai/dsh-";

pub(super) const GROUP: &str = "cordis:group";
const KEYS: [&str; 9] =
    ["id", "name", "config", "disabled", "inject", "group", "intercept", "isolate", "insert"];

/// A mistake and its line.
pub(super) type Mistake = (u64, String);

/// One item of a patch, or one entry of an `insert`. Absent fields are not stated.
#[derive(Clone, Debug, Default)]
pub(super) struct Item {
    pub(super) line: u64,
    pub(super) id: Option<String>,
    pub(super) name: Option<String>,
    pub(super) group: bool,
    pub(super) insert: Option<Vec<Item>>,
    pub(super) fields: Fields,
}

/// What a later patch may replace.
#[derive(Clone, Debug, Default)]
pub(super) struct Fields {
    pub(super) config: Option<Node>,
    pub(super) disabled: Option<Node>,
    pub(super) inject: Option<Vec<String>>,
    /// Service name to `true` (a private realm), `false` or a label.
    pub(super) isolate: Option<BTreeMap<String, Value>>,
    pub(super) intercept: Option<BTreeMap<String, Map<String, Value>>>,
}

impl Fields {
    pub(super) fn replace_with(&mut self, newer: Self) {
        self.config = newer.config.or(self.config.take());
        self.disabled = newer.disabled.or(self.disabled.take());
        self.inject = newer.inject.or(self.inject.take());
        self.isolate = newer.isolate.or(self.isolate.take());
        self.intercept = newer.intercept.or(self.intercept.take());
    }
}

/// Reads a list of items, and notes the mistakes of those that it leaves out.
pub(super) fn read_items(list: &Node, mistakes: &mut Vec<Mistake>) -> Vec<Item> {
    let items = match &list.body {
        Body::List(items) if list.tag.is_none() => items.as_slice(),
        _ if list.is_null() => &[],
        _ => {
            mistakes.push((list.line, "expected a list; begin each item with `- `".into()));
            &[]
        }
    };
    let mut read = Vec::new();
    for node in items {
        match read_item(node, mistakes) {
            Ok(item) => read.push(item),
            Err(mistake) => mistakes.push(mistake),
        }
    }
    read
}

/// Reads a mapping of ids to config as one item for each.
pub(super) fn read_settings(file: &Node, mistakes: &mut Vec<Mistake>) -> Vec<Item> {
    let (None, Body::Map(sections)) = (&file.tag, &file.body) else {
        let problem = "expected a mapping of entries' ids to their settings";
        mistakes.extend((!file.is_null()).then(|| (file.line, problem.into())));
        return Vec::new();
    };
    let mut read = Vec::new();
    for (id, config) in sections.iter().filter(|(_, config)| !config.is_null()) {
        mistakes.extend(expression::check(config).err());
        if let Body::Map(keys) = &config.body
            && let Some((_, switch)) = keys.iter().find(|(key, _)| key == "disabled")
        {
            let advice = format!("put `- {{ id: {id}, disabled: .. }}` in cordis.patch.yml");
            mistakes.push((switch.line, format!("settings turn no entry on or off; {advice}")));
        }
        let fields = Fields { config: Some(config.clone()), ..Fields::default() };
        read.push(Item { line: config.line, id: Some(id.clone()), fields, ..Item::default() });
    }
    read
}

fn read_item(node: &Node, mistakes: &mut Vec<Mistake>) -> Result<Item, Mistake> {
    let (None, Body::Map(pairs)) = (&node.tag, &node.body) else {
        return Err((node.line, "expected a mapping, such as `id: tools`".into()));
    };
    let mut item = Item { line: node.line, ..Item::default() };
    for (key, value) in pairs {
        let fields = &mut item.fields;
        match key.as_str() {
            "id" => item.id = Some(name(key, value)?),
            "name" => item.name = Some(name(key, value)?),
            "group" => item.group = plain(key, value, "true or false")?,
            "insert" => item.insert = Some(read_items(value, mistakes)),
            "inject" => fields.inject = Some(plain(key, value, "a list of service names")?),
            "intercept" => {
                fields.intercept = Some(plain(key, value, "a mapping of services to mappings")?);
            }
            "isolate" => {
                let expected = "a mapping of services to `true` or a label";
                let realms: BTreeMap<String, Value> = plain(key, value, expected)?;
                if !realms.values().all(|realm| realm.is_boolean() || realm.is_string()) {
                    return Err((value.line, format!("`isolate` must be {expected}")));
                }
                fields.isolate = Some(realms);
            }
            "config" => {
                expression::check(value)?;
                fields.config = Some(value.clone());
            }
            "disabled" => {
                expression::check(value)?;
                if value.tag.is_none() {
                    plain::<bool>(key, value, "true or false")?;
                }
                fields.disabled = Some(value.clone());
            }
            _ => {
                let hint = suggest(key, KEYS)
                    .unwrap_or_else(|| "; a plugin's own settings go under `config`".to_owned());
                return Err((value.line, format!("unknown key `{key}`{hint}")));
            }
        }
    }
    Ok(item)
}

fn name(key: &str, node: &Node) -> Result<String, Mistake> {
    match node.scalar() {
        Some(Value::String(text)) if !text.trim().is_empty() => Ok(text.clone()),
        Some(Value::Number(number)) => Ok(number.to_string()),
        _ => Err((node.line, format!("`{key}` must be a name"))),
    }
}

/// Reads a value in which no expression may stand.
fn plain<T: serde::de::DeserializeOwned>(key: &str, node: &Node, kind: &str) -> Result<T, Mistake> {
    if has_tag(node) {
        return Err((node.line, format!("`{key}` takes no tag; only `config` and `disabled` do")));
    }
    serde_json::to_value(node)
        .and_then(serde_json::from_value)
        .map_err(|_| (node.line, format!("`{key}` must be {kind}")))
}

fn has_tag(node: &Node) -> bool {
    node.tag.is_some()
        || match &node.body {
            Body::Scalar(_) => false,
            Body::List(items) => items.iter().any(has_tag),
            Body::Map(fields) => fields.iter().any(|(_, value)| has_tag(value)),
        }
}

/// `; did you mean ..?` for the known name that is nearest to a wrong one, if any is near.
pub(super) fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    // Comparing costs the product of the lengths.
    let wrong: String = wrong.to_lowercase().chars().take(64).collect();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&wrong, name), name));
    let (_, nearest) =
        scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("; did you mean `{nearest}`?"))
}

pub(super) fn short_name(name: &str) -> &str {
    name.strip_prefix(ORIGINAL_PREFIX).unwrap_or(name)
}
