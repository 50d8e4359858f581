"""`estimator sql`."""

import json
import shlex

import pytest
from sqlalchemy import Engine, event

from tests.doc_examples import code_blocks
from tests.project import TABLE
from tests.servers.twins import hourly_counts

TABLES = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'bandit'"


def everything(project):
    files = {
        file: file.read_bytes()
        for file in project.folder.rglob("*")
        if file.is_file() and file.suffix != ".lock"
    }
    if project.database.startswith("duckdb"):
        return files
    return files, {name: project.sql(f"TABLE bandit.{name}") for (name,) in project.sql(TABLES)}


def listed(project):
    return json.loads(project.cli("sql", "--format", "json").stdout)


def test_the_documented_commands_work_and_change_nothing_whatever_is_due(project):
    def rehearse():
        before = everything(project)
        (commands,) = code_blocks("docs/databases.md", "sh")
        listing, statement = (project.cli(*shlex.split(line)[1:]) for line in commands.splitlines())
        assert (listing.exit_code, statement.exit_code) == (0, 0), statement.stderr
        assert "update/recurrence" in listing.stdout
        assert ("alpha" in statement.stdout, "{{" in statement.stdout) == (True, False)
        assert everything(project) == before

    project.write("events/1.csv", hourly_counts([0]))
    rehearse()  # no database yet
    assert project.run().run_id == 1
    rehearse()  # nothing due
    project.write("events/2.csv", hourly_counts([1]))
    rehearse()
    assert project.run().run_id == 2


def test_what_it_prints_is_what_the_next_run_sends(project):
    project.load(hourly_counts([0]))
    project.configure(TABLE)
    project.run()
    project.load(hourly_counts([1]))
    printed, sent = project.cli("sql", "sql/update/recurrence.sql").stdout, []

    def watch(connection, cursor, statement, *_):
        sent.append(statement.strip() + "\n;\n")

    event.listen(Engine, "before_cursor_execute", watch)
    try:
        project.run()
    finally:
        event.remove(Engine, "before_cursor_execute", watch)
    assert printed in sent


def test_it_lists_a_sources_statements_under_their_own_engine(duckdb_project, guest):
    duckdb_project.configure(TABLE | {"database": guest.database})
    engines = {row["name"]: row["engine"] for row in listed(duckdb_project)}
    assert (engines["update/recurrence"], "postgresql" in engines.values()) == ("duckdb", True)


def test_an_unknown_name_is_answered_with_the_nearest(duckdb_project):
    duckdb_project.write("events/1.csv", hourly_counts([0]))
    result = duckdb_project.cli("sql", "recurence")
    assert (result.exit_code, "Did you mean update/recurrence?" in result.stderr) == (2, True)


@pytest.mark.parametrize("project", ["postgresql"], indirect=True)
def test_a_statement_that_fails_is_printed_too(project):
    project.write("events/1.csv", hourly_counts([0]))
    project.run()
    project.sql("ALTER TABLE bandit.evidence RENAME slot TO lost")
    project.write("events/2.csv", hourly_counts([1]))
    result = project.cli("sql", "update/recurrence")
    assert (result.exit_code, "alpha" in result.stdout, "slot" in result.stderr) == (1, True, True)
    assert project.rows("runs", "status") == [("published",)]
