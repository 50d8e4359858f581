"""Looking into a file: its columns, a sample of each, and a form that DuckDB reads rightly."""

import glob
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from estimator.settings.source import Location
from estimator.sources.binding import describe
from estimator.sources.delimited import Table, find_table, write_tidy
from estimator.sources.fields import Column, Layout
from estimator.sources.listing import SourceFile
from estimator.sources.records import find_records, key_column
from estimator.sources.saved import Saved, inspect, unreadable
from estimator.sources.workbooks import copy_sheet
from estimator.storage import Database, Sql, identifier
from estimator.storage.templates import literal


@dataclass
class Contents:
    saved: Saved
    layout: Layout
    samples: dict[Column, list[str]] = field(default_factory=dict)  # empty for a typed column
    table: Table | None = None


def exact_pattern(path: Path) -> str:
    """DuckDB takes every path for a glob."""
    return glob.escape(str(path.absolute()))


def parquet_relation(saved: Saved) -> Sql:
    return Sql(f"read_parquet({literal(exact_pattern(saved.path))}, hive_partitioning = FALSE)")


@lru_cache(maxsize=1)
def folder_columns(name: str) -> dict[Column, list[str]]:
    """Folders named like day=2027-01-02 act as columns, and so does `filename`."""
    pairs = (part.partition("=") for part in Path(name).parent.parts)
    values = {"filename": name} | {key: unquote(value) for key, equals, value in pairs if equals}
    return {
        Column(key, identifier(f"folder {key}")): [value.replace("__HIVE_DEFAULT_PARTITION__", "")]
        for key, value in values.items()
    }


def look_into(
    duck: Database, file: SourceFile, location: Location, names: Collection[str], scratch: Path
) -> Contents | None:
    """None if the file is empty. `names` help to find its header; `scratch` is a free file name."""
    saved = inspect(file, location.encoding)
    if saved.form == "workbook":
        saved = copy_sheet(saved, names, location.sheet, scratch.with_suffix(".sheet"))
    if saved.form == "parquet":
        return _parquet(duck, saved)
    if saved.form == "json":
        style, keys = find_records(saved)
        samples = {key_column(key, values): values for key, values in keys.items()}
        return Contents(saved, Layout("json", style=style), samples)
    if saved.form == "empty":
        return None
    table = find_table(saved, names, location.columns)
    width = len(table.columns)
    samples = {
        Column(name, Sql(f"c{at}"), key=at): [row[at] for row in table.rows if at < len(row)]
        for at, name in enumerate(table.columns)
    }
    may_end_empty = any(len(row) == width and not row[-1] for row in table.rows)
    layout = Layout("csv", delimiter=table.delimiter, width=width, may_end_empty=may_end_empty)
    return Contents(saved, layout, samples, table)


def _parquet(duck: Database, saved: Saved) -> Contents:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with saved.path.open("rb") as stream:
            schema = str(parquet.read_metadata(stream).schema).partition("\n")[2]
    except pa.ArrowException as error:
        raise unreadable(saved.name, error) from None
    known: dict[str, Sequence[Column]] = duck.connection.info.setdefault(__name__, {})
    if schema not in known:
        known[schema] = describe(duck, parquet_relation(saved))
    return Contents(saved, Layout("parquet", style=schema), {c: [] for c in known[schema]})


def made_readable(
    contents: Contents, scratch: Path, *, tidy: bool, may_be_cut: Collection[int]
) -> tuple[Path, Layout]:
    """DuckDB loses rows without a word where it is lenient, so it gets only the plain cases."""
    saved, layout, table = contents.saved, contents.layout, contents.table
    if table:
        if not (tidy or may_be_cut or table.titles) and (style := saved.native_style()):
            return saved.path, layout._replace(
                style=style, gzipped=saved.gzipped, has_header=table.has_header
            )
        write_tidy(saved, table, scratch, may_be_cut)
        return scratch, layout._replace(style="tidy", has_header=True)
    if saved.form == "json":
        with saved._replace(encoding="latin-1").open() as text:
            has_bom = text.read(1) == "\xef"
        if has_bom or not saved.native_style():
            with saved.open(newline=None) as text, scratch.open("w", encoding="utf-8") as copy:
                shutil.copyfileobj(text, copy)
            return scratch, layout
    return saved.path, layout._replace(gzipped=saved.gzipped)
