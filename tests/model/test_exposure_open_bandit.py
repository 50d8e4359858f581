"""The Open Bandit files, as one slot with three positions, through the real pipeline."""

import pytest


@pytest.mark.parametrize(("policy", "clicks"), [("random", 38), ("thompson", 42)])
def test_open_bandit_is_one_slot_with_three_positions(project, real_data, policy, clicks):
    source = {
        "path": str(real_data / f"open_bandit_{policy}.csv.gz"),
        "time": "timestamp",
        "slot": None,
        "arm": "item_id",
        "position": "position",
        "views": None,
        "clicks": "click",
    }
    project.configure(source, allocation={"positions": 3})
    project.run()

    assert project.sql("SELECT sum(views), sum(clicks) FROM bandit.counts") == [(10_000, clicks)]
    totals = "SELECT slot, position, count(*), sum(share) FROM bandit.allocation GROUP BY 1, 2"
    assert sorted(project.sql(totals)) == [("default", p, 80, pytest.approx(1)) for p in (1, 2, 3)]
    sizes = "SELECT DISTINCT count(DISTINCT arm) FROM bandit.slates GROUP BY slate"
    assert project.sql(sizes) == [(3,)]
    # Some forty clicks can move the factors only a little, and single out no arm.
    factors = dict(project.sql("SELECT position, factor FROM bandit.position_factors"))
    assert factors[1] == 1
    assert all(0.5 < factors[position] < 2 and factors[position] != 1 for position in (2, 3))
    assert project.sql("SELECT max(share) FROM bandit.allocation")[0][0] < 0.5
