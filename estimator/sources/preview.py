"""A first look at a source that has no mappings yet."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from estimator.errors import SettingsError
from estimator.settings.source import Location
from estimator.sources.contents import folder_columns, look_into, parquet_relation
from estimator.sources.entries import fetch_all
from estimator.sources.fields import Column, Field, Rows, Wanted
from estimator.sources.files import file_rows
from estimator.sources.listing import SourceFile
from estimator.sources.names import headless, simplified
from estimator.sources.saved import named_failures
from estimator.sources.spellings import SAMPLE_ROWS, Want, looks_like_data
from estimator.sources.tables import open_table, table_rows
from estimator.storage import Database, Sql

Samples = dict[str, list[str]]  # some values of each column, as text

_ROWS_SEARCHED = 1_000_000


@dataclass(frozen=True)
class Preview:
    database: Database  # holds the table, or is DuckDB for files
    location: Location
    files: Sequence[SourceFile] = ()
    section: str = "source"

    def samples(self, likely_names: Collection[str]) -> Samples:
        if not self.files:
            relation = open_table(self.database, self.location, self.section)
            return self._sample(relation.sql, relation.layout.columns)
        merged: Samples = {}
        fetch_all(self.files)
        # Views and clicks may be in different files, and the first file may be empty.
        for file in self.files:
            for name, values in self._file_samples(file, likely_names).items():
                merged.setdefault(name, []).extend(values)
        if not merged:
            raise SettingsError(f"{self.files[0].name} is empty. Name a file that has rows.")
        return merged

    def common_values(self, column: str) -> list[str]:
        """Read further than the sample, since clicks are rare and a log starts at midnight."""
        values = set()
        with self._rows("key", column, self.files) as groups:
            for relation, fields, _ in groups:
                query = Sql(
                    f"SELECT value FROM (SELECT CAST({fields['value'].value} AS VARCHAR) AS value "
                    f"FROM {relation.sql} LIMIT {_ROWS_SEARCHED}) AS first_rows "
                    "WHERE value IS NOT NULL GROUP BY value ORDER BY count(*) DESC LIMIT 100"
                )
                values |= {row.value.strip() for row in self.database.rows(query)}
        return sorted(values)

    def date_order(self, column: str) -> str | None:
        """One file that tells day from month speaks for those that do not."""
        for files in [[file] for file in self.files] or [[]]:
            with suppress(SettingsError), self._rows("time", column, files) as groups:
                if groups and (order := groups[0].date_order.strip("'")) in ("dmy", "mdy"):
                    return str(order)
        return None

    @contextmanager
    def _rows(self, want: Want, column: str, files: Sequence[SourceFile]) -> Iterator[list[Rows]]:
        wanted = Wanted((Field("value", "init", want, column, True),), self.location, self.section)
        if files:
            with file_rows(wanted, files, Path.cwd()) as groups:
                yield groups
        else:
            yield [table_rows(self.database, wanted)]

    def _file_samples(self, file: SourceFile, likely_names: Collection[str]) -> Samples:
        with (
            TemporaryDirectory(prefix="estimator-") as folder,
            named_failures(file.name, self.section),
        ):
            found = look_into(
                self.database, file, self.location, likely_names, Path(folder, "copy")
            )
        if not found:
            return {}
        samples = {column.name: values for column, values in found.samples.items() if column.name}
        if found.saved.form == "parquet":
            samples = self._sample(parquet_relation(found.saved), list(found.samples))
        elif (
            found.table
            and len(set(map(simplified, samples)) & set(likely_names)) < 2
            and looks_like_data(found.table.columns)
        ):
            remedy = "Name its columns in order, like --columns ts,ad,clicks."
            raise SettingsError(f"{file.name} {headless(found.table.columns)} {remedy}")
        if file.in_table:  # which has its partitions as columns
            return samples
        folders = {column.name: value for column, value in folder_columns(file.name).items()}
        return samples | {k: v for k, v in folders.items() if k != "filename" and k not in samples}

    def _sample(self, relation: Sql, columns: Sequence[Column]) -> Samples:
        is_trino = self.database.dialect == "trino"  # which cannot print its nested types
        columns = [c for c in columns if c.kind != "list" and not (is_trino and c.kind == "other")]
        texts = ", ".join(f"CAST({column.sql} AS VARCHAR)" for column in columns)
        rows = self.database.rows(Sql(f"SELECT {texts} FROM {relation} LIMIT {SAMPLE_ROWS}"))
        return {column.name: [row[at] or "" for row in rows] for at, column in enumerate(columns)}
