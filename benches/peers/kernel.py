"""The plugin kernel against Cordis, each timed in its own process."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import programs
from measures import Samples, record
from programs import HERE, Failure, output

CRITERION_IDS = {
    "emit": "dispatch/emit to 10",
    "waterfall": "dispatch/waterfall 10 deep",
    "mount": "lifecycle/mount and dispose",
}


def measure(bench_program: Path | None, cache: Path, rounds: int) -> Samples:
    # Node looks for packages beside the script.
    script = shutil.copy(HERE / "original/cordis.mjs", programs.original(cache))
    samples: Samples = {}
    for _ in range(rounds):
        record(samples, "dsh", _criterion(bench_program))
        record(samples, "Cordis", json.loads(output("node", script)))
    return samples


def _criterion(program: Path | None) -> dict[str, float]:
    """Microseconds, by measure."""
    cargo = ["cargo", "bench", "--bench", "runtime", "--"]
    command = [str(program), "--bench"] if program else cargo
    values = {}
    with TemporaryDirectory() as home:
        output(*command, f"^({'|'.join(CRITERION_IDS.values())})$", env={"CRITERION_HOME": home})
        for key, name in CRITERION_IDS.items():
            estimates = Path(home, name, "new/estimates.json")
            if not estimates.exists():
                raise Failure(f"the benchmark '{name}' did not run")
            values[key] = json.loads(estimates.read_text())["median"]["point_estimate"] / 1000
    return values
