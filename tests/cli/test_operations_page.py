"""The examples and the figures of docs/operations.md."""

import re
import shlex
from datetime import timedelta

import pytest

from estimator import limits
from estimator.model import retirement
from estimator.pipeline import checks, click_feed, count
from estimator.rollup import files, samples, slivers
from estimator.storage import connecting, sessions
from tests.doc_examples import code_blocks, read_page
from tests.pipeline.test_arms import traffic
from tests.project import hour

PAGE = "docs/operations.md"


@pytest.fixture
def project(duckdb_project, monkeypatch):
    monkeypatch.chdir(duckdb_project.folder)
    clicks = {"control": 10, "spring": 20, "winter": 30}
    duckdb_project.write("events/1.csv", traffic(range(48), clicks, "home"))
    return duckdb_project


def test_the_commands_run_in_order(project):
    for line in "".join(code_blocks(PAGE, "sh")).splitlines():
        result = project.cli(*shlex.split(line)[1:])
        assert result.exit_code == 0, (line, result.stderr)
    assert min(project.counts())[0] == hour(24)


def test_the_python_example(project):
    (code, trial), names = code_blocks(PAGE, "python"), {}
    exec(trial, names)
    assert (names["trial"].status, names["shares"].num_rows) == ("would_publish", 3)
    exec(code, names)
    assert (names["summary"].status, names["shares"].num_rows) == ("published", 3)


def test_the_arms_example(project):
    (project.folder / "arms.csv").write_text(*code_blocks(PAGE, "csv"))
    project.configure(arms={"path": "arms.csv"})
    project.run()
    assert project.shares() == pytest.approx({("home", "control"): 0.05, ("home", "spring"): 0.95})


def test_the_figures_are_the_codes():
    page = read_page(PAGE)
    listed = re.findall(r"^\|[^|]+\| ([\d,]+) \|", page.partition("## Limits")[2], re.MULTILINE)
    stated = [value for name, value in vars(limits).items() if name.startswith("MAX_")]
    assert sorted(listed) == sorted(f"{value:,}" for value in stated)
    page += read_page("docs/guards.md")
    for phrase in (
        f"waited {sessions.LOCK_WAIT_SECONDS // 60} minutes",
        f"retried for {connecting.RETRY_SECONDS} seconds",
        f"longest of {checks._LEAST_SILENCE // timedelta(hours=1)} hours",
        f"last {checks._USUAL_GAPS_WITHIN.days} days",
        f"brought {click_feed.SURPRISE} views",
        f"at most {click_feed.DEAD_RATIO:.0%} of the clicks",
        f"back at {click_feed.ALIVE_RATIO:.0%}",
        f"and {checks._LEAST_REJECTED_VIEWS} views or more",
        f"Up to {slivers.SLIVER:.0%} of the period's views",
        f"up to {slivers.FEW_VIEWS} views of one arm",
        f"about {samples.SAMPLE_ROWS} rows",
        f"over {files.ALWAYS_SAMPLED_ROWS:,} rows",
        f"newest {files._ALWAYS_SAMPLED_PERIODS} periods",
        f"more than {count._FUTURE_AFTER.days} days ahead",
        f"in {retirement.MISSED_PERIODS} periods or more",
        f"owed it {retirement.OWED_VIEWS} views",
        f"while {retirement.NEWCOMERS} new arms came",
        f"unseen for {retirement.DORMANT_DAYS} days",
    ):
        assert phrase in page
