"""Every feature through every interface, on both engines, small and large."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.speed.bandits import FileBandit, TableBandit
from benchmarks.speed.events import Traffic
from benchmarks.speed.measure import Timing, print_table, timed, yardstick

SMALL, LARGE = Traffic(slots=5, events_a_period=2_000), Traffic(5_000, 200_000)
PERIODS = 24
AIRFLOW = Path(sys.executable).with_name("airflow")


def _python(bandit: FileBandit, code: str) -> Timing:
    return timed(sys.executable, "-c", f"import estimator; {code}", folder=bandit.folder)


def _dag(bandit: FileBandit, dag: str) -> Timing:
    return timed("env", f"ESTIMATOR_CONFIG={bandit.config}", AIRFLOW, "dags", "test", dag)


def _tour(bandit: FileBandit) -> Iterator[tuple[str, Timing]]:
    bandit.add_periods(PERIODS)
    yield "`run`, first", bandit.command("run")
    yield "`run`, one more period", bandit.one_more_period()
    bandit.add_periods()
    yield "`estimator.run()`, one more period", _python(bandit, "estimator.run()")
    bandit.add_periods()
    yield "Update DAG, one more period", _dag(bandit, "bandit_update")
    yield "Nightly DAG", _dag(bandit, "bandit_nightly")
    for arguments in (
        "run",
        "show --slot slot_1",
        "show --format csv",
        "status",
        "explain --slot slot_1 --arm arm_1",
        "evaluate",
        "backtest",
        "report --output report.html",
        "restate --from 2024-01-02",
        "rebuild",
        "rollback",
        "rollback --release",
        "prune",
    ):
        # These logs were not served by the bandit, which `status` and `evaluate` may report.
        exits = (0, 1) if arguments in ("status", "evaluate") else (0,)
        name = "`run`, nothing due" if arguments == "run" else f"`{arguments}`"
        yield name, bandit.command(*arguments.split(), exits=exits)
    yield "`estimator.read('posterior')`", _python(bandit, "estimator.read('posterior')")
    choose = "Allocations.load('estimator.toml').choose('slot_1')"
    yield (
        "Load the client and choose",
        _python(bandit, f"from estimator.serving import Allocations; {choose}"),
    )
    bandit.add_settings("[allocation]\npositions = 3\nmax_step = 0.2\n")
    yield "`run`, one more period, slates of 3 and `max_step`", bandit.one_more_period()


def features(scratch: Path, server: str) -> None:
    os.environ["AIRFLOW_HOME"] = str(scratch / "airflow")
    os.environ["AIRFLOW__CORE__LOAD_EXAMPLES"] = "false"
    os.environ["AIRFLOW__CORE__DAGS_FOLDER"] = str(Path(__file__).parents[2] / "dags")
    timed(AIRFLOW, "db", "migrate")
    bandits = [FileBandit(scratch, traffic) for traffic in (SMALL, LARGE)]
    bandits += [TableBandit(scratch, traffic, server) for traffic in (SMALL, LARGE)]
    print_table(
        ("Feature", "DuckDB, small", "DuckDB, large", "PostgreSQL, small", "PostgreSQL, large"),
        (
            [steps[0][0], *(timing for _, timing in steps)]
            for steps in zip(*map(_tour, bandits), strict=True)
        ),
    )


def formats(scratch: Path, server: str) -> None:
    def row(ending: str) -> list[object]:
        bandit = FileBandit(scratch, Traffic(slots=1_000, events_a_period=500_000), ending)
        events = bandit.add_periods(PERIODS)
        ours, bare = (
            bandit.command("run"),
            yardstick("bare_duckdb", events, scratch / "bare.duckdb"),
        )
        init = bandit.command("init", events, "--config", "other.toml")
        return [ending, init, ours, bare, f"{ours.seconds / bare.seconds:.2f}×"]

    header = ("12M events as", "`init`", "First `run`", "Bare DuckDB `GROUP BY`", "Ratio")
    print_table(header, map(row, ("parquet", "csv", "jsonl")))


def backtest(scratch: Path, server: str) -> None:
    def row(slots: int, arms: int) -> list[object]:
        rng, bandit = np.random.default_rng(0), FileBandit(scratch, SMALL)
        day, slot, arm = np.indices((365, slots, arms))
        ctr = 0.01 * np.exp(rng.normal(0, 0.3, arms) + rng.normal(0, 0.02, day.shape).cumsum(0))
        views = rng.poisson(2_000, day.shape)
        columns = {"ts": np.datetime64("2024-01-01") + day, "slot": slot, "arm": arm}
        columns |= {"views": views, "click": rng.binomial(views, ctr)}
        (bandit.folder / "events").mkdir()
        table = pa.table({name: column.ravel() for name, column in columns.items()})
        pq.write_table(table, bandit.folder / "events/year.parquet")
        bandit.config.write_text(f'period = "1d"\n{bandit.config.read_text()}views = "views"\n')
        return [f"{slots} × {arms}", bandit.command("run"), bandit.command("backtest")]

    header = ("Slots × arms, over 365 days", "First `run`", "`backtest`")
    print_table(header, (row(1, 900), row(30, 30)))
