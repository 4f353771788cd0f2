"""The other people's crates that the public API shows."""

import re
from collections import defaultdict
from collections.abc import Iterator

from rustdoc import CHECKOUT, Crate, Json, named

STANDARD = ("alloc", "core", "std")
# Users depend on the crate that re-exports these.
FACADES = {"serde_core": "serde", "futures_core": "futures_util", "axum_core": "axum"}


def parts(crate: Crate, item: Json) -> Iterator[Json]:
    """A public item's signature, and those of its public members and impls."""
    ((kind, inner),) = item["inner"].items()
    if kind == "impl":
        own_trait = inner["trait"] and crate.items.get(str(inner["trait"]["id"]))
        is_private = (
            own_trait and own_trait["crate_id"] == 0 and own_trait["visibility"] != "public"
        )
        if inner["blanket_impl"] or inner["is_synthetic"] or is_private:
            return
    yield inner
    if not isinstance(inner, dict):
        return
    shape = inner.get("kind")
    (shape,) = shape.values() if isinstance(shape, dict) else [[]]
    fields = shape["fields"] if isinstance(shape, dict) else shape
    lists = [fields, *(inner.get(key, []) for key in ("variants", "items", "impls"))]
    for member in (crate.items[str(it)] for ids in lists for it in ids if it is not None):
        if member["visibility"] in ("public", "default"):
            yield from parts(crate, member)


def exposed(crates: list[Crate]) -> dict[str, set[str]]:
    """For each foreign crate, its types with the item that shows them."""
    found: dict[str, set[str]] = defaultdict(set)
    for crate in crates:
        kinds = ("struct", "enum", "trait", "function", "type_alias", "constant")
        for item in (it for kind in kinds for it in crate.own(kind)):
            if item["visibility"] == "public" and str(item["id"]) in crate.paths:
                for path in map(crate.path, named(list(parts(crate, item)))):
                    if path[0] not in STANDARD and not path[0].startswith("dsh_"):
                        owner = FACADES.get(path[0], path[0]).replace("_", "-")
                        found[owner.replace("serde-json", "serde_json")].add(
                            f"{path[-1]} in {item['name']}"
                        )
    return found


def problems(crates: list[Crate]) -> list[str]:
    """Where the manual's list and the code disagree."""
    manual = (CHECKOUT / "docs/compatibility.md").read_text(encoding="utf-8")
    section = manual.split("## Foreign types")[1].split("\n## ")[0]
    listed, found = set(re.findall(r"^\| `([\w-]+)`", section, re.MULTILINE)), exposed(crates)
    return [
        *(f"the API shows {it}: {sorted(found[it])[:5]}" for it in sorted(set(found) - listed)),
        *(f"the API no longer shows {it}" for it in sorted(listed - set(found))),
    ]
