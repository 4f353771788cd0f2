"""What depending on dsh-prelude costs at build time, against depending on rig."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from measures import Samples, record
from programs import HERE, output


def measure(cache: Path, profile: str) -> Samples:
    samples: Samples = {}
    for name, project in (("rig", HERE / "rig"), ("dsh", HERE / "embedded")):
        output("cargo", "fetch", cwd=project)
        record(samples, name, {"crates": crates(project), **clean_build(project, cache, profile)})
    return samples


def crates(project: Path) -> int:
    """Two versions of a crate count as two. The program itself does not count."""
    tree = output("cargo", "tree", "--edges=normal,build", "--prefix=none", cwd=project)
    return len({tuple(line.split()[:2]) for line in tree.splitlines()[1:]})


def clean_build(project: Path, cache: Path, profile: str) -> dict[str, float]:
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache) as empty:
        env = {
            "CARGO_TARGET_DIR": empty,
            "CARGO_BUILD_BUILD_DIR": empty,
            # Cargo would build the crates of dsh incrementally only because they come by path.
            "CARGO_INCREMENTAL": "0",
            # No compiler cache.
            "RUSTC_WRAPPER": "",
        }
        before = os.times()
        output("cargo", "build", "--frozen", "--profile", profile, cwd=project, env=env)
        after = os.times()
    user = after.children_user - before.children_user
    system = after.children_system - before.children_system
    return {"wall": after.elapsed - before.elapsed, "cpu": user + system}
