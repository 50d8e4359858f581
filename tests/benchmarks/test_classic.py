import pytest

from benchmarks.arena.classic import estimates, set_up


@pytest.mark.parametrize(("discount", "expected"), [(1.0, 0.300), (0.9, 0.222)])
def test_discounting_follows_a_ctr_that_halves(project, discount, expected):
    config = set_up(project.folder, discount, project.database)
    assert estimates(config, 20).mean() == pytest.approx(0.4, abs=0.003)
    assert estimates(config, 40).mean() == pytest.approx(expected, abs=0.002)
