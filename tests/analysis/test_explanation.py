import csv
import json

import pytest
from scipy import integrate, stats

from estimator.analysis import explain
from tests.analysis.served import ODD_ARMS, serve
from tests.project import hour

TEXTBOOK = {"method": "textbook", "discount": 0.5, "prior": {"alpha": 1.0, "gamma": 100.0}}


def two_runs(project, **settings):
    project.configure(model=TEXTBOOK, **settings)
    project.write("events/0.csv", [(hour(0), "s", "a", 1000, 10), (hour(0), "s", "b", 1000, 20)])
    project.run()
    project.write("events/1.csv", [(hour(1), "s", "a", 400, 12), (hour(1), "s", "b", 600, 6)])
    project.run()


def test_each_step_is_the_arithmetic_done_by_hand(project):
    two_runs(project)
    found = explain("s", "a", project.config)
    steps = {step.name: step for step in found.steps}
    a, b = stats.gamma(18, scale=1 / 1000), stats.gamma(17, scale=1 / 1200)
    best = integrate.quad(lambda x: a.pdf(x) * b.cdf(x), 0, 0.1)[0]
    expected = {
        "views": 1400, "clicks": 22, "discount": 0.5, "half_life_hours": 1, "alpha": 17,
        "gamma": 900, "prior_alpha": 1, "prior_gamma": 100, "mean": 0.018,
        "mean_low": a.ppf(0.025), "prob_best": best, "share": 0.98 * best + 0.01,
    }  # fmt: skip
    assert {name: steps[name].value for name in expected} == pytest.approx(expected, rel=5e-3)
    assert [name for name in steps if name in expected] == list(expected)
    assert (steps["views"].previous, steps["alpha"].previous) == (1000, 10)
    assert all(step.meaning for step in found.steps)
    assert "the mean rose from 1.00% to 1.80%" in found.changes[0]
    assert "400 views and 12 clicks" in found.changes[1]


def test_limits_and_changes_of_arms_are_named(duckdb_project):
    project, columns = duckdb_project, ("slot", "arm", "active", "max_share")
    project.write("arms.csv", [("s", "a", True, ""), ("s", "b", True, "")], columns)
    two_runs(project, arms={"path": "arms.csv"})
    arms = [("s", "a", True, 0.2), ("s", "b", False, ""), ("s", "c", True, "")]
    project.write("arms.csv", arms, columns)
    project.run()
    found = explain("s", "a", project.config)
    assert "has 20.0% of the traffic" in found.summary
    assert "bound by max_share" in found.summary
    assert {
        "No new period closed.", "Its max_share went from unset to 0.2.",
        '"c" joined the slot.', '"b" left the slot.',
    } <= set(found.changes)  # fmt: skip
    assert "has no share" in explain("s", "b", project.config).summary
    assert explain("s", "c", project.config).changes == ["The arm is new since run 2."]


def test_late_rows_are_named(duckdb_project):
    two_runs(duckdb_project)
    duckdb_project.write("events/late.csv", [(hour(0), "s", "a", 100, 8)])
    duckdb_project.run()
    assert "late or corrected rows" in explain("s", "a", duckdb_project.config).changes[1]


def test_the_learned_model_s_columns_and_every_position_appear(duckdb_project):
    duckdb_project.configure(allocation={"positions": 2})
    duckdb_project.write("events/0.csv", [(hour(0), "s", "abc"[n], 1000, 9 * n) for n in range(3)])
    duckdb_project.run()
    result = json.loads(duckdb_project.cli("explain", "--format", "json").stdout)
    assert result["summary"].startswith('Arm "c" in slot "s"')
    assert {"share_1", "share_2"} <= {step["name"] for step in result["steps"]}
    assert all(step["meaning"] for step in result["steps"])


def test_an_unknown_name_gets_the_nearest(duckdb_project):
    serve(duckdb_project, {"home": {"spring": 0.1}, "search": {"spring": 0.1}}, periods=1)
    for arguments, remedy in [
        (("explain", "--slot", "hom"), 'Did you mean "home"?'),
        (("explain", "--slot", "home", "--arm", "sprint"), 'Did you mean "spring"?'),
        (("explain",), "Name a slot"),
        (("evaluate", "--slot", "zzz"), 'There are "home", "search"'),
    ]:
        result = duckdb_project.cli(*arguments)
        assert (result.exit_code, remedy in result.stderr) == (2, True)


def test_odd_names_are_plain_text_in_the_terminal_and_a_spreadsheet(project):
    serve(project, {name: {name: 0.02, "other": 0.01} for name in ODD_ARMS}, periods=2)
    by_slot = project.cli("evaluate", "--by-slot").stdout
    for name in ODD_ARMS:
        shown = name.replace("\x1b", "\\x1b")
        assert f'Arm "{shown}"' in project.cli("explain", "--slot", name, "--arm", name).stdout
        assert f"\n{shown} " in by_slot
    sheet = project.cli("evaluate", "--by-slot", "--format", "csv").stdout
    cells = {row["slot"] for row in csv.DictReader(sheet.splitlines())}
    assert {"'=1+1", "[red]", "夏のセール", "<script>alert(1)</script>"} <= cells
