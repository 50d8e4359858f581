"""Whatever happened on the way, the state equals a reference and a clean rebuild."""

import os
from contextlib import suppress
from functools import partial

import pytest

from estimator.errors import EstimatorError
from tests.pipeline import reference
from tests.pipeline.machine import Machine, failing_after
from tests.project import TABLE, hour

SEEDS = int(os.environ.get("ESTIMATOR_TEST_SEEDS", "1"))
STYLES = ["reports", "seconds", "microseconds", "impressions"]


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize(
    ("project", "table", "style"),
    [
        ("duckdb", False, "reports"),
        ("duckdb", False, "seconds"),
        ("duckdb", False, "impressions"),
        ("duckdb", True, "microseconds"),
        ("postgresql", False, "microseconds"),
        ("postgresql", True, "reports"),
        ("postgresql", True, "impressions"),
    ],
    indirect=["project"],
)
def test_any_history_ends_as_a_rebuild(project, tmp_path_factory, table, style, seed):
    seed += 1 + 300 * (4 * table + STYLES.index(style))
    method = "textbook" if seed % 4 == 2 else "learned"
    machine = Machine(project, seed, table=table, style=style, method=method)
    try:
        for _ in range(25):
            machine.step()
        machine.check()
    finally:
        print(machine.log)
    machine.assert_equals_a_rebuild(tmp_path_factory.mktemp("rebuild"))


def test_a_failure_after_each_statement_loses_nothing(project):
    """Each attempt fails one statement later than the last, until a whole run gets through."""
    table = project.database.startswith("postgresql")
    project.configure(TABLE if table else None, model={"discount": 0.9})
    rows = [(hour(at), "x", arm, 100, at + 1) for at in range(3) for arm in "ab"]
    add = project.load if table else lambda rows: project.write(f"events/{len(rows)}.csv", rows)
    add(rows)
    project.run()
    published = project.rows("allocation", "run_id", "arm", "share")
    late = [(hour(1), "x", "a", 7, 7), (hour(3), "x", "b", 50, 1)]
    add(late)
    progress = partial(project.rows, "state", "revision", "applied")
    statement, failures, reached = 0, 0, progress()
    while True:
        statement += 1
        with failing_after(statement), suppress(EstimatorError):
            project.run()
            break
        failures += 1
        if progress() != reached:
            statement, reached = 0, progress()  # the next attempt has a step less to do
            assert project.rows("allocation", "run_id", "arm", "share") == published
    assert failures > 40
    reference.assert_sums(project, reference.count(rows + late))
