"""Builds and installs the programs that are compared."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]
NODE = 24


class Failure(Exception):
    """Ends the comparison with a message."""


def output(*argv: str | Path, cwd: Path = REPOSITORY, env: Mapping[str, str] | None = None) -> str:
    """What a command prints. Its progress and errors go to the terminal."""
    if not shutil.which(argv[0]):
        raise Failure(f"{argv[0]} is needed, but is missing or not executable")
    variables = {**os.environ, **(env or {})}
    done = subprocess.run(argv, cwd=cwd, env=variables, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise Failure(f"`{' '.join(map(str, argv))}` ended with status {done.returncode}")
    return done.stdout


def release_binary(project: Path, *options: str | Path) -> Path:
    build = ("cargo", "build", "--release", "--message-format=json-render-diagnostics")
    messages = map(json.loads, output(*build, *options, cwd=project).splitlines())
    return Path([message["executable"] for message in messages if message.get("executable")][-1])


def dsh() -> Path:
    return release_binary(REPOSITORY, "-p", "dsh-cli")


def rig(cache: Path) -> Path:
    return release_binary(HERE / "rig", "--target-dir", cache / "rig")


def original(cache: Path) -> Path:
    """The folder with the original's `node_modules`."""
    version = output("node", "--version").strip()
    if int(version.removeprefix("v").split(".")[0]) < NODE:
        raise Failure(f"the original needs Node.js {NODE} or later, but PATH has {version}")
    folder = cache / "original"
    wanted = (HERE / "original/package.json").read_bytes()
    # Written last, so that an interrupted install is done again.
    installed = folder / "installed.json"
    if not installed.exists() or installed.read_bytes() != wanted:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "package.json").write_bytes(wanted)
        output("npm", "install", "--legacy-peer-deps", "--no-audit", "--no-fund", cwd=folder)
        installed.write_bytes(wanted)
    return folder
