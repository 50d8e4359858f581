"""Timing whole processes, and printing the results."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

COMMAND = Path(sys.executable).with_name("estimator")
YARDSTICKS = Path(__file__).with_name("yardsticks")

# A child's peak memory starts from its parent's, so a small process stands between the two.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def timed(*command: object, folder: Path | None = None, exits: Sequence[int] = (0,)) -> Timing:
    # Installed packages have their bytecode.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+") as errors:
        launcher = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
        output = subprocess.check_output(launcher, cwd=folder, env=environment, stderr=errors)
        seconds, megabytes, status = map(float, output.split())
        if status not in exits:
            errors.seek(0)
            raise RuntimeError(f"{command} exited with {status:.0f}:\n{errors.read()[-3000:]}")
    return Timing(seconds, megabytes)


def yardstick(name: str, *arguments: object) -> Timing:
    return timed(sys.executable, YARDSTICKS / f"{name}.py", *arguments)


def median(timings: Iterable[Timing]) -> Timing:
    ordered = sorted(timings)
    return ordered[len(ordered) // 2]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time as it is measured."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
