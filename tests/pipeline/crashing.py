"""Kills runs at random moments: `python -m tests.pipeline.crashing FOLDER DATABASE KILLS`.

This process is warm but has no threads, so a fork of it starts a run at once. It prints what it
did as JSON, and leaves the checking to the test.
"""

import importlib
import json
import os
import random
import select
import signal
import sys
import traceback
from pathlib import Path

from tests.project import Project, hour

WARM = ("duckdb_sqlalchemy", "psycopg", "sqlalchemy.dialects.postgresql", "filelock", "tenacity")
WARM += (
    "estimator.pipeline.draw",
    "estimator.pipeline.update",
    "estimator.storage.engines.postgresql",
    "estimator.storage.engines.duckdb",
    "pyarrow",
)


def batch(number):
    """A new hour, and late rows for the one before."""
    return [
        (hour(at), slot, arm, 100 + number, 1 + (number + ord(arm)) % 7)
        for at in (number, number + 1)
        for slot in "xy"
        for arm in "abc"
    ]


def run_in_a_child(project, kill_after=None):
    """Returns the exit code, which is -9 only if the kill found the run still at work."""
    ended, alive = os.pipe()
    child = os.fork()
    if not child:
        try:
            project.run()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os.write(alive, b"done")
        os._exit(0)
    os.close(alive)
    select.select([ended], [], [], kill_after)
    if kill_after is not None:
        os.kill(child, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    finished = os.read(ended, 4)
    os.close(ended)
    return 0 if finished else code


def warm_up(project):
    for module in WARM:
        importlib.import_module(module)
    from estimator.storage.templates import SQL_FOLDER, _environment

    for dialect in {"duckdb", project.database.partition(":")[0].partition("+")[0]}:
        for folder in ("rollup", "ledger", "storage", "update", "publish", "checks", "sources"):
            for file in SQL_FOLDER.joinpath(folder).glob("*.sql"):
                _environment(dialect).get_template(f"{folder}/{file.name}")


def main(folder, database, wanted):
    project, chance = Project(Path(folder), database), random.Random(0)
    project.configure(model={"discount": 0.9})
    warm_up(project)
    kills = batches = 0
    window = 0.1  # grows until the kills reach the end of a run, and then stays near there
    while kills < int(wanted):
        project.write(f"events/{batches}.csv", batch(batches))
        batches += 1
        for _ in range(2):
            code = run_in_a_child(project, chance.uniform(0, window))
            assert code in (0, -signal.SIGKILL), "a run failed after a kill"
            kills += bool(code)
            window *= 1.05 if code else 0.8
            if not code:
                break
    print(json.dumps({"kills": kills, "batches": batches}))


if __name__ == "__main__":
    main(*sys.argv[1:])
