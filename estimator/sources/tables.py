"""Reading a table or a query, on any engine."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from estimator.errors import EstimatorError
from estimator.settings.source import Location
from estimator.sources.binding import NUMERIC, bind, describe
from estimator.sources.fields import Bound, Field, Layout, Relation, Rows, Wanted
from estimator.sources.names import find_column
from estimator.sources.queries import Query, parse_query
from estimator.sources.zones import offsets
from estimator.storage import Database, QueryError, Sql, identifier
from estimator.storage.templates import literal
from estimator.storage.warehouse import Pieces, warehouse_of

Span = tuple[datetime | None, datetime | None]
Range = tuple[object, object]  # half-open; None is unbounded

_NAME_PART = re.compile(r'"((?:[^"]|"")+)"|([^.]+)')
_INTEGER = re.compile(r"-?[0-9]{1,19}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SERIAL_EPOCH = 25_569  # the spreadsheet's number for 1970-01-01
_FIRST_EPOCH = 10**8  # see sql/sources/values.sql
# Outside these, a time is a placeholder such as 0001-01-01 or 9999-12-31.
EARLIEST, LATEST = datetime(1000, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)
# The first `:since`. Every database has this time, and in every zone it follows 1970-01-01.
BEGINNING = datetime(1970, 1, 3, tzinfo=UTC)
_FIRST_LOOK_ROWS = 200_000


def end_of_time() -> datetime:
    """For an `:until` that should leave nothing out. Some databases stop at 2038."""
    return datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=2)


def open_table(
    database: Database, location: Location, section: str, fields: Sequence[Field] | None = None
) -> Relation:
    """All its rows; or with no `fields`, which is for a first look, enough of them."""
    if not (query := query_of(database, location, section, fields or ())):
        return _opened(database, _table_name(database, location.table or ""), location, section)
    statement = query.between(BEGINNING, end_of_time())
    with _readable(_place(location, section), section):
        relation, _ = _run(database, statement, None if fields else _FIRST_LOOK_ROWS)
    return _opened(database, relation, location, section)


def open_query(database: Database, wanted: Wanted, statement: Pieces) -> tuple[Relation, bool]:
    """And whether it is known to have no rows."""
    with _readable(_place(wanted.location, wanted.section), wanted.section):
        relation, is_empty = _run(database, statement)
    return _opened(database, relation, wanted.location, wanted.section), is_empty


def query_of(
    database: Database, location: Location, section: str, fields: Sequence[Field]
) -> Query | None:
    """None for a table that our own SQL can name."""
    if location.query:
        return parse_query(location.query, section)
    if not (warehouse := warehouse_of(database)):
        return None
    parts = _NAME_PART.findall((location.table or "").strip().replace("`", ""))
    name = [q.replace('""', '"') or bare for q, bare in parts]
    place = _place(location, section)
    with _readable(place, section):
        columns = warehouse.columns(*name)
    names, mapped = list(columns), {}
    for field in fields:
        at = None if field.sql else find_column(str(field.mapping), names, place)
        mapped[field.name] = None if at is None else names[at]
    used = dict.fromkeys(name for name in mapped.values() if name)
    # Warehouses bill by the column. An error about a missing one lists the others.
    is_known = section != "arms" and mapped and all(mapped.values())
    text = f"SELECT {', '.join(map(warehouse.quote, used)) if is_known else '*'}"
    text += f" FROM {warehouse.quote(*name)}"
    # A column of SQLite's may hold numbers or any text, whatever its type.
    if (time := mapped.get("time")) and columns[time] and warehouse.backend != "sqlite":
        text += f" WHERE {warehouse.quote(time)} >= :since AND {warehouse.quote(time)} < :until"
    return parse_query(text, section)


def _run(database: Database, statement: Pieces, most: int | None = None) -> tuple[Sql, bool]:
    if warehouse := warehouse_of(database):
        fetched = warehouse.fetch(statement, most)
        return Sql(f"({fetched.sql}) AS source"), not fetched.rows
    text = "".join(piece if isinstance(piece, str) else literal(piece) for piece in statement)
    return Sql(f"(\n{text}\n) AS source"), False


def _opened(database: Database, relation: Sql, location: Location, section: str) -> Relation:
    place = _place(location, section)
    with _readable(place, section):
        columns = tuple(describe(database, relation))
    layout = Layout("table", columns, decimal=location.decimal)
    return Relation(relation, layout, [column.name for column in columns], {0: place})


def _place(location: Location, section: str) -> str:
    return f"{section}.query" if location.query else f"Table {location.table}"


@contextmanager
def _readable(place: str, section: str) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        raise EstimatorError(
            f"{place} cannot be read. Check its spelling, and that it is in the database that "
            f"{section}.database or else database names. {error}"
        ) from None


def _table_name(database: Database, name: str) -> Sql:
    parts = _NAME_PART.findall(name.strip())
    exact = identifier(*(quoted.replace('""', '"') or bare for quoted, bare in parts))
    folded = identifier(*(quoted.replace('""', '"') or bare.lower() for quoted, bare in parts))
    if database.dialect != "postgresql" or exact == folded:
        return exact
    (found,) = database.row(Sql(f"SELECT to_regclass({literal(str(exact))})"))
    return exact if found else folded


def table_rows(database: Database, wanted: Wanted) -> Rows:
    known: dict[Wanted, Rows] = database.connection.info.setdefault(__name__, {})
    if wanted not in known:
        is_first_look = all(field.optional for field in wanted.fields)
        fields = None if is_first_look else wanted.fields
        relation = open_table(database, wanted.location, wanted.section, fields)
        known[wanted] = bind(database, relation, wanted)
    return known[wanted]


class Among(NamedTuple):
    """The only impression ids to read: a list or a query."""

    ids: object
    is_text: bool = True  # or else of the column's own type, so that its index is used


def among(impression: Bound, ids: Sequence[str] | Sql) -> Among:
    if isinstance(ids, Sql):
        return Among(ids)
    if impression.kind == "integer":
        numbers = (int(id_) for id_ in ids if _INTEGER.fullmatch(id_))
        return Among([number for number in numbers if abs(number) < 2**63], is_text=False)
    if impression.kind == "uuid":
        return Among([Sql(f"UUID '{id_}'") for id_ in ids if _UUID.fullmatch(id_)], is_text=False)
    return Among(list(ids), is_text=impression.kind != "text")


def raw_ranges(
    time: Bound, zones: Sequence[str], spans: Sequence[Span], timeless: bool
) -> list[Range] | None:
    """Ranges of the raw column that hold every wanted row, or None where it has no order.

    For instants they hold no other row.
    """
    form = time.spelling.form
    if time.kind == "text" or (timeless and time.kind in NUMERIC and form != "epoch"):
        return None
    bounds = [(_clamped(start or EARLIEST), _clamped(end or LATEST)) for start, end in spans]
    if form == "epoch":
        unreadable: list[Range] = [(None, _FIRST_EPOCH), (9 * 10**18, None)] if timeless else []
        return [piece for span in bounds for piece in _epoch_ranges(*span)] + unreadable
    wanted: list[Span] = [*bounds, *([(None, EARLIEST), (LATEST, None)] if timeless else [])]
    if time.kind == "instant":
        return list(wanted)
    shifts = [timedelta(seconds=offset.seconds) for zone in zones for offset in offsets(zone)]
    return [
        (
            start and _wall_value(time, start + min(shifts), math.floor),
            end and _wall_value(time, end + max(shifts), math.ceil),
        )
        for start, end in wanted
    ]


def _clamped(moment: datetime) -> datetime:
    return min(max(moment, EARLIEST), LATEST).astimezone(UTC)


def _epoch_ranges(start: datetime, end: datetime) -> list[Range]:
    """One for each of seconds, milliseconds, microseconds and nanoseconds."""
    ranges: list[Range] = []
    for unit in (1, 10**3, 10**6, 10**9):
        low = max(math.floor(start.timestamp()) - 1, 0 if unit == 1 else _FIRST_EPOCH) * unit
        high = min(math.ceil(end.timestamp()), 1000 * _FIRST_EPOCH) * unit
        if low < min(high, 2**63):
            ranges.append((low, high if high < 2**63 else None))
    return ranges


def _wall_value(time: Bound, wall: datetime, rounded: Callable[[float], int]) -> object:
    if time.kind == "wall":
        return wall.replace(tzinfo=None)
    days = rounded((wall - _EPOCH) / timedelta(days=1))
    if time.spelling.form == "serial":
        return days + _SERIAL_EPOCH
    day = date(1970, 1, 1) + timedelta(days=days)
    if time.kind == "date":
        return day
    return (day.year * 10_000 + day.month * 100 + day.day) * 10 ** (time.spelling.digits - 8)
