"""What is wanted of a source, what it offers, and the two bound together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from estimator.settings import source
from estimator.sources.spellings import Spelling, Want
from estimator.storage import Sql, identifier

# A wall time names no zone. "nothing" is an optional column that is absent.
Kind = Literal[
    "text", "integer", "float", "decimal", "boolean", "date", "wall", "instant", "list", "other",
    "uuid", "nothing",
]  # fmt: skip
UNSEEN = Spelling()


class Field(NamedTuple):
    name: str  # of the column that it becomes
    setting: str  # for messages
    want: Want
    mapping: source.Mapping
    optional: bool = False
    ends_day: bool = False  # a bare date stands for the end of that day

    @property
    def sql(self) -> str:
        return self.mapping.sql if isinstance(self.mapping, source.Expression) else ""


class Wanted(NamedTuple):
    fields: tuple[Field, ...]
    location: source.Location
    section: str
    zone: str = "UTC"  # of times that name none
    day_zone: str = "UTC"  # of dates with no time
    needs_hours: bool = False


class Column(NamedTuple):
    name: str
    sql: Sql
    kind: Kind = "text"
    spelling: Spelling | None = None  # only where a file gives the column no type
    key: str | int | None = (
        None  # its JSON key or CSV place; None in a typed file or a folder's name
    )


class Layout(NamedTuple):
    """How rows are stored. Files that share a layout are read by one scan."""

    form: Literal["table", "csv", "json", "parquet"]
    columns: tuple[Column, ...] = ()
    style: str = ""  # CSV: "unquoted", "quoted" or "tidy". JSON: its format. Parquet: its schema
    gzipped: bool = False
    delimiter: str = ""
    width: int = 0
    has_header: bool = False
    may_end_empty: bool = False  # so one more cell, even an empty one, shows a shifted line
    decimal: str | None = None


class Relation(NamedTuple):
    sql: Sql
    layout: Layout
    header: Sequence[str]  # every column's name, mapped or not
    places: Mapping[int, str]  # by file number, for messages

    @property
    def place(self) -> str:
        return next(iter(self.places.values()))


@dataclass(frozen=True)
class Bound:
    """A field, and the column or expression that gives it."""

    field: Field
    value: Sql
    kind: Kind = "text"
    spelling: Spelling = UNSEEN
    marks: tuple[str, str] = (".", ",")  # see spellings.marks
    is_cell: bool = False  # text of a CSV file, which may be padded or spell "nothing"
    may_fail: bool = False

    @property
    def column(self) -> Sql:
        return identifier(self.field.name)

    @property
    def raw(self) -> Sql:
        return self.stage("raw")

    @property
    def tried(self) -> Sql:
        return Sql(f"TRY({self.value})") if self.may_fail else self.value

    def stage(self, name: str) -> Sql:
        return identifier(f"{self.field.name}_{name}")


class Rows(NamedTuple):
    """All that sql/sources/typed.sql needs."""

    relation: Relation
    fields: dict[str, Bound]
    date_order: Sql
