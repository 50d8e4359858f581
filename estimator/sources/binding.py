"""Binding fields to a relation: their types, their spellings, and the SQL that converts them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from estimator.errors import SettingsError
from estimator.settings.source import Expression
from estimator.sources.fields import Field, Kind, Reading, Request
from estimator.sources.spellings import SAMPLE_ROWS, time_spelling
from estimator.sources.zones import offsets
from estimator.storage import Database, QueryError, Sql

_POSTGRES_TYPES = {  # by their numbers, which is all that its driver gives
    "16": "boolean",
    "20": "bigint",
    "21": "smallint",
    "23": "integer",
    "25": "varchar",
    "700": "real",
    "701": "double",
    "1043": "varchar",
    "1082": "date",
    "1114": "timestamp",
    "1184": "timestamp with time zone",
    "1700": "decimal",
}
_KINDS: dict[Kind, str] = {
    "text": r"varchar(\(\d+\))?",
    "integer": r"u?(tiny|small|big|huge)int|u?integer",
    "float": r"float|real|double",
    "decimal": r"decimal(\(.*\))?",
    "boolean": r"boolean",
    "date": r"date",
    "wall": r"timestamp(_[mn]?s|\(\d+\))?",
    "instant": r"timestamp(\(\d+\))? with time zone|timestamptz_ns",
}
# A test such as action = 'view' cannot fail, and TRY would double its cost.
_PLAIN_TEST = re.compile(
    r"""[(\s]*(\w+|"[^"]+")\s*"""
    r"((=|<>|!=)\s*'[^']*'|[<>]=?\s*\d+|IN\s*\(('[^']*'[,\s]*)+|IS (NOT )?NULL)[)\s]*",
    re.IGNORECASE,
)
NUMERIC = ("integer", "float", "decimal")


@dataclass(frozen=True)
class Rows:
    """A relation, and how each field is read from it."""

    relation: Sql
    readings: tuple[Reading, ...]
    form: str  # "table", "csv", "json" or "parquet"

    def __getitem__(self, name: str) -> Reading:
        return next(reading for reading in self.readings if reading.field.name == name)


def describe(
    database: Database, relation: Sql, values: Sql | None = None
) -> list[tuple[str, Kind]]:
    """The names and kinds of a relation's columns, or of `values` over it."""
    result = database.result("sources/describe", relation=relation, values=values)
    columns = [(column[0], str(column[1]).lower()) for column in result.cursor.description or ()]
    result.all()
    return [(name, _kind(_POSTGRES_TYPES.get(code, code))) for name, code in columns]


def _kind(type_name: str) -> Kind:
    return next((k for k, pattern in _KINDS.items() if re.fullmatch(pattern, type_name)), "other")


def computed(database: Database, relation: Sql, field: Field, sql: str) -> Reading:
    """A field that is an expression."""
    if re.search(r"\)\s*over\s*\(", sql, re.IGNORECASE):
        raise SettingsError(
            f"{field.setting} uses a window function, whose result would depend on which rows a "
            "run happens to read. Compute it in source.query, or in the table."
        )
    value = Sql(f"({sql}\n)")  # the new line ends any comment
    try:
        ((_, kind),) = describe(database, relation, value)
    except QueryError as error:
        raise bad_expression(field, error.cause) from None
    # PostgreSQL has no TRY, and the others allow no subquery in it.
    can_try = database.dialect != "postgresql" and not re.search(r"\bselect\b", sql, re.I)
    return Reading(field, value, kind, may_fail=can_try and not _PLAIN_TEST.fullmatch(sql))


def bad_expression(field: Field, cause: str) -> SettingsError:
    sql = field.mapping.sql if isinstance(field.mapping, Expression) else field.mapping
    return SettingsError(f"Correct the sql of {field.setting}, {sql}. It fails with: {cause}.")


def checked(reading: Reading, place: str) -> Reading:
    """Refuse a column whose type cannot hold what is wanted of it."""
    want, kind = reading.field.want, reading.kind
    if want == "key":
        return reading
    if kind == "boolean" if want == "time" else kind in ("date", "wall", "instant"):
        holds = "true and false" if kind == "boolean" else "times"
        raise SettingsError(
            f"In {place}, {reading.field.setting} holds {holds}, not "
            f"{'times' if want == 'time' else 'numbers'}. Map another column."
        )
    if kind == "other":  # such as an enum or JSON: its text may still do
        return replace(reading, value=Sql(f"CAST({reading.value} AS VARCHAR)"), kind="text")
    return reading


def spelt(database: Database, relation: Sql, reading: Reading) -> Reading:
    """Learn from a sample how a time that is text or a number is written."""
    if reading.field.want != "time" or reading.kind not in ("text", *NUMERIC):
        return reading
    sample = database.rows("sources/sample", relation=relation, reading=reading, rows=SAMPLE_ROWS)
    spelling = time_spelling([row.value for row in sample])
    if reading.kind != "text" and spelling.form not in ("serial", "compact"):
        spelling = time_spelling([])
    return replace(reading, spelling=spelling)


def date_orders(
    database: Database, relation: Sql, reading: Reading, request: Request, places: Sequence[str]
) -> dict[int, str]:
    """For each file, whether 01/02/2024 is day or month first, as its other dates show."""
    if request.location.date_order or not reading.spelling.needs_order:
        return {}
    orders = {}
    is_table = not request.location.path
    surveys = database.rows(
        "sources/date_orders", relation=relation, reading=reading, is_table=is_table
    )
    for survey in surveys:
        if survey.day_first and survey.month_first:
            raise SettingsError(
                f'{places[survey.file_number]} has both "{survey.day_first}" and '
                f'"{survey.month_first}". Correct one, or set date_order = "dmy" or "mdy" under '
                f"[{request.section}] to reject the other."
            )
        if survey.unclear and not (survey.day_first or survey.month_first):
            raise SettingsError(
                f'{places[survey.file_number]} has the date "{survey.unclear}", and none that '
                'tells the day from the month. Set date_order = "dmy", "mdy" or "ymd" under '
                f"[{request.section}]."
            )
        order = "mdy" if survey.month_first else "dmy" if survey.day_first else "either"
        orders[survey.file_number] = order
    return orders


def converted(
    database: Database, relation: Sql, readings: Sequence[Reading], request: Request
) -> Sql:
    """`relation`, which has each reading's raw column, with its converted columns too."""
    return database.render(
        "sources/converted",
        relation=relation,
        readings=readings,
        offsets=offsets(request.zone),
        day_offsets=offsets(request.day_zone),
    )


def typed(database: Database, rows: Rows, request: Request, where: Sql | None = None) -> Sql:
    mapped = database.render(
        "sources/mapped",
        relation=rows.relation,
        readings=rows.readings,
        form=rows.form,
        where=where,
    )
    return converted(database, mapped, rows.readings, request)
