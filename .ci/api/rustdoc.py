"""The workspace's items, as rustdoc's JSON gives them."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = Any

CHECKOUT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", CHECKOUT / "target")).resolve()
FLAGS = "-Zunstable-options --output-format=json --document-private-items --document-hidden-items"


def document(tree: Path, target: Path = TARGET) -> list[Path]:
    """A file for each published crate of a checkout, which the next call replaces."""
    listing = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    packages = json.loads(subprocess.check_output(listing, cwd=tree))["packages"]
    names = sorted(it["name"].replace("-", "_") for it in packages if it["publish"] != [])
    files = [target / "doc" / f"{name}.json" for name in names]
    # So that no file of an earlier run is taken for this one's.
    shutil.rmtree(target / "doc", ignore_errors=True)
    variables = {
        "RUSTDOC": str(CHECKOUT / ".ci/rustdoc-json"),
        "RUSTDOCFLAGS": f"{FLAGS} --cap-lints=allow",
        "CARGO_TARGET_DIR": str(target),
    }
    command = ["cargo", "doc", "--quiet", "--workspace", "--all-features", "--no-deps"]
    subprocess.run(command, cwd=tree, env=os.environ | variables, check=True)
    return files


def summary(docs: str | None) -> str:
    """The first paragraph on one line, without links, and fit for a table."""
    text = " ".join((docs or "").split("\n\n")[0].split())
    text = re.sub(r"\[([^]]+)\]\([^ ]*\)", r"\1", text)
    return re.sub(r"\[(`[^]]+`)\]", r"\1", text).replace("|", "\\|")


def named(node: Json) -> Iterator[Json]:
    """Each type or trait that a part of a signature names, outermost first."""
    if isinstance(node, dict):
        if "id" in node and "path" in node:
            yield node
        node = list(node.values())
    for child in node if isinstance(node, list) else []:
        yield from named(child)


@dataclass(frozen=True)
class Crate:
    name: str
    items: dict[str, Json]
    paths: dict[str, Json]

    @staticmethod
    def load(file: Path) -> "Crate":
        data = json.loads(file.read_bytes())
        return Crate(file.stem.replace("_", "-"), data["index"], data["paths"])

    def own(self, kind: str) -> Iterator[Json]:
        return (it for it in self.items.values() if it["crate_id"] == 0 and kind in it["inner"])

    def path(self, target: Json) -> list[str]:
        """Where a named type was defined, starting with its crate."""
        found: list[str] = self.paths[str(target["id"])]["path"]
        return found

    def impls(self, trait: str) -> Iterator["Impl"]:
        """Those of one of dsh's traits, for this crate's types."""
        for item in self.own("impl"):
            impl = item["inner"]["impl"]
            path = self.path(impl["trait"]) if impl["trait"] else [""]
            if path[0].startswith("dsh_") and path[-1] == trait and not impl["blanket_impl"]:
                subject = self.items.get(str(next(named(impl["for"]))["id"]))
                members = [self.items[str(member)] for member in impl["items"]]
                if subject:
                    by_name = {it["name"]: it["inner"] for it in members}
                    yield Impl(self, subject, by_name, item["docs"])


@dataclass(frozen=True)
class Impl:
    crate: Crate
    subject: Json
    members: dict[str, Json]
    own_docs: str | None

    @property
    def is_public(self) -> bool:
        return bool(self.subject["visibility"] == "public")

    @property
    def docs(self) -> str:
        return summary(self.own_docs or self.subject["docs"])

    def constant(self, name: str) -> str | None:
        """Its text, if that is written out, here or in a constant of the crate."""
        value: str = self.members.get(name, {}).get("assoc_const", {}).get("value", "")
        found = [it for it in self.crate.own("constant") if it["name"] == value]
        if len(found) == 1:
            value = found[0]["inner"]["constant"]["const"]["expr"]
        return value.strip('"') if value.startswith('"') or value in ("true", "false") else None

    def type(self, name: str) -> Json:
        return self.members[name]["assoc_type"]["type"]
