"""A first look at a source that has no mappings yet."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

from estimator.errors import SettingsError
from estimator.settings.source import Location, Mapping
from estimator.sources.binding import Rows, describe
from estimator.sources.delimited import find_sheet
from estimator.sources.fields import Field, Kind, Request, Want
from estimator.sources.files import file_rows, parquet_relation
from estimator.sources.layouts import path_columns
from estimator.sources.listing import SourceFile
from estimator.sources.records import find_records
from estimator.sources.saved import inspect, named_failures
from estimator.sources.spellings import SAMPLE_ROWS
from estimator.sources.tables import open_table, table_rows
from estimator.storage import Database, Sql

Samples = dict[str, list[str]]  # some values of each column, as text

_FILES_TRIED = 40
_ROWS_SEARCHED = 1_000_000


@dataclass(frozen=True)
class Preview:
    database: Database  # holds the table, or is DuckDB for files
    location: Location
    files: Sequence[SourceFile] = ()

    def samples(self, likely_names: Collection[str]) -> Samples:
        if not self.files:
            relation, columns, _ = open_table(self.database, self.location, "source")
            return self._sample(relation, columns)
        merged: Samples = {}
        # Views and clicks may be in different files, and the first file may be empty.
        for file in self._spread():
            for name, values in self._file_samples(file, likely_names).items():
                merged.setdefault(name, []).extend(values)
        if not merged:
            raise SettingsError(f"{self.files[0].name} is empty. Name a file that has rows.")
        return merged

    def common_values(self, column: str) -> list[str]:
        """Read further than the sample, since clicks are rare."""
        values = set()
        with self._rows("key", column, self._spread()) as groups:
            for rows in groups:
                found = self.database.rows(
                    "sources/common_values",
                    relation=rows.relation,
                    reading=rows.readings[0],
                    rows=_ROWS_SEARCHED,
                )
                values |= {row.value.strip() for row in found}
        return sorted(values)

    def date_order(self, time: Mapping) -> str | None:
        """One file that tells day from month speaks for those that do not."""
        for files in [[file] for file in self._spread()] or [[]]:
            try:
                with self._rows("time", time, files) as groups:
                    if (order := groups[0].readings[0].date_order) in ("dmy", "mdy"):
                        return order
            except SettingsError:
                continue
        return None

    def _spread(self) -> Sequence[SourceFile]:
        return self.files[:: len(self.files) // _FILES_TRIED + 1]

    @contextmanager
    def _rows(
        self, want: Want, mapping: Mapping, files: Sequence[SourceFile]
    ) -> Iterator[list[Rows]]:
        field, utc = Field("value", "init", want, mapping), ZoneInfo("UTC")
        request = Request((field,), self.location, "source", utc, utc)
        if files:
            with file_rows(request, files, Path.cwd()) as groups:
                yield groups
        else:
            yield [table_rows(self.database, request)]

    def _file_samples(self, file: SourceFile, likely_names: Collection[str]) -> Samples:
        with named_failures(file.name, "source"):
            saved = inspect(file, self.location.encoding)
        if saved.form == "empty":
            return {}
        if saved.form == "parquet":
            relation = parquet_relation(self.database, saved)
            samples = self._sample(relation, describe(self.database, relation))
        elif saved.form == "json":
            samples = {".".join(key): found for key, found in find_records(saved).samples.items()}
        else:
            sheet = find_sheet(saved, likely_names)
            samples = {
                name: [row[at] for row in sheet.rows if at < len(row)]
                for at, name in enumerate(sheet.columns)
                if name
            }
        folders = path_columns(saved).items()
        return samples | {k: [v] for k, v in folders if k != "filename" and k not in samples}

    def _sample(self, relation: Sql, columns: Sequence[tuple[str, Kind]]) -> Samples:
        # Trino cannot print its nested types.
        names = [n for n, kind in columns if kind != "other" or self.database.dialect != "trino"]
        rows = self.database.rows(
            "sources/preview", relation=relation, names=names, rows=SAMPLE_ROWS
        )
        return {name: [row[at] or "" for row in rows] for at, name in enumerate(names)}
