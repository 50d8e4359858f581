"""Looking into each file. Files that share a layout are then read by one scan."""

import glob
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from estimator.errors import SettingsError
from estimator.settings.source import Expression
from estimator.sources import spellings
from estimator.sources.delimited import Sheet, find_sheet, write_tidy
from estimator.sources.fields import (
    Field,
    Kind,
    Request,
    TimeSpelling,
    Want,
    find_column,
    locate,
    nearest,
    no_such_column,
    simplified,
)
from estimator.sources.listing import list_files
from estimator.sources.records import Key, find_records, search_key
from estimator.sources.saved import Saved, inspect, named_failures


class Cell(NamedTuple):
    """An untyped column that a mapping mentions."""

    name: str
    at: int | Key | None  # its place in a line or a record; None if it comes from the file's path
    content: spellings.Content = "text"
    spelling: TimeSpelling = TimeSpelling()
    is_float: bool = False


class Layout(NamedTuple):
    form: str
    cells: tuple[Cell, ...] = ()
    style: str = ""  # CSV: "unquoted", "quoted" or "tidy". JSON: the records' layout
    gzipped: bool = False
    is_plain: bool = False
    delimiter: str = ""
    width: int = 0
    may_end_empty: bool = False  # so one more cell, even an empty one, shows a shifted line
    decimal: str | None = None
    columns: tuple[tuple[str, Kind], ...] = ()  # Parquet's own, typed
    schema: str = ""


@dataclass(frozen=True)
class Member:
    number: int
    saved: Saved
    path: Path  # the file, or its tidy copy
    layout: Layout

    @property
    def pattern(self) -> str:
        return exact_pattern(self.path)

    def path_value(self, name: str) -> str:
        columns = path_columns(self.saved)
        return list(columns.values())[find_column(name, list(columns), self.saved.name) or 0]


def exact_pattern(path: Path) -> str:
    """DuckDB takes every path for a glob."""
    return glob.escape(str(path.absolute()))


def path_columns(saved: Saved) -> dict[str, str]:
    """Folders named like day=2027-01-02 act as columns, and so does `filename`."""
    pairs = (part.partition("=") for part in Path(saved.name).parent.parts)
    columns = {name: unquote(value) for name, equals, value in pairs if equals}
    empty = "__HIVE_DEFAULT_PARTITION__"
    return {"filename": saved.name} | {k: "" if v == empty else v for k, v in columns.items()}


class Surveyor:
    def __init__(
        self, request: Request, mentions: Mapping[Field, Sequence[str]], root: Path, scratch: Path
    ) -> None:
        self.request, self.mentions, self.root, self.scratch = request, mentions, root, scratch
        self.names = list(dict.fromkeys(name for names in mentions.values() for name in names))
        self._rare_keys: dict[str, Key | None] = {}

    def delimited(self, number: int, saved: Saved, *, tidy: bool = False) -> Member:
        sheet = find_sheet(saved, self.names)
        places = {name: find_column(name, sheet.columns, saved.name) for name in self.names}
        found = {name: at for name, at in places.items() if at is not None}
        samples = {name: [r[at] for r in sheet.rows if at < len(r)] for name, at in found.items()}
        width = len(sheet.columns)
        layout = Layout(
            "csv",
            self._cells(saved, sheet.columns, found, samples),
            "tidy",
            delimiter=sheet.delimiter,
            width=width,
            may_end_empty=any(len(row) == width and not row[-1] for row in sheet.rows),
            decimal=self.request.location.decimal or self._decimal(saved, sheet, samples),
        )
        # DuckDB loses rows without a word where it is lenient, so it gets only the plain cases.
        if saved.is_utf8 and not sheet.header_line and not tidy:
            traits = saved.traits(is_report=any(field.name == "views" for field in self.mentions))
            if not traits.mixes_line_ends:
                style = "quoted" if traits.has_quotes else "unquoted"
                layout = layout._replace(
                    style=style, gzipped=saved.gzipped, is_plain=traits.is_plain
                )
                return Member(number, saved.without_head(), saved.path, layout)
        copy = self.scratch / f"{number}.csv"
        write_tidy(saved, sheet, copy)
        return Member(number, saved.without_head(), copy, layout)

    def json(self, number: int, saved: Saved) -> Member | None:
        records = find_records(saved)
        if not records.samples and records.layout == "array":
            return None
        keys = list(records.samples)
        columns = [".".join(key) for key in keys]
        found: dict[str, Key] = {}
        for name in self.names:
            alike = [column for column in columns if simplified(column) == simplified(name)]
            if len(alike) > 1:
                raise SettingsError(
                    f'{saved.name} has both "{alike[0]}" and "{alike[1]}". Spell the key one way.'
                )
            if key := keys[columns.index(alike[0])] if alike else self._rare(saved, name, columns):
                found[name] = key
        samples = {name: records.samples.get(key, []) for name, key in found.items()}
        cells = tuple(
            cell._replace(is_float=records.holds_floats(found.get(cell.name, ())))
            for cell in self._cells(saved, columns, found, samples)
        )
        layout = Layout("json", cells, records.layout, decimal=self.request.location.decimal)
        with saved.open_bytes() as stream:
            is_readable = saved.is_utf8 and stream.read(1) != b"\xef"  # DuckDB refuses a BOM
        if is_readable and not saved.traits().mixes_line_ends:
            return Member(
                number, saved.without_head(), saved.path, layout._replace(gzipped=saved.gzipped)
            )
        copy = self.scratch / f"{number}.json"
        with saved.open_text(newline=None) as text, copy.open("w", encoding="utf-8") as target:
            shutil.copyfileobj(text, target)
        return Member(number, saved.without_head(), copy, layout)

    def parquet(
        self, number: int, saved: Saved, columns: tuple[tuple[str, Kind], ...], schema: str
    ) -> Member:
        names = [name for name, _ in columns]
        own = {name for name in self.names if find_column(name, names, saved.name) is not None}
        cells = self._cells(saved, names, {}, {}, own)
        decimal = self.request.location.decimal
        layout = Layout("parquet", cells, decimal=decimal, columns=columns, schema=schema)
        return Member(number, saved, saved.path, layout)

    def _rare(self, saved: Saved, name: str, columns: Sequence[str]) -> Key | None:
        """A record may leave a key out, so it is enough that some file of the source has it."""
        others = (c for c in columns if simplified(c) not in map(simplified, self.names))
        if find_column(name, list(path_columns(saved)), saved.name) is not None or nearest(
            name, others, cutoff=0.85
        ):
            return None
        if name not in self._rare_keys:
            self._rare_keys[name] = search_key(saved, name) or self._search_others(saved, name)
        return self._rare_keys[name]

    def _search_others(self, saved: Saved, name: str) -> Key | None:
        for file in list_files(self.request.location.path or "", self.root):
            with named_failures(file.name, self.request.section):
                other = inspect(file, self.request.location.encoding)
                if (
                    other.form == "json"
                    and other.name != saved.name
                    and (key := search_key(other, name))
                ):
                    return key
        return None

    def _cells(
        self,
        saved: Saved,
        columns: Sequence[str],
        found: Mapping[str, int | Key],
        samples: Mapping[str, Sequence[str]],
        typed: Collection[str] = (),
    ) -> tuple[Cell, ...]:
        from_path = path_columns(saved)
        cells: dict[str, Cell] = {}
        for field, names in self.mentions.items():
            is_expression = isinstance(field.mapping, Expression)
            for name in (name for name in names if name not in typed):
                if name in found:
                    values = samples[name]
                elif (index := find_column(name, list(from_path), saved.name)) is not None:
                    values = [list(from_path.values())[index]]
                elif not is_expression:
                    locate(field, columns, saved.name)
                    continue
                elif saved.form == "parquet" or name.lower().startswith("current_"):
                    continue  # such as a part of a struct, which DuckDB finds
                else:
                    raise no_such_column(field, name, columns, saved.name)
                cell = cells.get(name, Cell(name, found.get(name)))
                if is_expression:
                    cell = cell._replace(content=spellings.content(values))
                if cell.content == "time" or (field.want == "time" and not is_expression):
                    cell = cell._replace(spelling=spellings.time_spelling(values))
                cells[name] = cell
        return tuple(cells.values())

    def _decimal(
        self, saved: Saved, sheet: Sheet, samples: Mapping[str, Sequence[str]]
    ) -> str | None:
        numbers: dict[str, tuple[Want, Sequence[str]]] = {}
        for field, names in self.mentions.items():
            for name in names:
                if field.want in ("key", "time", "flag") or name not in samples:
                    continue
                if isinstance(field.mapping, str):
                    numbers[name] = field.want, samples[name]
                elif spellings.content(samples[name]) in ("whole", "number"):
                    numbers.setdefault(name, (operand_want(field), samples[name]))
        mark = spellings.decimal_mark(list(numbers.values()))
        if not mark:
            section = self.request.section
            spellings.refuse_ambiguous_numbers(numbers, sheet.delimiter, saved.name, section)
        return mark


def operand_want(field: Field) -> Want:
    """What a number in `field`'s expression is taken for."""
    return "count" if field.want in ("whole", "count") else "number"
