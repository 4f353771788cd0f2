#!/usr/bin/env python3
"""The linker of `cargo build-ordered`: it puts the functions that a run uses side by side.

They are a fifth of the code, and otherwise lie all over it, so that most of its pages are mapped.
Their names change with the compiler and with each dependency, so the order is found anew each time.
"""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from programs import Failure, output
from runner import Command, run
from workloads import calling, talking

# Callgrind is slow, and a build may be in the background of a busy machine.
SECONDS = 1800


def used_functions(program: Path, scratch: Path) -> list[str]:
    command: Command = [
        *("valgrind", "--tool=callgrind", "--demangle=no", "--compress-strings=no"),
        f"--callgrind-out-file={scratch}/trace.%p",
        # Valgrind may not know the system calls of the sandbox.
        *(program, "--profile", "headless", "--permission", "danger-full-access"),
    ]
    for workload in (talking(20), calling("read", 3, 2), calling("bash", 2, 1)):
        run(command, workload, scratch / "home", SECONDS)
    traces = (trace.read_text(errors="replace") for trace in scratch.glob("trace.*"))
    return sorted({name for trace in traces for name in re.findall(r"^fn=([^'\s]+)", trace, re.M)})


def link(arguments: list[str]) -> None:
    output("valgrind", "--version")
    program = Path(arguments[arguments.index("-o") + 1])
    with_symbols = [argument for argument in arguments if argument != "-Wl,--strip-all"]
    subprocess.run(["cc", *with_symbols], check=True)
    with TemporaryDirectory() as scratch:
        order = Path(scratch, "order")
        order.write_text("\n".join(used_functions(program, Path(scratch))))
        ordering = [f"-Wl,--symbol-ordering-file={order}", "-Wl,--no-warn-symbol-ordering"]
        subprocess.run(["cc", *arguments, *ordering], check=True)


if __name__ == "__main__":
    try:
        link(sys.argv[1:])
    except (Failure, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
