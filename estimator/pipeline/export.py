"""The Parquet copies: beside a DuckDB file, which admits no reader while it is written, and in an
object store."""

import os
from contextlib import suppress
from datetime import UTC
from functools import partial
from pathlib import Path

from estimator.errors import EstimatorError
from estimator.pipeline.job import Job
from estimator.pipeline.runs import find_run
from estimator.storage import Database, QueryError, Sql, published_folder
from estimator.storage.rehearsal import current_rehearsal
from estimator.storage.state import read_state


def export_parquet(job: Job) -> None:
    """Make the files match the live run. This also mends an export that a crash cut short."""
    database, folder = job.database, published_folder(job.settings)
    url = None if current_rehearsal() else job.settings.published_url
    if not (folder or url) or (live := find_run(database, read_state(database).live_run)) is None:
        return
    publication = f"{live.run_id} {live.published_at.isoformat()}"
    optional = ("slates", "fallback_slates", "fallback_allocation")
    empty = [x for x in optional if not database.rows(database.core(x, "slot").select().limit(1))]
    # The allocation goes last, so a reader that sees a new one finds the others ready.
    names = [name for name in ("posterior", *optional, "allocation") if name not in empty]
    if folder:
        _export_to_folder(database, folder, names, empty, publication)
    if url:
        from estimator.storage.published import Edition, upload

        label = f"{live.published_at.astimezone(UTC):%Y%m%dT%H%M%S%fZ}-run-{live.run_id}"
        edition = Edition(label, tuple(names), bool(live.fatigue_rate))
        upload(url, edition, partial(_write, database))


def _write(database: Database, name: str, path: Path) -> None:
    from pyarrow import parquet

    parquet.write_table(database.arrow(Sql(f"SELECT * FROM {database.table(name)}")), path)


def _export_to_folder(
    database: Database, folder: Path, names: list[str], empty: list[str], publication: str
) -> None:
    paths = [folder / f"{name}.parquet" for name in names]
    with suppress(QueryError):  # a damaged file is simply written again
        if all(path.exists() for path in paths):
            values = {"paths": list(map(str, paths)), "publication": publication}
            if database.row("publish/exported", **values).files == len(paths):
                return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _replace(database, dict(zip(names, paths, strict=True)), publication)
        for name in empty:
            (folder / f"{name}.parquet").unlink(missing_ok=True)
    except OSError as error:
        raise EstimatorError(
            f"Cannot write the Parquet copies in {folder}: {error.strerror}. Nothing was lost: "
            "fix that and run again."
        ) from None


def _replace(database: Database, files: dict[str, Path], publication: str) -> None:
    names, paths = list(files), list(files.values())
    drafts = [path.with_name(f".{path.name}.draft") for path in paths]
    try:
        for name, draft in zip(names, drafts, strict=True):
            table = database.table(name)
            database.execute(
                "publish/export", table=table, path=str(draft), publication=publication
            )
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
