"""A small campaign served from the real pipeline's allocations, on past timestamps."""

import numpy as np

import estimator
from tests.project import COLUMNS, hour

ODD_ARMS = [
    "<script>alert(1)</script>",
    "=1+1",
    "[red]",
    "夏のセール",
    "$x$",
    "$\\frac{",
    "a\x1b[2J",
]


def serve(project, rates, periods=5, traffic=20_000):
    """`rates` is {slot: {arm: click rate}}. The first period is served evenly."""
    rng = np.random.default_rng(0)
    for period in range(periods):
        plan = estimator.read("allocation", project.config).to_pylist() if period else []
        shares = {(row["slot"], row["arm"]): row["share"] for row in plan}
        rows = []
        for slot, arms in rates.items():
            chances = [shares.get((slot, arm), 1 / len(arms)) for arm in arms]
            for arm, chance, views in zip(
                arms, chances, rng.multinomial(traffic, chances), strict=True
            ):
                rows.append(
                    (hour(period), slot, arm, views, rng.binomial(views, arms[arm]), chance)
                )
        project.write(f"events/{period}.csv", rows, (*COLUMNS, "probability"))
        project.run(until=hour(period + 1))
