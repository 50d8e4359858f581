"""The recipes of docs/bots.md and docs/alerts.md."""

import json
import shlex
import tomllib

import pytest

from tests.doc_examples import code_blocks
from tests.pipeline.test_arms import traffic
from tests.project import TABLE, hour

EVENTS = """
CREATE TABLE events AS
SELECT
    TIMESTAMPTZ '2024-03-01 00:30:00+00' + (n % 4) * INTERVAL '1 hour' AS ts, 'home' AS slot,
    CASE WHEN n % 3 = 0 AND n < 6000 THEN 'good' ELSE 'poor' END AS arm,
    CASE WHEN n < 6000 THEN n ELSE -1 END AS visitor, n >= 6000 AS is_bot,
    CASE WHEN n >= 6000 OR n % 15 = 0 OR n % 101 = 0 THEN 1 ELSE 0 END AS clicks
FROM generate_series(0, 7999) AS numbers (n)
"""


def run_commands(project, page):
    (line,) = code_blocks(page, "sh")
    return project.cli(*shlex.split(line)[1:])


@pytest.mark.parametrize("recipe", [0, 1])
def test_a_bot_that_was_believed_is_filtered_out(project, recipe):
    project.sql(EVENTS)
    project.configure(TABLE | {"views": None})
    project.run()
    assert project.shares()["home", "poor"] > 0.9
    source = tomllib.loads(code_blocks("docs/bots.md", "toml")[recipe])["source"]
    project.configure({"path": None, "views": None} | source)
    assert run_commands(project, "docs/bots.md").exit_code == 0
    totals = [sum(column) for column in zip(*project.counts().values(), strict=True)]
    assert [tuple(totals)] == project.sql(
        "SELECT count(*), sum(clicks) FROM events WHERE NOT is_bot"
    )
    assert project.shares()["home", "good"] > 0.9


def test_the_alerts_are_quiet_until_something_happens(project):
    def rows():
        return [project.sql(query) for query in code_blocks("docs/alerts.md", "sql")]

    project.write("events/0.csv", traffic(range(6), {"a": 40, "b": 20}))
    project.run(until=hour(5))
    project.run()
    assert rows() == [[], [], []]
    assert run_commands(project, "docs/alerts.md").exit_code == 0
    project.write("events/burst.csv", traffic([6], {"a": 40, "b": 400}))
    project.run()
    assert [row.arm for row in project.sql(*code_blocks("docs/bots.md", "sql"))] == ["b"]
    project.write("events/1.csv", traffic(range(7, 10), {"a": 40, "b": 400}))
    project.run()
    assert [row[:2] for row in rows()[2]] == [("x", "b")]
    project.write("events/2.csv", traffic(range(10, 14), {"a": 0, "b": 0}))
    assert project.cli("run").exit_code == 1
    project.sql("UPDATE bandit.runs SET published_at = published_at - INTERVAL '4 hours'")
    silent, failed, _ = rows()
    assert (len(silent), [row.name for row in failed]) == (1, ["click_feed"])
    status = run_commands(project, "docs/alerts.md")
    checks = {check["name"]: check["outcome"] for check in json.loads(status.stdout)["checks"]}
    assert (status.exit_code, checks["click_feed"]) == (1, "failed")
