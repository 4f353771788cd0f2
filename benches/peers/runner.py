"""Runs one program on one workload, and checks that it did the work."""

import json
import os
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from select import select
from tempfile import TemporaryDirectory
from time import perf_counter

from model import Exchange, serving
from programs import Failure
from workloads import Workload

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Timeline:
    """In milliseconds. A gap lasts from a reply to the end of the next request."""

    before_request: float
    gaps: list[float]
    after_request: float


def run(command: Command, workload: Workload, dsh_home: Path, seconds: int = 180) -> Timeline:
    with (
        TemporaryDirectory(dir=dsh_home.parent) as user_home,
        serving(workload.responses) as (url, exchanges),
    ):
        project = Path(user_home, "project")
        project.mkdir()
        for name, content in workload.files.items():
            (project / name).write_text(content)
        env = {
            "DEEPSEEK_API_KEY": "sk-only-for-the-script",
            "DEEPSEEK_BASE_URL": url,
            "DEEPSEEK_SEARCH_BASE_URL": url,
            "DSH_HOME": str(dsh_home),
            "DSH_TELEMETRY_DISABLED": "1",
            "HOME": user_home,
            "LANG": "C.UTF-8",
            "PATH": os.environ["PATH"],
            "TMPDIR": user_home,
        }
        began, ended, printed = _timed([*command, "Follow the script"], project, env, seconds)
    _check(workload, exchanges, printed)
    return Timeline(
        before_request=1000 * (exchanges[0].received - began),
        gaps=[1000 * (then.received - first.answered) for first, then in pairwise(exchanges)],
        after_request=1000 * (ended - exchanges[-1].received),
    )


def _timed(
    command: Command, cwd: Path, env: dict[str, str], seconds: int
) -> tuple[float, float, str]:
    stdout, stderr = cwd.with_name("out"), cwd.with_name("err")
    with stdout.open("wb") as out, stderr.open("wb") as err:
        began = perf_counter()
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
    try:
        # `wait` with a timeout polls, and would be up to 50 ms late.
        with os.fdopen(os.pidfd_open(child.pid)) as handle:
            exited, _, _ = select([handle], [], [], seconds)
            ended = perf_counter()
    finally:
        # The child is not reaped yet, so this id is still that of its group.
        os.killpg(child.pid, signal.SIGKILL)
        status = child.wait()
    if status:
        ending = f"ended with status {status}" if exited else f"ran for over {seconds} s"
        raise Failure(f"it {ending}\n{stderr.read_text(errors='replace')[-1000:]}")
    return began, ended, stdout.read_text(errors="replace")


def _check(workload: Workload, exchanges: list[Exchange], printed: str) -> None:
    if len(exchanges) != len(workload.responses):
        raise Failure(f"it made {len(exchanges)} requests, not {len(workload.responses)}")
    history = json.loads(exchanges[-1].body)["messages"]
    results = {message.get("tool_call_id"): message.get("content") for message in history}
    for call, token in workload.tokens.items():
        if token not in str(results.get(call)):
            raise Failure(f"{call} should give {token}, but gave {results.get(call)!r:.500}")
    if workload.answer not in printed:
        raise Failure("it did not print the answer")
