"""The pages of plugins and of their config."""

import json
import re
from collections import defaultdict

import schemas
from binary import dumped
from page import code, page, table
from rustdoc import Crate, Impl, Json, named

PROFILES = ["chat", "headless", "acp", "mcp", "sdk", "web", "worker"]
ENTRY = re.compile(
    r"# == ([^,\n]+)|^( *)- id: (\S+)\n\2  name: (\S+)\n((?:\2  \w.*\n)*)", re.MULTILINE
)


def entries() -> dict[str, dict[str, str]]:
    """For each plugin, the ids of its entries with the bundle that inserts them."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for profile in PROFILES:
        bundle = ""
        for layer, _, entry, plugin, rest in ENTRY.findall(
            dumped(profile, "--dump-default-config")
        ):
            bundle = layer or bundle
            if entry:
                is_off = "disabled: true" in rest
                found[plugin].setdefault(entry, f"`{bundle}`" + (", off" if is_off else ""))
    return found


def configs() -> tuple[dict[str, Json], Json]:
    """Each plugin's schema, and the definitions that those refer to."""
    definitions = json.loads(dumped("headless", "--dump-schema"))["$defs"]
    rules = definitions["patch-entry"]["allOf"]
    by_name = {it["if"]["properties"]["name"]["const"]: it["then"]["properties"] for it in rules}
    del by_name["cordis:group"]
    return {name: rule["config"] for name, rule in by_name.items()}, definitions


def name_of(plugin: Impl) -> str | None:
    stated = re.match(r"The plugin `([^`]+)`", plugin.docs)
    return plugin.constant("NAME") or (stated[1] if stated else None)


def plugins_page(crates: list[Crate]) -> str:
    services = {
        (crate.name.replace("-", "_"), impl.subject["name"]): impl.constant("NAME")
        for crate in crates
        for impl in crate.impls("Service")
    }
    shipped, undocumented, sections = entries(), set(configs()[0]), []

    def row(name: str, plugin: Impl) -> list[str]:
        injected = [plugin.crate.path(it) for it in named(plugin.type("Inject"))]
        names = [
            "?" if path[-1] == "Optional" else services.get((path[0], path[-1])) or ""
            for path in injected
        ]
        needs = re.findall(r"(?<!\? )\b\w+", " ".join(filter(None, names)))
        mounts = [
            bundle + ("" if entry == name else f" as `{entry}`")
            for entry, bundle in shipped[name].items()
        ]
        does = re.sub(r"^The plugin `[^`]+`(, which|[:.,]) *", "", plugin.docs)
        does = re.sub("^whose", "its", does)
        does = does[:1].upper() + does[1:]
        return [code(name), code(plugin.subject["name"]), "; ".join(mounts), code(*needs), does]

    for crate in crates:
        found = {name_of(it): it for it in crate.impls("Plugin") if it.is_public}
        # What `plugin()` makes goes by the name that it is given.
        found.pop("function", None)
        rows = sorted(row(name, plugin) for name, plugin in found.items() if name)
        undocumented -= set(found)
        if rows:
            heads = ["Plugin", "Type", "Entries", "Needs", "Does"]
            sections += [f"## {crate.name}", table(heads, rows)]
    return page(
        "Plugins",
        "A [patch](../configuration.md) names a plugin by the first column. **Entries** gives the "
        "bundle that mounts it, under its own name unless another id is shown. One without an "
        "entry starts when a patch inserts it. **Needs** lists the services that it waits for. "
        "[Config](config.md) has the keys.",
        *sections,
        "## Others",
        f"These have no public type, so only a patch names them: {code(*sorted(undocumented))}.",
    )


def config_page() -> str:
    by_name, definitions = configs()
    sharing: dict[str, list[str]] = defaultdict(list)
    for name, schema in sorted(by_name.items()):
        if rows := list(schemas.rows(schema, definitions)):
            sharing[table(["Key", "Type", "Default", "Meaning"], rows)].append(name)
        elif kind := schemas.kind(schema, definitions):
            sharing[f"The config is one value: {kind}."].append(name)
    return page(
        "Config",
        "The keys of each [plugin](plugins.md) that has any, with the plugin's own defaults. "
        "`dsh --dump-config` shows what the bundles set, and `dsh --dump-schema` gives this page "
        "as a JSON Schema.",
        *(f"## {code(*names)}\n\n{keys}" for keys, names in sharing.items()),
    )
