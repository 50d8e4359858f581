"""`leaders.decided`."""

import shlex
import tomllib

import numpy as np
import pytest
from scipy import stats

from benchmarks.arena.deciding import NEGLIGIBLE, SETTINGS, compare
from tests.doc_examples import code_blocks
from tests.project import hour

PAGE = "docs/deciding.md"


def test_the_view_has_the_expected_loss_by_bid_and_applies_the_rule(project):
    model = {"method": "textbook", "discount": 1, "prior": {"alpha": 1, "gamma": 50}}
    project.configure(model=model, arms={"path": "arms.csv"})
    clicks = {"near": (140, 100), "nearly": (168, 100), "clear": (176, 100), "lone": (5,)}
    rows = [(slot, arm, n) for slot in clicks for arm, n in zip("ab", clicks[slot], strict=False)]
    listed = [(slot, arm, 2.6 if arm == "b" else 2) for slot, arm, _ in rows]
    project.write("arms.csv", listed, ("slot", "arm", "bid"))
    project.write("events/0.csv", [(hour(0), slot, arm, 9950, n) for slot, arm, n in rows])
    project.run()
    found = {row[0]: row[1:] for row in project.rows("leaders", "slot", "expected_loss", "decided")}
    assert found.pop("lone") == (0, True)
    worth = np.linspace(0, 0.08, 8001)
    for slot, (loss, _) in found.items():
        a, b = (
            stats.gamma(n + 1, scale=x / 1e4) for n, x in zip(clicks[slot], (2, 2.6), strict=True)
        )
        assert loss == pytest.approx(np.trapezoid(a.cdf(worth) * b.sf(worth), worth), rel=0.02)
        assert found[slot][1] == (loss <= NEGLIGIBLE * a.mean())
    assert [slot for slot in found if found[slot][1]] == ["clear"]


def test_the_recipe_runs_a_test_to_its_end(duckdb_project, monkeypatch):
    project, rates = duckdb_project, {"control": 0.02, "green": 0.021, "one-click": 0.026}
    project.configure(**tomllib.loads(code_blocks(PAGE, "toml")[0]))
    (arms := project.folder / "arms.csv").write_text(listed := code_blocks(PAGE, "csv")[0])
    rng, shares = np.random.default_rng(0), [1 / 3] * 3
    for period in range(20):
        views = rng.multinomial(10_000, shares)
        counts = zip(rates, views, rng.binomial(views, list(rates.values())), strict=True)
        project.write(f"events/{period}.csv", [(hour(period), "checkout", *row) for row in counts])
        project.run()
        if decided := project.sql(code_blocks(PAGE, "sql")[0]):
            break
        shares = list(project.shares().values())
    assert period > 0
    assert [row[:2] for row in decided] == [("checkout", "one-click")]
    arms.write_text(listed.replace("true", "false", 2))
    for line in code_blocks(PAGE, "sh")[0].splitlines():
        assert (result := project.cli(*shlex.split(line)[1:])).exit_code == 0
    assert "one-click" in result.stdout
    assert project.shares() == {("checkout", "one-click"): 1}


@pytest.mark.slow
@pytest.mark.parametrize("settings", SETTINGS)
def test_it_seldom_names_a_worse_arm_and_loses_less_than_a_fixed_horizon(settings):
    found = compare("4 arms, 10% apart", settings)
    assert found.decided > 0.7
    assert found.named_wrong <= 0.05
    assert found.lost < found.fixed_lost
