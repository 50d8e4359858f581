"""Bandits that the first release stored carry on with the right counts.

Each file in `released/` holds the rows that the first release wrote, given the `before` steps of
its story. `python -m tests.rollup.test_upgrade FOLDER`, with that release installed in FOLDER,
writes them again.
"""

import json
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from estimator.storage import migrations, writing
from estimator.storage.templates import literal
from tests.pipeline.reference import assert_sums, count
from tests.project import TABLE, Project, hour
from tests.rollup.sources import put

STORED = Path(__file__).with_name("released")
MODEL = {"method": "textbook", "discount": 0.9}


def rows(first, last, views=100, minutes=(7, 29, 51)):
    return [
        (hour(at) + timedelta(minutes=m, seconds=m), "x", arm, views + 3 * at + m, 1 + at)
        for at in range(first, last)
        for m, arm in zip(minutes, "aba", strict=True)
    ]


EU, US = rows(0, 3), rows(0, 3, 400, (3, 33, 58))


def files(**named):
    return lambda project: put(project, **named)


def table(held):
    def load(project):
        project.sql("DROP TABLE IF EXISTS events")
        project.load(held)

    return load


# The source at each of the first release's runs; then at each of ours, with the rows that count.
STORIES = {
    "files": (
        [files(eu=EU, us=US)],
        [(files(us=None, moved=US, more=rows(3, 4)), EU + US + rows(3, 4))],
    ),
    "doubled_reports": (
        [files(monday=rows(0, 3), tuesday=rows(1, 4))],
        [(files(), rows(0, 4)), (files(monday=None), rows(0, 4))],
    ),
    "purged_files": (
        [files(eu=EU, us=US), files(eu=None)],
        [
            (files(), EU + US),
            (files(late=rows(1, 2, 9, (1, 2, 4))), EU + US + rows(1, 2, 9, (1, 2, 4))),
            (files(restored=EU), EU + US + rows(1, 2, 9, (1, 2, 4))),
        ],
    ),
    "purged_table": (
        [table(rows(0, 4)), table(rows(0, 4)[4:])],
        [
            (table(rows(0, 5)[4:]), rows(0, 5)),
            (table(rows(0, 5)[2:]), rows(0, 5)),
            (table(rows(0, 6)[8:]), rows(0, 6)),
            (table(rows(0, 6)), rows(0, 6)),
        ],
    ),
    "table": ([table(rows(0, 4))], [(table(rows(0, 5)[7:]), rows(0, 5))]),
}


def configure(project, story):
    project.configure(TABLE if "table" in story else None, model=MODEL)


@pytest.mark.parametrize("story", STORIES)
def test_a_released_bandit_carries_on(project, monkeypatch, story):
    configure(project, story)
    before, after = STORIES[story]
    for step in before:
        step(project)
    with monkeypatch.context() as patch:
        first = {1: migrations._versions()[1]}
        patch.setattr(migrations, "_versions", lambda: first)
        with writing(project.settings):
            pass
    for name, stored in json.loads((STORED / f"{story}.json").read_text()).items():
        columns, *values = stored
        project.sql(
            f"DELETE FROM bandit.{name}; INSERT INTO bandit.{name} ({', '.join(columns)}) VALUES "
            + ", ".join(f"({literal(row)})" for row in values)
        )
    for step, counted in after:
        step(project)
        assert project.cli("run").exit_code == 0
        assert project.counts() == count(counted)
    assert project.cli("rebuild").exit_code == 0
    assert_sums(project, count(counted))


def store(release, story, project):
    configure(project, story)
    for step in STORIES[story][0]:
        step(project)
        command = [sys.executable, "-m", "estimator", "run"]
        environment = os.environ | {"PYTHONPATH": release}
        subprocess.run(command, cwd=project.folder, env=environment, check=True)
    assert project.rows("schema_version", "version") == [(1,)]
    names = project.sql("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'bandit'")
    tables = {name: project.sql(f"SELECT * FROM bandit.{name}") for (name,) in names}
    lines = [
        f"{json.dumps(name)}: {json.dumps([held[0]._fields, *map(list, held)], default=str)}"
        for name, held in tables.items()
        if held
    ]
    (STORED / f"{story}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for name in STORIES:
        with TemporaryDirectory() as folder:
            store(sys.argv[1], name, Project(Path(folder)))
