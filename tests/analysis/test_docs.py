"""The examples of docs/analysis.md, run from the page itself."""

import shlex

import pytest

import estimator
from tests.analysis.served import serve
from tests.doc_examples import code_blocks
from tests.project import hour

PAGE = "docs/analysis.md"
RATES = {"home": {"spring": 0.03, "winter": 0.01}, "search": {"spring": 0.02, "winter": 0.06}}


def test_the_commands_and_the_notebook(duckdb_project, monkeypatch):
    duckdb_project.configure(allocation={"explore": 0.2})
    serve(duckdb_project, RATES, periods=3)
    monkeypatch.chdir(duckdb_project.folder)
    pages = [f"docs/{name}.md" for name in ("explain", "lift", "replay", "report")]
    for line in "".join(code for page in pages for code in code_blocks(page, "sh")).splitlines():
        assert duckdb_project.cli(*shlex.split(line)[1:]).exit_code == 0, line
    assert "spring" in (duckdb_project.folder / "home.html").read_text()
    names = {}
    exec(*code_blocks(PAGE, "python"), names)
    assert len(names["history"]) == 6
    assert names["lift"].verdict == "lift"
    assert names["lift_by_slot"]["slot"].to_pylist() == ["home", "search"]
    assert names["estimates"]["estimator"].to_pylist() == ["logged", "ips", "snips", "dr"]


def test_the_recipes(project):
    project.configure(model={"method": "textbook", "discount": 1}, allocation={"explore": 0.2})
    serve(project, RATES, periods=3, traffic=5000)
    project.write(
        "events/even.csv", [(hour(3), "search", arm, 2500, 100) for arm in RATES["search"]]
    )
    project.run()
    project.sql("UPDATE bandit.runs SET published_at = as_of")
    shares = {
        (row["run_id"], row["slot"], row["arm"]): row["share"]
        for row in estimator.read("allocation_history", project.config).to_pylist()
    }
    planned = pytest.approx([shares[2, "home", arm] for arm in RATES["home"]])
    winning, moved, one_arm, believed, matched, ignored, beaten, daily = (
        project.sql(query) for query in code_blocks(PAGE, "sql")
    )
    assert [row[:2] for row in winning] == [("home", "spring"), ("search", "winter")]
    assert all(row[2:] == (shares[3, *row[:2]], shares[4, *row[:2]]) for row in moved)
    assert [row.as_of for row in one_arm] == [hour(n) for n in (1, 2, 3, 4)]
    assert [row.share for row in believed] == planned
    assert [row.planned_share for row in matched] == planned
    assert ignored == [("search", hour(3), 5000)]
    assert beaten == [("home", "winter"), ("search", "spring")]
    assert [row[:3] for row in daily] == [
        (hour(0).date(), "home", 15_000),
        (hour(0).date(), "search", 20_000),
    ]
