"""What is measured, the targets, and the table that sets one against the other."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median

# Both by measure, then by program. Lower is always better.
Samples = dict[str, dict[str, list[float]]]
Figures = dict[str, dict[str, float]]

# The same program from `cargo build --release` and from `cargo build-ordered`.
OURS = ("dsh", "dsh, ordered")


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    # The least that each peer's figure, divided by that of dsh, should be.
    leads: dict[str, float] = field(default_factory=dict)
    # The most that the figure of dsh should be.
    ceiling: float | None = None


MEASURES = {
    "start": Measure("Start to first request", "ms", {"original": 75, "rig": 1}),
    "step": Measure("Step gap, last 20 of 200 steps", "ms", {"original": 20, "rig": 5}),
    "stream": Measure("50,000 chunks, request to exit", "ms", {"original": 25, "rig": 12}),
    "reads": Measure("100 reads in one step", "ms", {"original": 100, "rig": 2}),
    "bash": Measure("Gap per bash call", "ms", {"original": 6}),
    "memory": Measure("Peak memory, 200 steps", "MiB", {"original": 15}),
    "emit": Measure("Emit to 10 listeners", "µs", {"Cordis": 100}),
    "waterfall": Measure("Waterfall 10 deep", "µs", {"Cordis": 20}),
    "mount": Measure("Mount and dispose", "µs", {"Cordis": 10}),
    "crates": Measure("Dependencies", "crates", ceiling=140),
    "wall": Measure("Clean build, wall time", "s", {"rig": 1.5}),
    "cpu": Measure("Clean build, CPU time", "s", {"rig": 1.5}),
}


def record(samples: Samples, program: str, values: dict[str, float]) -> None:
    for key, value in values.items():
        samples.setdefault(key, {}).setdefault(program, []).append(round(value, 4))


def medians(samples: Samples) -> Figures:
    """In the order of `MEASURES`."""
    return {
        key: {program: median(values) for program, values in samples[key].items()}
        for key in MEASURES
        if key in samples
    }


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(samples: Samples) -> str:
    rows = [["Measure", "Build", "Figure", "Peer", "Figure", "Peer / dsh", "Target"]]
    for key, figures in medians(samples).items():
        for build in filter(figures.__contains__, OURS):
            rows += _rows(MEASURES[key], figures, build)
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _rows(measure: Measure, figures: dict[str, float], build: str) -> Iterator[list[str]]:
    ours = figures[build]
    first = [f"{measure.title}, {measure.unit}", build, number(ours)]
    for peer in sorted(figures.keys() - OURS):
        ratio = figures[peer] / ours
        target = ""
        if lead := measure.leads.get(peer):
            target = f"{lead:g}x: {'met' if ratio >= lead else 'MISSED'}"
        elif ceiling := measure.ceiling:
            target = f"at most {ceiling:g}: {'met' if ours <= ceiling else 'MISSED'}"
        yield [*first, peer, number(figures[peer]), f"{number(ratio)}x", target]
        first = ["", "", ""]
