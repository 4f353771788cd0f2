"""JSON Schemas as rows of a table."""

import json
from collections.abc import Iterator

from page import code
from rustdoc import Json, summary

LONGEST_DEFAULT = 120


def resolved(schema: Json, definitions: Json) -> Json:
    """Without its reference, and without the choice of null."""
    if not isinstance(schema, dict):
        return {}
    choices = [it for it in schema.get("anyOf", []) if it != {"type": "null"}]
    if "$ref" in schema:
        inner = definitions[schema["$ref"].rpartition("/")[2]]
    elif len(choices) == 1:
        inner = choices[0]
    else:
        return schema
    own = {key: value for key, value in schema.items() if key not in ("$ref", "anyOf")}
    return resolved(inner, definitions) | own


def kind(schema: Json, definitions: Json) -> str:
    schema = resolved(schema, definitions)
    if "const" in schema or "enum" in schema:
        values = schema.get("enum") or [schema["const"]]
        return code(*(str(value) for value in values if value is not None))
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        kinds = dict.fromkeys(kind(choice, definitions) for choice in choices)
        return ", ".join(filter(None, kinds))
    types = schema.get("type", "any")
    name = ", ".join(it for it in ([types] if isinstance(types, str) else types) if it != "null")
    if name == "array":
        return f"list of {kind(schema.get('items'), definitions)}"
    if isinstance(schema.get("additionalProperties"), dict):
        return f"map of {kind(schema['additionalProperties'], definitions)}"
    return name


def rows(schema: Json, definitions: Json, prefix: str = "") -> Iterator[list[str]]:
    """Each key with its type, default and meaning, followed by the keys inside it."""
    schema = resolved(schema, definitions)
    if "items" in schema:
        yield from rows(schema["items"], definitions, f"{prefix.rstrip('.')}[].")
    if isinstance(schema.get("additionalProperties"), dict):
        yield from rows(schema["additionalProperties"], definitions, f"{prefix}*.")
    for key, own in sorted(schema.get("properties", {}).items()):
        field = resolved(own, definitions)
        default = json.dumps(field.get("default"), ensure_ascii=False).replace("|", "\\|")
        if key in schema.get("required", []):
            default = "required"
        elif default in ("null", "[]", '""') or default.startswith("{"):
            default = ""
        else:
            default = code(default) if len(default) <= LONGEST_DEFAULT else "built in"
        meaning = summary(field.get("description"))
        yield [code(prefix + key), kind(field, definitions), default, meaning]
        yield from rows(field, definitions, f"{prefix}{key}.")
