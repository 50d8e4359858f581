import json

import numpy as np
import pytest
from scipy import stats

import estimator
from estimator.analysis import replay
from estimator.analysis.off_policy import Decisions, estimates
from tests.project import hour

COLUMNS = ("ts", "slot", "arm", "views", "clicks", "p")
RATES, LOGGING = np.array([0.02, 0.05, 0.03]), np.array([0.6, 0.1, 0.3])
TEXTBOOK = {"method": "textbook", "discount": 0.9, "prior": {"alpha": 1.0, "gamma": 30.0}}


def logs(periods, traffic=20_000):
    rng = np.random.default_rng(0)
    return [
        (hour(period), "s", arm, views, rng.binomial(views, rate), chance)
        for period in periods
        for arm, views, rate, chance in zip(
            "abc", rng.multinomial(traffic, LOGGING), RATES, LOGGING, strict=True
        )
    ]


def test_the_estimates_find_what_the_best_arm_earns_and_write_nothing(duckdb_project):
    duckdb_project.write("events/a.csv", logs(range(12)), COLUMNS)
    result = duckdb_project.cli("evaluate", "--propensity", "p", "--format", "json")
    rows = {row["estimator"]: row for row in json.loads(result.stdout)}
    assert rows["logged"]["value"] == pytest.approx(RATES @ LOGGING, rel=0.03)
    for name in ("ips", "snips", "dr"):
        assert rows[name]["low"] < 0.0497 < rows[name]["high"] < rows[name]["low"] + 0.008
        assert rows[name]["effective_sample_size"] == pytest.approx(22_000, rel=0.06)
    assert "would have earned" in result.stderr
    assert "Left out: 20,000 views" in result.stderr
    assert not (duckdb_project.folder / "estimator.duckdb").exists()


def test_the_replayed_shares_are_those_that_runs_publish(project):
    limits = {"explore": 0.1, "max_step": 0.3}
    project.configure(model=TEXTBOOK, allocation=limits, arms={"path": "arms.csv"})
    arms = [("s", "a", 2, ""), ("", "b", "", 0.6), ("", "c", "", "")]
    project.write("arms.csv", arms, ("slot", "arm", "bid", "max_share"))
    project.write("events/a.csv", logs(range(4), traffic=300), COLUMNS)
    for period in range(4):
        project.run(until=hour(period))
    published = estimator.read("allocation_history", project.config)["share"].to_pylist()
    assert replay("p", project.config).decisions.share == pytest.approx(published, abs=1e-6)


def test_what_the_list_says_of_today_does_not_change_the_past(duckdb_project):
    project, columns = duckdb_project, ("arm", "active", "starts_at", "max_share", "bid")
    project.configure(arms={"path": "arms.csv"})
    project.write("events/a.csv", logs(range(6)), COLUMNS)

    def estimate(*rows):
        rows = [(*row, *[""] * (5 - len(row))) for row in (("a",), ("c",), *rows)]
        project.write("arms.csv", rows, columns)
        return replay("p", project.config).estimates[-1].value

    usual = estimate(("b",))
    assert usual == pytest.approx(0.047, abs=0.003)  # the first period is split evenly
    lists = {
        "paused": [("b", False)],
        "removed": [],
        "launched again": [("b", "", hour(900))],
        "capped at nothing": [("b", "", "", 0)],
        "bidding nothing": [("b", "", "", "", 0)],
        "with a newcomer": [("b",), ("new",)],
    }
    assert {name: estimate(*rows) for name, rows in lists.items()} == dict.fromkeys(lists, usual)


@pytest.mark.parametrize(("ends_at", "last_shared"), [(hour(3), 2), ("", 3)])
def test_an_arm_that_stopped_in_the_past_stops_in_the_replay(duckdb_project, ends_at, last_shared):
    duckdb_project.configure(arms={"path": "arms.csv"})
    duckdb_project.write("arms.csv", [("a", ""), ("b", ends_at), ("c", "")], ("arm", "ends_at"))
    rows = [row for row in logs(range(6)) if row[2] != "b" or row[0] < hour(3)]
    duckdb_project.write("events/a.csv", rows, COLUMNS)
    share = replay("p", duckdb_project.config).decisions.share
    others = np.bincount([row[0].hour for row in rows], share * [row[2] != "b" for row in rows])
    assert others[last_shared] < 0.1
    assert others[last_shared + 1 :] == pytest.approx(1)


def test_an_arm_is_not_served_before_a_start_that_lies_within_the_logs(duckdb_project):
    duckdb_project.configure(arms={"path": "arms.csv"})
    duckdb_project.write("arms.csv", [("a", ""), ("b", hour(3)), ("c", "")], ("arm", "starts_at"))
    duckdb_project.write("events/a.csv", logs(range(5)), COLUMNS)
    shares = replay("p", duckdb_project.config).decisions.share[1::3]
    assert shares == pytest.approx([0, 0, 0, 1, 1], abs=0.03)


def test_later_logs_change_no_earlier_decision(duckdb_project):
    duckdb_project.write("events/a.csv", logs([0, 1, 2, 5, 6], traffic=500), COLUMNS)
    before = replay("p", duckdb_project.config).decisions
    later = [(hour(7), slot, arm, 500, 400, 0.2) for slot in "rs" for arm in ("a", "new")]
    duckdb_project.write("events/b.csv", later, COLUMNS)
    duckdb_project.write("events/c.csv", [(hour(6), "s", "c", 500, 400, 0.3)], COLUMNS)
    after = replay("p", duckdb_project.config).decisions
    for name in ("share", "predicted", "predicted_policy"):
        assert getattr(after, name)[:12] == pytest.approx(getattr(before, name))


def test_a_table_of_separate_view_and_click_rows(project):
    source = {"path": None, "table": "events", "views": {"sql": "1 - clicks"}, "impression": "id"}
    project.configure(source=source)
    project.sql("""
        CREATE TABLE events AS
        SELECT TIMESTAMPTZ '2024-03-01 00:00:00+00' + id * INTERVAL '1 minute' AS ts, 's' AS slot,
            id % 2 AS arm, id, clicks, CASE WHEN clicks = 0 THEN 0.5 END AS p
        FROM generate_series(0, 179) AS ids(id), generate_series(0, 1) AS kinds(clicks)
        WHERE clicks = 0 OR id % 4 = 0""")
    own, *_ = replay("p", project.config).rows()
    assert (own["views"], own["reward"], own["verdict"]) == (120, 30, "too_little_data")
    project.configure(source=source | {"impression": None})
    with pytest.raises(estimator.SettingsError, match="impression"):
        replay("p", project.config)


@pytest.mark.parametrize(
    ("column", "cause"), [("views", "at most 1"), ("arm", "no number"), ("prob", "prob")]
)
def test_a_wrong_column_is_refused(duckdb_project, column, cause):
    duckdb_project.write("events/a.csv", logs(range(2)), COLUMNS)
    result = duckdb_project.cli("evaluate", "--propensity", column)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_probabilities_that_cannot_be_right_are_pointed_out(duckdb_project):
    duckdb_project.write("events/a.csv", [(*row[:5], 1 / 3) for row in logs(range(4))], COLUMNS)
    assert "do not trust" in replay("p", duckdb_project.config).notes[-1]


def test_the_intervals_cover_the_true_value():
    rng, share = np.random.default_rng(0), np.array([0.05, 0.9, 0.05])
    guess, covered = np.array([0.03, 0.04, 0.02]), []
    for _ in range(1000):
        views = rng.multinomial(4000, LOGGING).astype(float)
        clicks = rng.binomial(views.astype(int), RATES).astype(float)
        spread = clicks * (1 - clicks / views)
        logged = Decisions(views, clicks, spread, LOGGING, share, guess, np.full(3, share @ guess))
        covered.append([each.low <= share @ RATES <= each.high for each in estimates(logged)[1:]])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 3, abs=0.02)


def test_a_heavy_view_without_a_click_does_not_narrow_the_lower_end():
    views, clicks, none = np.array([10_000.0, 1]), np.array([40.0, 0]), np.zeros(2)
    spread, propensity, share = clicks * (1 - clicks / views), np.array([1, 1e-4]), np.ones(2)
    ips = estimates(Decisions(views, clicks, spread, propensity, share, none, none))[1]
    wilson = stats.binomtest(40, 10_001).proportion_ci(method="wilson")
    assert ips.low == pytest.approx(wilson.low, rel=0.01)
    assert ips.high > 10 * wilson.high
