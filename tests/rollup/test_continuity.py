"""Edited settings, moved sources, other bandits, and runs that are refused."""

import json
import shutil
from datetime import timedelta

import pytest
from sqlalchemy import make_url

from estimator import SettingsError
from tests.pipeline.reference import count
from tests.project import TABLE, Project, hour
from tests.rollup.sources import events, put, settle

ROWS = events(0, 60) + events(0, 60, arm="b", views=30)
QUERY = "SELECT * FROM events WHERE arm <> 'a  --bot'"


def ask(project, query, **source):
    project.configure({"path": None, "query": query, **source})


@pytest.fixture
def queried(project):
    ask(project, QUERY)
    project.load(ROWS)
    project.run()
    return project


def test_a_comment_needs_no_rebuild_whatever_the_rows_have_done(queried):
    queried.sql("UPDATE events SET clicks = 2")
    ask(queried, f"-- it's ours\n{QUERY.replace('FROM', '/* all */  FROM')}; -- ads")
    assert queried.run().status == "published"


def test_an_edit_that_counts_the_same_needs_no_rebuild(queried):
    queried.sql(f"DELETE FROM events WHERE ts < '{hour(20)}'")
    queried.run()
    queried.load(late := events(59, 60, step=60) + events(60, 61))
    ask(queried, "SELECT ts, slot, arm AS ad, views, clicks FROM events", arm="ad")
    assert queried.run().status == "published"
    assert queried.counts() == count(ROWS + late)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM events WHERE arm <> 'a'",
        "SELECT ts, slot, arm, views, 2 * clicks AS clicks FROM events",
        "SELECT ts, slot, upper(arm) AS arm, views, clicks FROM events",
    ],
)
def test_an_edit_that_counts_otherwise_is_refused_and_recorded(queried, query):
    ask(queried, query)
    with pytest.raises(SettingsError, match=r"source\.query changed"):
        queried.run()
    assert queried.counts() == count(ROWS)
    ask(queried, QUERY)
    status = queried.cli("status")
    assert (status.exit_code, "failed. source.query changed" in status.stdout) == (1, True)
    queried.run()
    assert queried.cli("status").exit_code == 0


def test_a_run_whose_settings_do_not_load_is_recorded(project):
    project.configure(perid="1h")
    assert project.cli("run").exit_code == 2
    assert "no tables yet" in (project.configure() or project.cli("status").stderr)
    settle(project, a=ROWS)
    project.configure(perid="1h")
    assert project.cli("run").exit_code == 2
    project.configure()
    assert "failed. Unknown setting perid" in project.cli("status").stdout


def test_a_source_that_cannot_be_reached_is_recorded(duckdb_project, monkeypatch):
    project = duckdb_project
    monkeypatch.setattr("estimator.storage.connecting.RETRY_SECONDS", 0)
    project.configure(TABLE | {"database": f"postgresql://me@/shop?host={project.folder}"})
    assert project.cli("run").exit_code == 1
    ((status, message),) = project.rows("runs", "status", "message")
    assert (status, "Cannot reach" in message) == ("failed", True)


def test_each_run_names_its_database(project):
    url = make_url(project.database)
    if url.get_backend_name() == "postgresql":
        project.database = url.set(password="hunter2").render_as_string(hide_password=False)
        project.configure()
    outputs = [project.cli("run").stderr]  # no file matches
    put(project, a=ROWS)
    outputs += [project.cli("run").stdout for _ in range(2)]
    outputs.append(json.loads(project.cli("run", "--format", "json").stdout)["database"])
    for output in outputs:
        assert f"{url.database}, schema bandit" in output
        assert "hunter2" not in output


@pytest.mark.parametrize(
    "rows",
    [events(30, 70, views=17), events(70, 80, arm="other")],
    ids=["same times", "other arms"],
)
@pytest.mark.parametrize("command", ["run", "rebuild"])
def test_a_second_bandit_is_refused_the_first_ones_schema(project, tmp_path_factory, rows, command):
    settle(project, a=ROWS)
    database = project.database.replace("///estimator", f"///{project.folder}/estimator")
    second = Project(tmp_path_factory.mktemp("second"), database)
    put(second, a=rows)
    result = second.cli(command)
    assert (result.exit_code, "its own schema" in result.stderr) == (2, True)
    assert project.run().status == "published"
    assert project.counts() == count(ROWS)


def test_a_table_in_another_database_must_hold_the_same_events(duckdb_project):
    project = duckdb_project
    for name, rows in (
        ("first", ROWS),
        ("copy", ROWS + events(60, 61)),
        ("other", events(0, 70, views=17)),
    ):
        Project(project.folder, f"duckdb:///{name}.duckdb").load(rows)
    for name, status in (("first", 0), ("copy", 0), ("other", 2)):
        project.configure(TABLE | {"database": f"duckdb:///{name}.duckdb"})
        assert project.cli("run").exit_code == status
    assert project.counts() == count(ROWS + events(60, 61))


def test_a_bandit_may_be_copied_elsewhere_or_go_on_in_a_new_folder(
    duckdb_project, tmp_path_factory
):
    settle(duckdb_project, a=ROWS)
    folder = shutil.copytree(duckdb_project.folder, tmp_path_factory.mktemp("new") / "copy")
    project = Project(folder)
    settle(project, b=events(60, 61))
    project.write("next/c.csv", events(61, 62))
    project.configure({"path": "next"})
    project.run()
    assert project.counts() == count(ROWS + events(60, 62))


@pytest.mark.parametrize("table", [False, True], ids=["files", "table"])
def test_a_row_dated_years_ahead_is_reported_and_goes_once_corrected(project, table):
    def provide(rows):
        if table:
            project.sql("DROP TABLE IF EXISTS events")
        project.load(rows) if table else put(project, a=rows)
        return project.run()

    project.configure(TABLE if table else None)
    provide(ROWS)
    notes = provide([*ROWS, (hour(0) + timedelta(days=36_524), "x", "a", 500, 9)]).notes
    assert any("1 row lies in the future, as far ahead as 2124-03-01" in note for note in notes)
    provide(ROWS)
    assert max(project.rows("periods", "period_start")) == (hour(59),)


def test_a_source_with_clicks_and_no_views_is_not_published(project):
    put(project, a=events(0, 1, views=0))
    result = project.cli("run")
    assert (result.exit_code, "3 clicks and no views" in result.stderr) == (1, True)
    assert project.shares() == {}


def test_a_source_with_nothing_but_zeros_is_remarked_on(duckdb_project):
    notes = settle(duckdb_project, a=[(hour(0), "x", "a", 0, 0)]).notes
    assert any("No row has a view" in note for note in notes)
