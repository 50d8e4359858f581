"""One choice among 20 arms, beside MABWiser's `predict`: `python -m benchmarks.serving`."""

import tempfile
import timeit
from pathlib import Path

import numpy as np
from mabwiser.mab import MAB, LearningPolicy

from estimator.serving import Allocations
from tests.project import Project, hour

ARMS = [f"arm{number}" for number in range(20)]
VIEWS = 1000


def client(folder, clicked, positions):
    """Loaded from a real run over the same events."""
    folder.mkdir()
    project = Project(folder)
    project.configure(allocation={"positions": positions})
    totals = zip(ARMS, clicked.sum(axis=1), strict=True)
    project.write("events/0.csv", [(hour(0), "home", arm, VIEWS, n) for arm, n in totals])
    project.run(until=hour(1))
    return Allocations.load(project.config)


def microseconds(call):
    timer = timeit.Timer(call)
    calls, _ = timer.autorange()
    return min(timer.repeat(5, calls)) / calls * 1e6


def main():
    clicked = (np.random.default_rng(0).random((len(ARMS), VIEWS)) < 0.02).astype(int)
    peer = MAB(ARMS, LearningPolicy.ThompsonSampling())
    peer.fit(np.repeat(ARMS, VIEWS), clicked.ravel())
    eligible = set(ARMS[::2])
    with (
        tempfile.TemporaryDirectory() as folder,
        client(Path(folder, "one"), clicked, 1) as one,
        client(Path(folder, "three"), clicked, 3) as three,
    ):
        calls = {
            "MABWiser `predict`": peer.predict,
            "`choose`": lambda: one.choose("home"),
            "`choose` with a key": lambda: one.choose("home", key="user-17"),
            "`choose` with a key and 10 eligible": lambda: one.choose("home", "user-17", eligible),
            "`choose_slate` of 3": lambda: three.choose_slate("home"),
            "`choose_slate` with 10 eligible": lambda: three.choose_slate("home", None, eligible),
        }
        times = {name: microseconds(call) for name, call in calls.items()}
    print("| 20 arms | µs a call | Speed-up |\n|---|---|---|")
    for name, time in times.items():
        print(f"| {name} | {time:.2f} | {times['MABWiser `predict`'] / time:.1f}× |")


if __name__ == "__main__":
    main()
