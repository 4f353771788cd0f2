"""The page of tools, from the requests that `dsh` sends."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import schemas
from binary import dsh
from page import code, page, table
from plugins import entries
from rustdoc import Json

OPTIONAL = [
    *("lsp", "schedule", "terminal", "terminal-shell"),
    *("tool-lsp", "tool-session-query", "tool-terminal", "tool-ask-user"),
]


def switched(disabled: bool, *ids: str) -> list[Json]:
    return [{"id": it, "disabled": disabled} for it in ids]


def inserted(name: str) -> list[Json]:
    return [{"insert": [{"id": name, "name": name}]}]


# The entries that are not on beside the others, each with the patch that brings it.
APART = {
    "code-mode": inserted("code-mode"),
    "tool-agent-team": switched(False, "agent-team", "tool-agent-team"),
    "tool-cordis": inserted("tool-cordis"),
    "tool-bash-persistent": switched(True, "tool-bash") + switched(False, "tool-bash-persistent"),
    "tool-pwsh": switched(True, "tool-bash", "bash-sandbox")
    + switched(False, "tool-pwsh", "pwsh-sandbox"),
    "tool-pwsh-persistent": switched(False, "tool-pwsh-persistent"),
}


def offered(patch: list[Json]) -> dict[str, Json]:
    """The tools of the first request, which is then refused."""
    tools: dict[str, Json] = {}

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            tools.update({it["function"]["name"]: it["function"] for it in body["tools"]})
            self.send_response_only(400)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            variables = {"DEEPSEEK_API_KEY": "none", "DEEPSEEK_BASE_URL": url}
            done = dsh("--profile", "headless", "Hello", patch=patch, **variables)
        finally:
            server.shutdown()
    assert tools, done.stderr
    return tools


def by_entry() -> dict[str, list[Json]]:
    """An entry's tools are those that go when it is switched off."""
    everything = switched(False, *OPTIONAL)
    common, found = offered(everything), {}
    ids = [entry for own in entries().values() for entry in own]
    for entry in (it for it in ids if it.startswith("tool-") or it in ("plan-mode", "schedule")):
        if entry not in APART:
            left = offered(everything + switched(True, entry))
            found[entry] = [tool for name, tool in common.items() if name not in left]
    owned = {tool["name"] for tools in found.values() for tool in tools}
    assert owned == set(common), f"no entry was found for {set(common) - owned}"
    for entry, patch in APART.items():
        added = offered(everything + patch).values()
        found[entry] = [it for it in added if it != common.get(it["name"])]
        assert found[entry], f"{entry} adds no tool"
    return found


def tools_page() -> str:
    sections = []
    for entry, tools in sorted(by_entry().items()):
        sections += [f"## {code(entry)}"] if tools else []
        for tool in tools:
            quoted = "\n".join(f"> {line}".rstrip() for line in tool["description"].splitlines())
            sections += [f"### {code(tool['name'])}", quoted]
            if rows := list(schemas.rows(tool["parameters"], tool["parameters"].get("$defs"))):
                sections.append(table(["Argument", "Type", "Default", "Meaning"], rows))
    return page(
        "Tools",
        "What the model is told of each shipped tool, by the [entry](plugins.md) that offers it. "
        "Tools that exist only for a while or only in a child, such as `final_answer`, and those "
        "of MCP servers and scripts, are on their own pages of the manual.",
        *sections,
    )
