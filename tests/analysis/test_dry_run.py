import csv
import json
import subprocess
import sys

import estimator
from estimator.analysis import dry_run
from estimator.storage import migrations, reading, writing
from tests.project import hour

TRIAL = {"model": {"method": "textbook", "discount": 0.5}, "allocation": {"explore": 0.3}}


def traffic(hours, clicks=(20, 24)):
    return [
        (hour(n), slot, arm, 1000, count)
        for n in hours
        for slot in "xy"
        for arm, count in zip("ab", clicks, strict=True)
    ]


def everything(project):
    """Every file's bytes and time, and on PostgreSQL every schema, relation and row."""
    paths = sorted(set(project.folder.rglob("*")) - {project.config})
    found = {
        path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in paths
    }
    if project.database.startswith("postgresql"):
        found["schemas"] = project.sql("SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_'")
        found["relations"] = relations = project.sql(
            "SELECT oid::regclass::text, relkind, relnatts, relfilenode FROM pg_class "
            "WHERE oid >= 16384 AND relpersistence <> 't' ORDER BY 1"
        )
        if tables := [name for name, kind, *_ in relations if kind == "r"]:
            rows = (f"SELECT '{t}', r.xmin::text, r::text FROM {t} AS r" for t in tables)
            found["rows"] = sorted(project.sql(" UNION ALL ".join(rows)))
    return found


def dry(project, *arguments, code=0):
    before = everything(project)
    result = project.cli("run", "--dry-run", *arguments)
    assert result.exit_code == code, result.stderr
    assert everything(project) == before
    return result


def shares_of(project, column="share"):
    rows = json.loads(dry(project, "--format", "json").stdout)["shares"]
    return {(row["slot"], row["arm"]): row[column] for row in rows}


def test_it_writes_nothing_and_shows_what_a_run_then_publishes(project):
    project.write("events/1.csv", traffic(range(4)))
    first = shares_of(project)
    project.run()
    assert first == project.shares()
    assert "would find nothing due" in dry(project).stdout

    project.configure(**TRIAL)
    project.write("events/2.csv", traffic([4]))
    text = dry(project).stdout
    assert "Against live run 1, 4 of 4 shares would move, in 2 slots." in text
    assert "a change of settings" in text
    rows = list(csv.DictReader(dry(project, "--format", "csv").stdout.splitlines()))
    project.run()
    for column, shares in (("share_before", first), ("share", project.shares())):
        assert {(row["slot"], row["arm"]): float(row[column]) for row in rows} == shares

    project.configure(period="2h")
    assert "a run would be refused" in dry(project).stderr
    rebuilt = shares_of(project)
    project.cli("rebuild")
    assert rebuilt == project.shares()


def test_a_failure_leaves_no_trace_and_withdraws_no_arm(project):
    listed = {"arms": {"path": "arms.csv"}}
    dry(project, code=1)
    project.configure(**listed)
    project.write("arms.csv", [("a",), ("b",)], ("arm",))
    project.write("events/1.csv", traffic(range(6)))
    project.run()
    project.write("arms.csv", [("a",)], ("arm",))
    project.configure(**listed, model={"discount": 7})
    assert "model.discount" in dry(project, code=2).stderr
    project.configure(**listed, source={"clicks": "nothing"})
    assert "nothing" in dry(project, code=2).stderr
    project.configure(**listed)
    project.write("events/2.csv", traffic([6, 7], (0, 0)))
    held = dry(project, code=1)
    assert "click feed looks dead" in held.stderr
    assert "would be held back" in held.stdout
    assert "leaving the slot" in held.stdout


def test_readers_carry_on_meanwhile_and_a_table_is_read(project, monkeypatch):
    project.load(traffic(range(4)))
    project.configure(source={"path": None, "table": "events"})
    project.run()
    live, read, compare = project.shares(), [], dry_run._shares
    project.load(traffic([4], (60, 5)))

    def read_and_compare(*arguments):
        read.append(project.shares())
        return compare(*arguments)

    monkeypatch.setattr(dry_run, "_shares", read_and_compare)
    result = estimator.run(project.config, dry_run=True)
    assert (read, result.status, result.run_id) == ([live], "would_publish", 1)
    assert project.shares() == live
    project.run()
    assert {
        (x["slot"], x["arm"]): x["share"] for x in result.shares.to_pylist()
    } == project.shares()


def test_a_reader_in_another_process_does_not_stop_it(duckdb_project):
    duckdb_project.configure(database="duckdb:///my 100% bandit #1.duckdb")
    duckdb_project.write("events/1.csv", traffic(range(2)))
    duckdb_project.run()
    command = [sys.executable, "-m", "estimator", "run", "--dry-run"]
    with reading(duckdb_project.settings):
        assert b"nothing due" in subprocess.check_output(command, cwd=duckdb_project.folder)


def test_tables_of_an_earlier_release_are_not_upgraded(project, monkeypatch):
    project.write("events/1.csv", traffic(range(2)))
    released = {number: files for number, files in migrations._versions().items() if number < 5}
    with monkeypatch.context() as earlier:
        earlier.setattr(migrations, "_versions", lambda: released)
        with writing(project.settings):
            pass
    if project.database.startswith("duckdb"):
        assert "would publish" in dry(project).stdout
    else:
        assert "earlier release" in dry(project, code=1).stderr
