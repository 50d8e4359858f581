"""Where a client reads publications: the database, or Parquet files here or in a bucket."""

import logging
from collections.abc import Callable, Hashable
from os import PathLike
from pathlib import Path
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sqlalchemy import URL

from estimator.errors import EstimatorError, UnavailableError
from estimator.serving.publication import Publication
from estimator.serving.rows import TABLES, columns_to_read
from estimator.settings.source import check_store_url, is_url
from estimator.storage import QueryError, connect

logger = logging.getLogger("estimator.serving")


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
                    columns = columns_to_read(name, database.columns(name))
                    return database.arrow(database.core(name, *columns).select())

                run = tuple(database.rows("serving/live_run"))
                views = dict(map(tuple, database.rows("serving/fallback_views", name=self._schema)))
                version = run, all(views.values())
                if version == known:
                    return None
                has_fallbacks = bool(views) and all(views.values())
                tables = _tables(rows, has_fallbacks, bool(run and run[0].fatigue_rate))
        except QueryError as error:
            raise EstimatorError(
                f"{error} Check that `estimator run` has published, and that this role may use the "
                f'schema "{self._schema}" and select from allocation, slates, posterior and runs.'
            ) from None
        publication = Publication(version, tables)
        if views and not has_fallbacks and any("|" in slot for slot in publication.slots):
            logger.warning(
                "Unseen composite slots get no arm until this role may select from %s.",
                " and ".join(views),
            )
        return publication


class ParquetFeed:
    """Never opens the DuckDB file, since a reader would lock the pipeline out."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read(self, known: Hashable) -> Publication | None:
        try:
            files = (self._path(name) for name in TABLES if self._path(name).exists())
            version = tuple((s.st_ino, s.st_mtime_ns, s.st_size) for s in map(Path.stat, files))
            if version == known:
                return None
            has_fallbacks = self._path("fallback_allocation").exists()
            tables = _tables(self._rows, has_fallbacks, self._has_fatigue())
        except FileNotFoundError:
            raise EstimatorError(
                f"{self._folder} holds no whole publication. `estimator run` writes one."
            ) from None
        except (OSError, pa.ArrowException) as error:
            raise EstimatorError(
                f"Cannot read {self._folder}, which `estimator run` writes: {error}"
            ) from None
        if len({table["run_id"][0].as_py() for table in tables.values() if table}) > 1:
            raise UnavailableError(
                f"The files in {self._folder} come from different runs. If no run is replacing "
                "them now, `estimator run` writes them again."
            )
        return Publication(version, tables)

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.parquet"

    def _rows(self, name: str) -> pa.Table:
        return _read(name, self._path(name))

    def _has_fatigue(self) -> bool:
        with pq.ParquetFile(self._path("posterior")) as file:
            first = next(file.iter_batches(1, columns=["fatigue_rate"]), None)
        return bool(first and first["fatigue_rate"][0].as_py())


class StoreFeed:
    """Asks for one small object, unless there is a new publication."""

    def __init__(self, url: str) -> None:
        check_store_url(url, "The published folder")
        self._url = url.rstrip("/")

    def read(self, known: Hashable) -> Publication | None:
        from estimator.storage.objects import Stores
        from estimator.storage.published import current_edition

        stores = Stores()
        if (edition := current_edition(stores, self._url)) == known:
            return None

        def rows(name: str) -> pa.Table:
            content = stores.read_forkable(f"{self._url}/{edition.folder}/{name}.parquet")
            return _read(name, pa.BufferReader(content))

        with stores.explained("read", f"{self._url}/{edition.folder}"):
            tables = _tables(rows, "fallback_allocation" in edition.tables, edition.has_fatigue)
        return Publication(edition, tables)


def parquet_feed(folder: str | PathLike[str]) -> Feed:
    return StoreFeed(str(folder)) if is_url(str(folder)) else ParquetFeed(Path(folder).absolute())


def _read(name: str, source: Path | pa.BufferReader) -> pa.Table:
    with pq.ParquetFile(source) as file:
        return file.read(columns_to_read(name, file.schema_arrow.names))


def _tables(
    rows: Callable[[str], pa.Table], has_fallbacks: bool, has_fatigue: bool
) -> dict[str, pa.Table]:
    tables = {}
    for kind in ("", "fallback_") if has_fallbacks else ("",):
        tables[f"{kind}allocation"] = allocation = rows(f"{kind}allocation")
        if allocation and pc.max(allocation["position"]).as_py() > 1:
            tables[f"{kind}slates"] = rows(f"{kind}slates")
    return tables | ({"posterior": rows("posterior")} if has_fatigue else {})
