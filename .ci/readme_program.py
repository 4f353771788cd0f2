"""Builds the README's first program as a user would, outside the checkout, and runs it."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from mock_llm import MockLLM, Reply

from common import accepted_bodies, model_variables, run, tool_names

CHECKOUT = Path(__file__).resolve().parent.parent
MAX_LINES = 15
MANIFEST = """\
[package]
name = "readme-program"
edition = "2024"

[dependencies]
dsh-prelude = {source}
schemars = "1"
serde = {{ version = "1", features = ["derive"] }}
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}

# As in the checkout, so that its compiled dependencies serve here too.
[profile.dev]
debug = "line-tables-only"

[profile.dev.package."*"]
debug = false
"""


def first_program() -> str:
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    block = re.search(r"^```rust\b.*?\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
    assert block, "README.md has no Rust block"
    lines = sum(bool(line.strip()) for line in block[1].splitlines())
    assert lines <= MAX_LINES, f"the program has {lines} lines; the limit is {MAX_LINES}"
    return block[1]


def build(crate: Path, source: str) -> Path:
    (crate / "Cargo.toml").write_text(MANIFEST.format(source=source))
    shutil.copyfile(CHECKOUT / "Cargo.lock", crate / "Cargo.lock")
    (crate / "src").mkdir()
    (crate / "src/main.rs").write_text(first_program(), encoding="utf-8")
    target = Path(os.environ.get("CARGO_TARGET_DIR", CHECKOUT / "target")).resolve()
    subprocess.run(["cargo", "build", "--target-dir", target], cwd=crate, check=True)
    return target / "debug/readme-program"


def check(source: str, inside: Path | None = None) -> None:
    """`source` is the dependency's value in the manifest."""
    script = [Reply(calls=[("track", {"id": 7})], chunks=3), Reply("It is on its way.", chunks=4)]
    with tempfile.TemporaryDirectory(dir=inside) as scratch, MockLLM(script) as mock:
        binary = build(Path(scratch), source)
        outcome = run(binary, cwd=Path(scratch), env=model_variables(mock))
    assert outcome == (0, "It is on its way.\n", ""), outcome

    first, second = accepted_bodies(mock, 2)
    assert tool_names(first) == ["track"], first
    assert first["tools"][0]["function"]["parameters"]["required"] == ["id"], first
    assert first["messages"][-1] == {"role": "user", "content": "Where is order 7?"}, first
    result = {"role": "tool", "tool_call_id": "call_0_0", "content": "Order 7 has shipped."}
    assert second["messages"][-1] == result, second


def main() -> None:
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=CHECKOUT, text=True).strip()
    check(f'{{ git = "{CHECKOUT.as_uri()}", rev = "{commit}" }}')
    print("The README's program builds by git URL and completes a tool round trip.")


if __name__ == "__main__":
    main()
