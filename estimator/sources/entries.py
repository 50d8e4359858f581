"""A source's files, wherever they are, and which names are those of data."""

import os
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import mkstemp
from typing import NamedTuple

CSV_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
_DATA_SUFFIXES = (*CSV_SUFFIXES, ".parquet", ".pq", ".jsonl", ".ndjson", ".json", ".xlsx")
_NEVER_IN_TABLES = (*CSV_SUFFIXES, ".jsonl", ".ndjson", ".xlsx")
_UNFINISHED_SUFFIXES = (".lock", ".tmp", ".part", ".partial", ".crdownload", ".crc", "~")
_MARKERS = ("_SUCCESS", "_metadata", "_common_metadata", "_started_", "_committed_", "_temporary")
_LARGE_BYTES = 2**25


class Copy:
    """Rows that DuckDB cannot read where they are. They are fetched when first needed, and their
    temporary file goes when this does."""

    def __init__(self, fetch: Callable[[Path], Path]) -> None:
        """`fetch` fills the file that it is given, or returns one that will do as it is."""
        self._fetch = fetch
        self._path: Path | None = None

    @property
    def path(self) -> Path:
        if self._path is None:
            handle, name = mkstemp(prefix="estimator-")
            os.close(handle)
            weakref.finalize(self, Path(name).unlink, missing_ok=True)
            self._path = self._fetch(Path(name))
        return self._path


class SourceFile(NamedTuple):
    place: Path | Copy
    name: str
    stamp: str  # "size:time:more", which changes whenever the content may have
    in_table: bool = False  # one of the files of a Delta or Iceberg table's current snapshot

    @property
    def path(self) -> Path:
        return self.place if isinstance(self.place, Path) else self.place.path

    @property
    def written(self) -> float:
        """In epoch seconds."""
        return int(self.stamp.split(":")[1]) / 1e9

    @property
    def is_unfinished(self) -> bool:
        """Changed a moment ago, and ends in the middle of a line, so more may follow."""
        return self.stamp.endswith("+")


def fetch_all(files: Iterable[SourceFile]) -> None:
    """Small files wait on the network, and large ones on memory."""
    if copies := [file for file in files if isinstance(file.place, Copy)]:
        from concurrent.futures import ThreadPoolExecutor

        largest = max(int(file.stamp.partition(":")[0]) for file in copies)
        with ThreadPoolExecutor(8 if largest < _LARGE_BYTES else 2) as pool:
            list(pool.map(lambda file: file.path, copies))


def is_skipped(name: str) -> bool:
    parts = name.replace(os.sep, "/").split("/")
    return (
        parts[-1].startswith("~$")
        or parts[-1].endswith(_UNFINISHED_SUFFIXES)
        or any(part.startswith(_MARKERS) or part == "_delta_log" for part in parts)
    )


def is_data(name: str) -> bool:
    """Whether a file is read when only its folder is named."""
    return name.lower().removesuffix(".gz").endswith(_DATA_SUFFIXES) and not is_skipped(name)


def may_be_in_table(name: str) -> bool:
    return not name.lower().removesuffix(".gz").endswith(_NEVER_IN_TABLES)
