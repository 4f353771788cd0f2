"""The pages of events and of error codes."""

from page import code, page, table
from rustdoc import Crate, Impl, named, summary

LISTEN_WITH = {
    "Emit": "on",
    "Bail": "on",
    "Parallel": "on_async",
    "Serial": "on_async",
    "Waterfall": "wrap",
}


def live(event: Impl) -> list[str]:
    mode, *answer = (event.crate.path(it)[-1] for it in named(event.type("Mode")))
    return [
        code(event.constant("NAME") or ""),
        code(event.subject["name"]),
        event.crate.name,
        f"{mode}, {code(LISTEN_WITH[mode])}",
        code("<".join(answer) + ">" * (len(answer) - 1)) if answer else "",
        event.docs,
    ]


def logged(event: Impl) -> list[str]:
    type_name = code(event.subject["name"]) if event.is_public else ""
    return [code(event.constant("TYPE") or ""), type_name, event.crate.name, event.docs]


def events_page(crates: list[Crate]) -> str:
    heard = [live(it) for crate in crates for it in crate.impls("Event") if it.is_public]
    written = [logged(it) for crate in crates for it in crate.impls("LogEvent")]
    # A crate that only reads another's event declares it again, without a description.
    described = {row[0]: row for row in sorted(written, key=lambda row: (row[1], row[3]))}
    unexplained = [name for name, row in described.items() if not row[3] or name == "``"]
    assert not unexplained, f"these events need a doc comment: {unexplained}"
    return page(
        "Events",
        "## Live events",
        "[Plugins](../plugins.md) listen to these. None is stored.",
        table(["Event", "Type", "Crate", "Mode", "Answer", "Meaning"], sorted(heard)),
        "## Log events",
        "Plugins append these beside the [loop's own](../sessions.md#what-the-log-holds). "
        "`event.get::<T>()` reads one that has a public type.",
        table(["Event", "Type", "Crate", "Meaning"], sorted(described.values())),
    )


def codes_page(crates: list[Crate]) -> str:
    rows = [
        [code(item["name"]), crate.name, summary(item["docs"])]
        for crate in crates
        for item in crate.own("constant")
        if item["visibility"] == "public"
        and item["inner"]["constant"]["const"]["expr"] == f'"{item["name"]}"'
    ]
    return page(
        "Error codes",
        "The codes of errors, model failures, failed tool results and turns' "
        "[endings](../agents.md#how-a-turn-ends). `dsh_prelude::code` has them as constants.",
        table(["Code", "Crate", "Meaning"], sorted(rows)),
    )
