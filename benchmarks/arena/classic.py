"""The Dynamic Gamma-Poisson model's classic experiment, through the real pipeline.

`python -m benchmarks.arena.classic` draws docs/images/classic.png.
"""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from matplotlib.figure import Figure

import estimator
from estimator.arrays import Floats

TRIALS = 2_000
VIEWS = 7
TRUE_CTR = np.repeat([0.4, 0.2], 20)
START = datetime(2024, 1, 1, tzinfo=UTC)

SETTINGS = """\
database = "{database}"

[source]
path = "counts.parquet"
time = "ts"
slot = "trial"
arm = "ad"
views = "views"
clicks = "clicks"

[model]
method = "textbook"
discount = {discount}
"""


def set_up(folder: Path, discount: float, database: str = "duckdb:///classic.duckdb") -> Path:
    """Each trial is a slot with one arm, and each step an hour. Returns the settings file."""
    step, trial = np.indices((len(TRUE_CTR), TRIALS)).reshape(2, -1)
    columns = {
        "ts": [START + timedelta(hours=hour) for hour in step.tolist()],
        "trial": trial,
        "ad": np.zeros_like(trial),
        "views": np.full(len(trial), VIEWS),
        "clicks": np.random.default_rng(0).binomial(VIEWS, TRUE_CTR[step]),
    }
    pq.write_table(pa.table(columns), folder / "counts.parquet")
    config = folder / "estimator.toml"
    config.write_text(SETTINGS.format(database=database, discount=discount), encoding="utf-8")
    return config


def estimates(config: Path, step: int) -> Floats:
    """Each trial's alpha / gamma after a step."""
    estimator.run(config, until=START + timedelta(hours=step))
    posterior = estimator.read("posterior", config)
    return posterior["alpha"].to_numpy() / posterior["gamma"].to_numpy()


def main() -> None:
    os.environ.pop("ESTIMATOR_DATABASE_URL", None)
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    steps = np.arange(1, len(TRUE_CTR) + 1)
    axes.step(steps, TRUE_CTR, where="mid", color="black", linewidth=1, label="true CTR")
    for discount in (1.0, 0.9):
        with TemporaryDirectory() as folder:
            config = set_up(Path(folder), discount)
            paths = np.array([estimates(config, step) for step in steps.tolist()])
        label = f"δ = {discount:g}: {paths[-1].mean():.3f} at step 40"
        axes.plot(steps, paths.mean(axis=1), label=label)
        axes.fill_between(steps, *np.quantile(paths, [0.1, 0.9], axis=1), alpha=0.15)
        print(label)
    axes.set(xlabel="step", ylabel="alpha / gamma", xlim=(1, len(steps)), ylim=(0.1, 0.6))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(Path(__file__).parents[2] / "docs/images/classic.png", dpi=100)


if __name__ == "__main__":
    main()
