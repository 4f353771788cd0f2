"""The `dsh` binary, run where it finds nothing of the user's."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

from rustdoc import TARGET, Json


def dsh(*arguments: str, patch: Json = None, **variables: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as scratch:
        home, project = Path(scratch, "home"), Path(scratch, "project")
        home.mkdir()
        project.mkdir()
        (home / "cordis.patch.yml").write_text(json.dumps(patch or []))
        return subprocess.run(
            [TARGET / "debug/dsh", *arguments],
            cwd=project,
            env={"PATH": os.environ["PATH"], "DSH_HOME": str(home), **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )


def dumped(profile: str, flag: str) -> str:
    done = dsh("--profile", profile, flag)
    assert done.returncode == 0, done.stderr
    return done.stdout
