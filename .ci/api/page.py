"""The Markdown of a generated page."""

from collections.abc import Iterable, Sequence

NOTICE = "<!-- Generated from the code by `python3 .ci/api/reference.py --write`. -->"


def page(title: str, *parts: str) -> str:
    return "\n\n".join([f"# {title}", NOTICE, *parts]) + "\n"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in [heads, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(heads), *lines[1:]])


def code(*names: str) -> str:
    return ", ".join(f"`{name}`" for name in names)
