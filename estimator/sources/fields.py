"""What is asked of a source, and how each field is found in it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from estimator.errors import SettingsError
from estimator.settings.source import Location, Mapping
from estimator.storage import Sql

# A count is a number that is usually whole, and a share one that may be a percentage.
Want = Literal["key", "time", "whole", "count", "number", "share", "flag"]
Kind = Literal[
    "text", "integer", "float", "decimal", "boolean", "date", "wall", "instant", "other", "nothing"
]  # a wall time names no zone; "nothing" is an optional column that is absent
Separator = Literal["thousands", "decimal"] | None


class Field(NamedTuple):
    name: str  # of the column that it becomes
    setting: str  # for messages
    want: Want
    mapping: Mapping
    optional: bool = False
    ends_day: bool = False  # a bare date stands for the end of that day


@dataclass(frozen=True)
class Request:
    fields: tuple[Field, ...]
    location: Location
    section: str
    zone: ZoneInfo  # of times that name none
    day_zone: ZoneInfo  # of dates with no time


class TimeSpelling(NamedTuple):
    """How most of a column's times are written. The others are read too, only more slowly."""

    form: Literal["zoned", "naive", "day", "epoch", "serial", "compact", "other"] = "other"
    days_only: bool = False
    needs_order: bool = False
    digits: int = 0


class Separators(NamedTuple):
    """What the mark in 1.234 and in 1,234 means; None where that cannot be told."""

    point: Separator = "decimal"
    comma: Separator = "thousands"


@dataclass(frozen=True)
class Reading:
    """A field, bound to one source's columns."""

    field: Field
    value: Sql
    kind: Kind = "text"
    is_cell: bool = False  # text of a CSV file, which may be padded or spell "nothing"
    is_plain: bool = False  # see saved.Traits
    may_fail: bool = False
    spelling: TimeSpelling = TimeSpelling()  # noqa: RUF009  immutable
    separators: Separators = Separators()  # noqa: RUF009
    date_order: str | None = None

    def column(self, stage: str = "") -> Sql:
        return Sql(f'"{self.field.name}{"_" if stage else ""}{stage}"')


@lru_cache(maxsize=4096)
def simplified(name: str) -> str:
    """Letter case, spaces, hyphens and underscores do not tell names apart."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(name: str, columns: Sequence[str], place: str) -> int | None:
    """Where `name` is among `columns`. Its exact spelling wins over a looser one."""
    for same in (str, simplified):
        found = [index for index, column in enumerate(columns) if same(column) == same(name)]
        if len(found) > 1:
            raise SettingsError(
                f'{place} has {len(found)} columns named "{name}". Rename or remove all but one.'
            )
        if found:
            return found[0]
    return None


def nearest(name: str, columns: Iterable[str], cutoff: float) -> str | None:
    spellings = {simplified(column): column for column in columns}
    matches = get_close_matches(simplified(name), spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None


def locate(field: Field, columns: Sequence[str], place: str) -> int | None:
    """The column that `field` names, or None where it may be absent and is."""
    name = str(field.mapping)
    found = find_column(name, columns, place)
    if found is not None:
        return found
    if not field.optional:
        raise no_such_column(field, name, columns, place)
    # Passing over a misspelt "max_shares" would drop a limit without a word.
    if near := nearest(name, columns, cutoff=0.85):
        raise SettingsError(f'{place} has a column "{near}". Rename it to {name}, or remove it.')
    return None


def no_such_column(field: Field, name: str, columns: Sequence[str], place: str) -> SettingsError:
    named = [column[:40] for column in columns if column]
    if near := nearest(name, named, cutoff=0.6):
        advice = f'Did you mean "{near}"?'
    else:
        more = ", ..." if len(named) > 20 else ""
        advice = f"Its columns are: {', '.join(named[:20]) or 'none'}{more}."
    return SettingsError(f'{place} has no column "{name}", which {field.setting} needs. {advice}')
