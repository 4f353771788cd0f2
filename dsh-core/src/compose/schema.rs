//! The JSON Schema of a patch file, for editors.

use std::collections::BTreeMap;

use schemars::SchemaGenerator;
use serde_json::{Value, json};

use super::entry::GROUP;
use super::entry::short_name;
use super::tree::Tree;
use crate::plugin::AnyPlugin;

pub(super) fn patch_schema(catalogue: &BTreeMap<String, AnyPlugin>, tree: &Tree) -> Value {
    let mut generator = SchemaGenerator::default();
    let entries = json!({ "type": "array", "items": { "$ref": "#/$defs/patch-entry" } });
    let mut configs: BTreeMap<&str, Value> = catalogue
        .iter()
        .map(|(name, plugin)| (name.as_str(), plugin.schema(&mut generator).to_value()))
        .collect();
    configs.insert(GROUP, entries.clone());

    let rule = |key: &str, value: &str, config: &Value| {
        json!({
            "if": { "properties": { key: { "const": value } }, "required": [key] },
            "then": { "properties": { "config": config } },
        })
    };
    let by_name: Vec<_> = configs.iter().map(|(name, config)| rule("name", name, config)).collect();
    let ids: BTreeMap<_, _> = tree.all().map(|entry| (&entry.id, &entry.name)).collect();
    let by_id = ids.iter().filter_map(|(id, name)| {
        configs.get(short_name(name)).map(|config| rule("id", id, config))
    });
    let by_id: Vec<_> = by_id.chain([json!(true)]).collect();

    let fields = |insert: &Value| {
        json!({
            "id": { "type": "string" },
            "name": { "type": "string", "examples": configs.keys().collect::<Vec<_>>() },
            "config": true,
            "disabled": { "type": "boolean" },
            "group": { "type": "boolean" },
            "inject": { "type": "array", "items": { "type": "string" } },
            "isolate": { "type": "object", "additionalProperties": { "type": ["boolean", "string"] } },
            "intercept": { "type": "object", "additionalProperties": { "type": "object" } },
            "insert": insert,
        })
    };
    let mut definitions = generator.take_definitions(true);
    let entry = json!({
        "type": "object",
        "properties": fields(&json!(false)),
        "required": ["name"],
        "additionalProperties": false,
        "allOf": by_name,
    });
    definitions.insert("patch-entry".into(), entry);
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "dsh patch file",
        "type": ["array", "null"],
        "items": {
            "type": "object",
            "properties": fields(&entries),
            "additionalProperties": false,
            "anyOf": [{ "required": ["id"] }, { "required": ["insert"] }],
            "allOf": by_id,
        },
        "$defs": definitions,
    })
}
