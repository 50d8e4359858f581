"""A head start for tests: making the bandit's tables anew costs as much as a small run."""

import shutil
from contextlib import suppress
from pathlib import Path
from threading import Lock

from estimator.storage import migrations, parse_url
from estimator.storage.engines.duckdb import Engine
from estimator.storage.rehearsal import current_rehearsal

SCHEMA = "bandit"


def copy_new_files_from(folder, monkeypatch):
    """Where a run would create a DuckDB file and migrate it, it finds a copy of one."""
    open_locked, versions, copying = Engine.open_locked, migrations._versions, Lock()
    with Engine.open(parse_url("duckdb:///original.duckdb", folder), SCHEMA) as database:
        migrations.migrate(database)

    def open_copy(url, schema, **options):
        if schema == SCHEMA and migrations._versions is versions and not current_rehearsal():
            with copying, suppress(OSError):  # what is wrong with the place is the run's to say
                if not Path(url.database).exists():
                    shutil.copyfile(folder / "original.duckdb", url.database)
        return open_locked(url, schema, **options)

    monkeypatch.setattr(Engine, "open_locked", open_copy)
