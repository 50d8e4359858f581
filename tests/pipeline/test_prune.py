"""Retention, and the size of what is kept."""

import pytest

from tests.pipeline.reference import assert_sums, count
from tests.pipeline.test_arms import TEXTBOOK, traffic
from tests.project import hour


def kept(project):
    runs = [
        set(project.rows(f"{table}_history", "run_id")) for table in ("posterior", "allocation")
    ]
    assert runs[0] == runs[1]
    return sorted(run_id for (run_id,) in runs[0])


@pytest.fixture
def four_days(project, set_clock):
    """A run on each."""
    project.configure(model=TEXTBOOK)
    project.write("events/1.csv", traffic(range(96)))
    for day in (1, 2, 3, 4):
        set_clock(hour(24 * day))
        project.run()


@pytest.mark.usefixtures("four_days")
def test_history_is_kept_by_age_and_by_size(project):
    assert "Nothing is past" in project.cli("prune").stderr
    project.configure(model=TEXTBOOK, history={"keep": "60h"})
    assert project.cli("nightly").exit_code == 0
    assert kept(project) == [2, 3, 4]
    project.configure(model=TEXTBOOK, history={"max_rows": 7})
    project.cli("prune")
    assert kept(project) == [3, 4]
    assert "Run 2 has no allocation" in project.cli("rollback", 2).stderr
    assert len(project.rows("runs", "run_id")) == 4


@pytest.mark.usefixtures("four_days")
def test_the_live_and_the_held_run_are_never_pruned(project, set_clock):
    project.cli("rollback", 2)
    shares = project.shares()
    set_clock(hour(24 * 400))
    assert project.cli("prune").exit_code == 0
    assert (kept(project), project.shares()) == ([2, 5], shares)


@pytest.mark.usefixtures("four_days")
def test_counts_are_pruned_only_on_request_and_stay_pruned(project):
    project.cli("prune", "--counts-before", "2024-03-03")
    project.write("events/late.csv", late := [(hour(5), "x", "a", 7, 1)])
    project.write("events/1.csv", traffic(range(96)))
    project.run()
    assert_sums(project, count(traffic(range(48, 96))))
    project.cli("rebuild")
    assert_sums(project, count(traffic(range(96)) + late))


@pytest.mark.usefixtures("four_days")
def test_a_mistyped_year_prunes_nothing(project):
    result = project.cli("prune", "--counts-before", "2042-03-03")
    assert (result.exit_code, "would delete every count" in result.stderr) == (2, True)
    assert project.counts() == count(traffic(range(96)))
    assert project.cli("prune", "--counts-before", "2042-03-03", "--force").exit_code == 0
    assert project.counts() == {}


@pytest.mark.parametrize("project", ["postgresql"], indirect=True)
def test_postgres_does_not_bloat(project):
    """Even with no help from autovacuum, the tables with a row per pair stay the same size."""
    project.configure(model=TEXTBOOK, history={"max_rows": 1})
    rows = [row for slot in range(300) for row in traffic(range(16), slot=f"slot {slot}")]
    project.write("events/1.csv", rows)
    sizes = []
    for at in range(1, 17):
        project.write("events/late.csv", [row for row in rows if row[0] == hour(0)][: 50 * at])
        project.run(until=hour(at))
        project.cli("prune")
        ((size,),) = project.sql(
            "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND "
            "relnamespace = 'bandit'::regnamespace AND relname IN "
            "('evidence', 'checkpoints', 'posterior_rows', 'allocation_rows')"
        )
        sizes.append(size)
    assert max(sizes[8:]) <= 1.2 * float(max(sizes[:8]))
