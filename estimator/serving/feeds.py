"""Where a client reads publications: the database, or the Parquet files beside a DuckDB one."""

from collections.abc import Hashable
from pathlib import Path
from typing import Protocol

import pyarrow as pa
import pyarrow.parquet as pq
from sqlalchemy import URL

from estimator.errors import EstimatorError, UnavailableError
from estimator.serving.publication import COLUMNS, Publication, has_slates
from estimator.storage import QueryError, connect


class Feed(Protocol):
    def read(self, known: Hashable) -> Publication | None:
        """The whole of the live publication, or None if its version is still `known`."""


class DatabaseFeed:
    """Reads only public tables, in one snapshot, and holds no connection between reads."""

    def __init__(self, url: URL, schema: str) -> None:
        self._url, self._schema = url, schema

    def read(self, known: Hashable) -> Publication | None:
        try:
            with connect(self._url, self._schema) as database, database.transaction():

                def rows(name: str) -> pa.Table:
                    return database.arrow(database.core(name, *COLUMNS[name]).select())

                version = tuple(database.rows("serving/live_run"))
                if version == known:
                    return None
                rate = version[0].fatigue_rate if version else None
                allocation = rows("allocation")
                slates = rows("slates") if has_slates(allocation) else None
                return Publication(version, allocation, slates, rows("posterior") if rate else None)
        except QueryError as error:
            raise EstimatorError(
                f"{error} Check that `estimator run` has published, and that this role may use the "
                f'schema "{self._schema}" and select from allocation, slates, posterior and runs.'
            ) from None


class ParquetFeed:
    """Never opens the DuckDB file, since a reader would lock the pipeline out."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, known: Hashable) -> Publication | None:
        try:
            files = (self._path(name) for name in COLUMNS if self._path(name).exists())
            version = tuple((s.st_ino, s.st_mtime_ns, s.st_size) for s in map(Path.stat, files))
            if version == known:
                return None
            allocation = self._rows("allocation")
            slates = self._rows("slates") if has_slates(allocation) else None
            posterior = self._rows("posterior") if self._has_fatigue() else None
        except (OSError, pa.ArrowException) as error:
            raise EstimatorError(
                f"Cannot read {self._folder}, which `estimator run` writes: {error}"
            ) from None
        tables = (table for table in (allocation, slates, posterior) if table)
        if len({table["run_id"][0].as_py() for table in tables}) > 1:
            raise UnavailableError(
                f"The files in {self._folder} come from different runs. If no run is replacing "
                "them now, `estimator run` writes them again."
            )
        return Publication(version, allocation, slates, posterior)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.parquet"

    def _rows(self, name: str) -> pa.Table:
        with pq.ParquetFile(self._path(name)) as file:
            return file.read(COLUMNS[name])

    def _has_fatigue(self) -> bool:
        with pq.ParquetFile(self._path("posterior")) as file:
            first = next(file.iter_batches(1, columns=["fatigue_rate"]), None)
        return bool(first and first["fatigue_rate"][0].as_py())
