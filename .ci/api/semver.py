"""Fails if the checkout breaks what a base commit offered. Usage: semver.py [COMMIT]

The default is the last release: the commit that last changed `.ci/release`.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from rustdoc import CHECKOUT, TARGET, document

VERSION = "0.51.0"
TOOLS = Path(tempfile.gettempdir(), "dsh-ci-semver")
PINNED = ["tests/formats/*/*", "plugins/dsh-temporal/tests/histories"]
WATCHED = ["*.rs", "*Cargo.toml", "docs/reference", *PINNED]


def git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=CHECKOUT, text=True).strip()


def names(tree: Path) -> set[str]:
    """What the references list: each heading, and the first cell of each row below it."""
    found = set()
    for file in tree.glob("docs/reference/*.md"):
        headings = [""]
        for line in file.read_text(encoding="utf-8").splitlines():
            if line.startswith("#"):
                headings = re.findall("`[^`]+`", line) or [""]
                found |= {f"{file.stem}: {it}" for it in headings}
            elif cell := re.match(r"\| (`[^`]+`)", line):
                found |= {f"{file.stem}: {it} {cell[1]}" for it in headings}
    return found


def broken_crates(base: Path) -> list[str]:
    checker = TOOLS / "bin/cargo-semver-checks"
    if not checker.exists():
        install = ["cargo", "install", "--locked", "--root", str(TOOLS)]
        subprocess.run([*install, f"cargo-semver-checks@{VERSION}"], check=True)
    # A folder of its own, or cargo would take one checkout's compiled crates for the other's.
    old = document(base, TARGET / "semver-base")
    new = {file.name: file for file in document(CHECKOUT)}

    def passes(file: Path) -> bool:
        files = ["--baseline-rustdoc", str(file), "--current-rustdoc", str(new[file.name])]
        command = [str(checker), "semver-checks", "--release-type", "minor", *files]
        return subprocess.run(command).returncode == 0

    return [file.stem for file in old if file.name not in new or not passes(file)]


def main() -> None:
    commit = sys.argv[1] if sys.argv[1:] else git("log", "-1", "--format=%H", "--", ".ci/release")
    if not commit:
        print("There is no release yet, so there is nothing to compare.")
        return
    if not git("diff", "--name-only", commit, "--", *WATCHED):
        print(f"No code has changed since {commit[:12]}, so there is nothing to compare.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        base = Path(scratch, "base")
        git("clone", "--quiet", "--no-checkout", ".", str(base))
        git("-C", str(base), "checkout", "--quiet", git("rev-parse", commit))
        gone = sorted(names(base) - names(CHECKOUT))
        if edited := git("diff", "--name-only", "--diff-filter=DM", commit, "--", *PINNED):
            gone += edited.splitlines()
        broken = gone + broken_crates(base)
    if broken:
        sys.exit("\n  ".join([f"These have changed or gone since {commit[:12]}:", *broken]))
    print(f"Everything that {commit[:12]} offered is still there.")


if __name__ == "__main__":
    main()
