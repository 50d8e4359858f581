"""What the roll-up's tests do to a source."""

import os
import re
import time
from datetime import timedelta

from tests.project import hour


def events(first, last, step=20, arm="a", views=10):
    """A row every `step` minutes, from one hour up to another."""
    minutes = range(round(first * 60), round(last * 60), step)
    return [(hour(0) + timedelta(minutes=minute), "x", arm, views, 1) for minute in minutes]


def put(project, **files):
    """Write each file, later than the one before, or delete it if it is None."""
    for name, rows in files.items():
        if rows is None:
            (project.folder / f"events/{name}.csv").unlink()
        else:
            os.utime(project.write(f"events/{name}.csv", rows), ns=(time.time_ns(),) * 2)


def settle(project, **files):
    put(project, **files)
    return project.run()


def accept(project):
    """Run the command that `status` names."""
    (command,) = set(re.findall(r"`estimator (restate [^`]+)`", project.cli("status").stdout))
    assert project.cli(*command.split()).exit_code == 0
