"""Checks `docs/reference` against the code, or with --write brings it up to date.

It needs the binary that `cargo test --workspace --all-features` builds.
"""

import difflib
import sys

import foreign
from events import codes_page, events_page
from plugins import config_page, plugins_page
from rustdoc import CHECKOUT, Crate, document
from tools import tools_page


def main() -> None:
    crates = [Crate.load(file) for file in document(CHECKOUT)]
    pages = {
        "plugins": plugins_page(crates),
        "config": config_page(),
        "tools": tools_page(),
        "events": events_page(crates),
        "codes": codes_page(crates),
    }
    problems = foreign.problems(crates)
    for name, text in pages.items():
        file = CHECKOUT / f"docs/reference/{name}.md"
        if sys.argv[1:] == ["--write"]:
            file.write_text(text, encoding="utf-8")
        old = file.read_text(encoding="utf-8").splitlines()
        problems += difflib.unified_diff(
            old, text.splitlines(), file.name, "code", n=0, lineterm=""
        )
    if problems:
        sys.exit("\n".join(["The manual and the code disagree:", *problems]))
    print("The references and the list of foreign types match the code.")


if __name__ == "__main__":
    main()
