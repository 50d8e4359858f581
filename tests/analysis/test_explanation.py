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


def test_share_and_chance_of_being_best_are_reconciled(duckdb_project):
    project = duckdb_project
    project.write("arms.csv", [("a", 0.2), ("b", "")], ("arm", "max_share"))
    two_runs(project, arms={"path": "arms.csv"})
    best = project.posterior("prob_best")["s", "a"]
    assert (
        f"it gets {100 * (0.98 * best + 0.01 - 0.2):.1f} points less because the share is bound by "
        f"max_share; {100 * (0.02 * best - 0.01):.1f} points less because 2.00% of the traffic "
        "is spread evenly."
    ) in explain("s", "a", project.config).summary


def test_paused_ended_and_unlisted_are_told_apart_long_after(project):
    columns = ("slot", "arm", "active", "starts_at", "ends_at")
    listed = {"arms": {"path": "arms.csv"}, "timezone": "Asia/Tokyo"}
    project.write("arms.csv", [("", arm, "", "", "") for arm in "ab"], columns)
    two_runs(project, **listed)
    lists = {
        "was paused": [("", "b", "", "", ""), ("s", "b", False, "", "")],
        "ended at 2024-05-01 09:00 JST": [("", "b", "", "", "2024-05-01 00:00Z")],
        "was not to start until 2999-01-01 00:00 JST": [("s", "b", "", "2999-01-01", "")],
        "was unlisted": [("t", "b", False, "", "")],
    }
    for rows in [*lists.values(), [("", "b", "", "", "")]]:
        project.write("arms.csv", [("", "a", "", "", ""), *rows], columns)
        project.run()
    for run, reason in enumerate(lists, 3):
        assert f": it {reason}." in explain("s", "b", project.config, run=run).summary
    assert "leaving the slot: it was paused" in explain("s", "a", project.config, run=3).summary

    project.write("arms.csv", [("", "a", "", "", ""), ("", "b", False, "", "")], columns)
    project.configure(**listed, source={"clicks": "nothing"})
    assert project.cli("run").exit_code == 2  # and yet it withdraws the arm
    assert ": it is paused." in explain("s", "b", project.config).summary


def test_an_earlier_run_reads_as_it_did_when_live(duckdb_project):
    project = duckdb_project
    two_runs(project)
    then = project.cli("explain", "--arm", "a").stdout
    project.write("events/2.csv", [(hour(2), "s", "a", 900, 2), (hour(2), "s", "new", 100, 6)])
    project.run()
    assert project.cli("explain", "--arm", "a", "--run", 2).stdout == then
    *parts, total = (float(line[:8]) for line in explain("s", "a", project.config).part_lines()[1:])
    assert sum(parts) == pytest.approx(total)
    assert "first publication" in explain(config=project.config, run=1).summary
    project.configure(model=TEXTBOOK, history={"max_rows": 1})
    project.cli("prune")
    assert "history before it was pruned" in explain(config=project.config).summary
    for run, fault in ((2, "was pruned"), (9, "no run 9"), (0, "not in the range")):
        result = project.cli("explain", "--run", run)
        assert (result.exit_code, fault in result.stderr) == (2, True)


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
