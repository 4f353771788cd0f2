"""The black-box race of dsh, the original and the rig agent."""

import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import programs
from measures import Samples, record
from programs import Failure, output
from runner import Command, Timeline, run
from workloads import Workload, calling, talking


def measure(dsh: Path | None, ordered: Path | None, cache: Path, rounds: int) -> Samples:
    output("time", "--version")
    headless = ("--profile", "headless")
    commands: dict[str, Command] = {
        "original": [programs.original(cache) / "node_modules/.bin/dsh", *headless],
        "rig": [programs.rig(cache)],
        "dsh": [dsh or programs.dsh(), *headless],
    }
    if ordered:
        commands["dsh, ordered"] = [ordered, *headless]
    with TemporaryDirectory(prefix="dsh-peers-") as scratch:
        if output("stat", "--file-system", "--format=%T", scratch).strip() == "tmpfs":
            raise Failure(f"{scratch} is in memory, where a sync is free: set TMPDIR to a disk")
        return race(commands, Path(scratch), rounds)


def race(commands: dict[str, Command], scratch: Path, rounds: int) -> Samples:
    heats: dict[str, tuple[Workload, Callable[[Timeline], float]]] = {
        "start": (talking(1), lambda times: times.before_request),
        "step": (calling("read", 200, 1), lambda times: median(times.gaps[-20:])),
        "stream": (talking(50_000), lambda times: times.after_request),
        "reads": (calling("read", 1, 100), lambda times: times.gaps[0]),
        "bash": (calling("bash", 20, 1), lambda times: median(times.gaps)),
    }
    # A process inherits the peak memory of its parent, so the small GNU time is made the parent.
    peak = scratch / "peak"
    weigh: Command = ["time", "--format=%M", f"--output={peak}"]
    samples: Samples = {}
    order = list(commands)
    for lap in range(rounds + 1):
        print(f"Round {lap} of {rounds}" if lap else "Warm-up", file=sys.stderr)
        for key, (workload, figure) in heats.items():
            for name in order:
                weighed = key == "step"
                command = [*weigh, *commands[name]] if weighed else commands[name]
                try:
                    values = {key: figure(run(command, workload, scratch / name))}
                except Failure as failure:
                    raise Failure(f"{name} failed the workload '{key}': {failure}") from None
                if weighed:
                    values["memory"] = int(peak.read_text()) / 1024
                if lap:
                    record(samples, name, values)
        order.append(order.pop(0))
    return samples
