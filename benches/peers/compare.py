"""Compares dsh with DeepSeek Harness (the original), its kernel Cordis, and an agent on rig."""

import argparse
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

import build
import kernel
import plot
import race
from measures import Samples, table
from programs import HERE, REPOSITORY, Failure

PARTS = ("race", "kernel", "build", "plot")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)

    def path(option: str, kind: str, meaning: str, default: Path | None = None) -> None:
        meaning += f" (default: {default.relative_to(REPOSITORY)})" if default else ""
        parser.add_argument(
            option, metavar=kind, help=meaning, default=default, type=lambda p: Path(p).absolute()
        )

    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: each)"
    )
    parser.add_argument(
        "--rounds", metavar="N", type=int, default=5, help="of race and kernel (default: 5)"
    )
    parser.add_argument("--profile", choices=("dev", "release"), default="dev", help="of build")
    path("--dsh", "PATH", "a release dsh to race, instead of building one")
    path("--ordered", "PATH", "a copy of dsh from `cargo build-ordered`, to race as well")
    path("--bench-program", "PATH", "a built `runtime` benchmark, instead of cargo bench")
    path("--cache", "DIR", "where the peers are installed", REPOSITORY / "target/peers")
    path("--results", "FILE", "each part replaces its own key", HERE / "results.json")
    path("--plot", "FILE", "the SVG to write", REPOSITORY / "docs/performance.svg")
    options = parser.parse_intermixed_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part '{unknown.pop()}': choose from {', '.join(PARTS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    for program in (options.dsh, options.ordered, options.bench_program):
        if program and not (program.is_file() and os.access(program, os.X_OK)):
            parser.error(f"{program} is not an executable file")
    for file in (options.results, options.plot):
        if not file.parent.is_dir():
            parser.error(f"there is no folder {file.parent} to write {file.name} in")
    return options


def machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores, {model[1] if model else os.uname().machine}"


def main(options: argparse.Namespace) -> None:
    chosen = options.parts or PARTS
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    measuring: dict[str, Callable[[], Samples]] = {
        "race": lambda: race.measure(options.dsh, options.ordered, options.cache, options.rounds),
        "kernel": lambda: kernel.measure(options.bench_program, options.cache, options.rounds),
        "build": lambda: build.measure(options.cache, options.profile),
    }
    for part, measure in measuring.items():
        if part in chosen:
            samples = measure()
            print(table(samples), end="\n\n", flush=True)
            setting = {"profile": options.profile} if part == "build" else {}
            results[part] = {"machine": machine(), **setting, "samples": samples}
            options.results.write_text(json.dumps(results, indent=2) + "\n")
    if "plot" in chosen:
        if "race" not in results:
            raise Failure(f"{options.results} has no race to plot: run the part 'race' first")
        options.plot.write_text(plot.draw(results["race"]["samples"]))


if __name__ == "__main__":
    try:
        main(arguments())
    except (Failure, OSError) as error:
        sys.exit(f"error: {error}")
