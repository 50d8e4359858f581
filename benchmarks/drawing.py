"""Thompson shares beside NumPy draws, slot by slot: `python -m benchmarks.drawing`.

Error is the mean total-variation distance from numerical integration with SciPy.
"""

import argparse
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.speed.measure import COMMAND, timed
from estimator.allocation import allocate, prob_best
from estimator.model.distributions import Beta, Gamma, Normal, StudentT
from tests.allocation.reference import distance, integrated
from tests.project import Project, hour

ARMS = 20
SLATE_ARMS = 300
DRAWS = 10_000


def posteriors(slots):
    """Arms near 2% CTR, each with 100 to 100,000 views."""
    rng = np.random.default_rng(0)
    views = np.round(10 ** rng.uniform(2, 5, slots * ARMS))
    clicks = rng.poisson(views * rng.gamma(25, 0.02 / 25, len(views)))
    return Gamma(1.0 + clicks, 50.0 + views)


def numpy_draws(posterior):
    rng = np.random.default_rng(0)
    return [
        np.bincount(rng.gamma(shape, 1 / rate, (DRAWS, ARMS)).argmax(axis=1), minlength=ARMS)
        / DRAWS
        for shape, rate in zip(
            posterior.shape.reshape(-1, ARMS), posterior.rate.reshape(-1, ARMS), strict=True
        )
    ]


def seconds(work):
    return min(timeit.repeat(work, number=1, repeat=3))


def compare(posterior, slot, checked):
    sample = posterior.take(slice(checked * ARMS))
    truth = np.array(
        [integrated(sample.take(rows)) for rows in np.arange(len(sample.shape)).reshape(-1, ARMS)]
    )
    plain = seconds(lambda: numpy_draws(sample)) / checked
    ours = seconds(lambda: prob_best(posterior, slot)) / (slot[-1] + 1)
    print(f"| {ARMS} Gamma arms a slot | µs a slot | Error | Speed-up |\n|---|---|---|---|")
    for name, time, shares in (
        (f"{DRAWS:,} NumPy draws, slot by slot", plain, np.array(numpy_draws(sample))),
        (
            f"`prob_best`, {slot[-1] + 1:,} slots",
            ours,
            prob_best(posterior, slot).reshape(-1, ARMS),
        ),
    ):
        error = distance(shares[:checked], truth).mean()
        print(f"| {name} | {time * 1e6:,.1f} | {error:.5f} | {plain / time:,.0f}× |")


def other_work(posterior, slot):
    slots, mean, spread = slot[-1] + 1, posterior.mean(), np.sqrt(posterior.shape) / posterior.rate
    explore = np.full(slots, 0.02)
    limits = {"previous": np.full((len(slot), 1), 1 / ARMS), "max_step": 0.1}
    beta = Beta(posterior.shape, posterior.rate - posterior.shape)
    work = {
        "Beta shares": lambda: prob_best(beta, slot),
        "Normal shares": lambda: prob_best(Normal(mean, spread), slot),
        "Student t shares": lambda: prob_best(StudentT(posterior.rate, mean, spread), slot),
        "Gamma 95% intervals": posterior.interval,
        "`allocate`": lambda: allocate(posterior, slot, explore=explore),
        "`allocate` with `max_step`": lambda: allocate(posterior, slot, explore=explore, **limits),
        "`allocate` with slates of 3": lambda: (
            allocate(posterior, slot, explore=explore, positions=3).slates
        ),
    }
    print("\n| Other work | µs a slot |\n|---|---|")
    for name, job in work.items():
        print(f"| {name} | {seconds(job) / slots * 1e6:,.1f} |")


def hourly_run(positions):
    """Seconds for one more hour of one slot on DuckDB, as a whole process."""
    rng = np.random.default_rng(0)
    ctrs = rng.gamma(25, 0.02 / 25, SLATE_ARMS)
    times = []
    with TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.configure(allocation={"positions": positions})
        for at in range(3):
            rows = [(hour(at), "s", arm, 1000, n) for arm, n in enumerate(rng.poisson(1000 * ctrs))]
            project.write(f"events/{at}.csv", rows)
            times.append(timed(COMMAND, "run", folder=project.folder).seconds)
    return min(times[1:])


def long_slates():
    short, long = hourly_run(10), hourly_run(100)
    print(f"\n| {SLATE_ARMS} arms | Slates of 10 | Slates of 100 | Ratio |\n|---|---|---|---|")
    print(f"| `run`, one more hour | {short:.1f} s | {long:.1f} s | {long / short:.1f}× |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=50_000)
    slots = parser.parse_args().slots
    posterior, slot = posteriors(slots), np.arange(slots).repeat(ARMS)
    compare(posterior, slot, checked=min(slots, 200))
    other_work(posterior, slot)
    long_slates()


if __name__ == "__main__":
    main()
