"""One choice among 20 arms, beside MABWiser's `predict`: `python -m benchmarks.serving`."""

import random
import tempfile
import time
from pathlib import Path

import numpy as np
from mabwiser.mab import MAB, LearningPolicy

from estimator.serving import Allocations
from tests.project import Project, hour

ARMS = [f"arm{number}" for number in range(20)]
VIEWS, CALLS, ROUNDS = 1000, 1000, 9
CONTROL = {"arm0": (0.05, 0.05)}
CAPS = dict.fromkeys(ARMS, (None, 0.3))


def client(folder, clicked, positions, limits=None):
    """Loaded from a real run over the same events."""
    project = Project(Path(tempfile.mkdtemp(dir=folder)))
    project.configure(allocation={"positions": positions}, arms={"path": "arms.csv"})
    listed = [("home", arm, *(limits or {}).get(arm, (None, None))) for arm in ARMS]
    project.write("arms.csv", listed, ("slot", "arm", "min_share", "max_share"))
    totals = zip(ARMS, clicked.sum(axis=1), strict=True)
    project.write("events/0.csv", [(hour(0), "home", arm, VIEWS, n) for arm, n in totals])
    project.run(until=hour(1))
    return Allocations.load(project.config, refresh_seconds=None)


def microseconds(call, requests):
    start = time.process_time()
    for key, eligible in requests:
        call(key, eligible)
    return (time.process_time() - start) / len(requests) * 1e6


def main():
    clicked = (np.random.default_rng(0).random((len(ARMS), VIEWS)) < 0.02).astype(int)
    peer = MAB(ARMS, LearningPolicy.ThompsonSampling())
    peer.fit(np.repeat(ARMS, VIEWS), clicked.ravel())
    with tempfile.TemporaryDirectory() as folder:
        one, three, pinned, pinned_three, capped, capped_three = (
            client(folder, clicked, positions, limits)
            for limits in (None, CONTROL, CAPS)
            for positions in (1, 3)
        )
    same = set(ARMS[::2])
    calls = {
        "MABWiser `predict`": lambda key, arms: peer.predict(),
        "`choose`": lambda key, arms: one.choose("home"),
        "`choose` with a key": lambda key, arms: one.choose("home", key),
        "`choose` with 10 eligible": lambda key, arms: one.choose("home", None, arms),
        "`choose` with a key and 10 eligible": lambda key, arms: one.choose("home", key, arms),
        "`choose_slate` of 3": lambda key, arms: three.choose_slate("home"),
        "`choose_slate` with a key and 10 eligible": (
            lambda key, arms: three.choose_slate("home", key, arms)
        ),
    }
    for limits, single, slates in (
        ("a pinned control", pinned, pinned_three),
        ("every arm capped at 0.3", capped, capped_three),
    ):
        for name, choose in ("choose", single.choose), ("choose_slate", slates.choose_slate):
            row = f"`{name}` with a key, 10 eligible and {limits}"
            calls[row] = lambda key, arms, choose=choose: choose("home", key, arms)
            calls[f"{row}, always the same 10"] = lambda key, _, f=choose: f("home", key, same)
    # Every call has a key and a set of eligible arms of its own. The rows take turns.
    rng, times = random.Random(0), dict.fromkeys(calls, np.inf)
    for _ in range(ROUNDS):
        requests = [
            (f"user-{rng.getrandbits(24)}", set(rng.sample(ARMS, 10))) for _ in range(CALLS)
        ]
        times = {
            name: min(times[name], microseconds(call, requests)) for name, call in calls.items()
        }
    print("| 20 arms | µs a call | Speed-up |\n|---|---|---|")
    for name, taken in times.items():
        print(f"| {name} | {taken:.2f} | {times['MABWiser `predict`'] / taken:.1f}× |")


if __name__ == "__main__":
    main()
