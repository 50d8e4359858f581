"""PostgreSQL's statistics never cover the newest run, and must not lead it to quadratic plans."""

import pytest

from tests.project import hour

SLOTS, ARMS = 1000, "ab"
ROWS_READ = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables"


@pytest.mark.parametrize("project", ["postgresql"], indirect=True)
def test_runs_read_each_row_only_a_few_times(project):
    for at in range(3):
        rows = [(hour(at), f"s{slot}", arm, 100, 2) for slot in range(SLOTS) for arm in ARMS]
        project.write(f"events/{at}.csv", rows)
        project.run()
        project.sql("ANALYZE")
    assert 0 < project.sql(ROWS_READ)[0][0] < 200 * SLOTS * len(ARMS)
