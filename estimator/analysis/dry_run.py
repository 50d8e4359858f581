"""What a run would publish, with nothing written."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from msgspec import structs

from estimator.analysis.causes import short_causes
from estimator.errors import HeldError, SettingsError
from estimator.pipeline import Job, Reread, Summary, perform, publish, roll_up
from estimator.pipeline.job import Progress
from estimator.rollup.layout import changed_settings
from estimator.settings import Settings
from estimator.storage import connect, rehearsing, retrying
from estimator.storage.state import read_state
from estimator.storage.urls import describe, duckdb_file, state_url

MOVES_EXPLAINED = 20
LEAST_MOVE = 0.0005
_WOULD = {"published": "would_publish", "held": "would_hold"}


@dataclass
class DryRun(Summary):
    """`status` is "would_publish", "would_hold" or "unchanged". `run_id` is the live run's."""

    # slot, position, arm, share_before, share, change, and for the largest changes their cause
    shares: pa.Table | None = field(default=None, repr=False)


def try_run(
    settings: Settings,
    until: datetime | None,
    progress: Progress = lambda step: None,
    result: DryRun | None = None,
) -> DryRun:
    """Pass a `result` to read it even if the run would be held."""
    result = result or DryRun()

    def attempt(job: Job) -> None:
        live_run, held = read_state(job.database).live_run, None
        _count(job)
        try:
            publish(job)
        except HeldError as error:
            held = error
        result.shares = _shares(job, live_run or 0)
        result.status, result.run_id = _WOULD.get(result.status, result.status), live_run
        if held:
            raise held

    try:
        with _sandbox(settings) as trial:
            perform(
                trial,
                [attempt],
                until=until,
                progress=progress,
                summary=result,
                record_failure=False,
            )
    finally:
        result.database = f"{describe(state_url(settings))}, schema {settings.schema}"
    return result


@contextmanager
def _sandbox(settings: Settings) -> Iterator[Settings]:
    """Settings under which a run leaves no trace, and keeps no reader waiting."""
    url = state_url(settings)
    if not (file := duckdb_file(url)):
        with rehearsing():
            yield settings
        return
    # A DuckDB file admits no reader while it is open for writing, so the run gets a copy.
    with TemporaryDirectory(prefix="estimator-") as folder:
        if file.exists():
            with ExitStack() as stack:  # as a reader, so that no run writes meanwhile
                retrying(lambda: stack.enter_context(connect(url, read_only=True)))
                for part in filter(Path.exists, (Path(f"{file}.wal"), file)):
                    shutil.copyfile(part, Path(folder, part.name))
        copy = url.set(database=str(Path(folder, file.name)))
        yield structs.replace(settings, database=copy.render_as_string(hide_password=False))


def _count(job: Job) -> None:
    try:
        roll_up(job)
    except SettingsError:
        if not (changed := changed_settings(read_state(job.database).layout, job.settings)):
            raise
        job.summary.notes.append(
            f"{' and '.join(changed)} changed since the counts were made, so a run would be "
            "refused. These are the shares that `estimator rebuild` would publish."
        )
        roll_up(job, Reread())


def _shares(job: Job, earlier: int) -> pa.Table:
    later = read_state(job.database).live_run or 0
    shares = job.database.arrow("analysis/share_changes", earlier=earlier, later=later)
    largest = shares.slice(0, MOVES_EXPLAINED).to_pylist()
    moves = {
        at: (later, row["slot"], row["arm"])
        for at, row in enumerate(largest)
        if row["position"] == 1 and row["arm"] and abs(row["change"]) >= LEAST_MOVE
    }
    causes = short_causes(job.database, job.settings, moves.values())
    found = [causes.get(moves[at]) if at in moves else None for at in range(len(largest))]
    rest = pa.nulls(shares.num_rows - len(largest), pa.string())
    return shares.append_column("cause", pa.chunked_array([pa.array(found, pa.string()), rest]))
