"""Binding fields to a relation's columns: their types and their spellings."""

import re
from dataclasses import replace

from estimator.errors import SettingsError
from estimator.sources.dates import date_order
from estimator.sources.expressions import (
    Operand,
    bad_expression,
    mentions,
    operand_name,
    operand_want,
    typings,
)
from estimator.sources.fields import Bound, Column, Field, Kind, Relation, Rows, Wanted
from estimator.sources.names import find_column, no_such_column
from estimator.sources.spellings import SAMPLE_ROWS, content, filled, marks, time_spelling
from estimator.sources.zones import offsets
from estimator.storage import Database, QueryError, Sql, identifier
from estimator.storage.templates import literal

NOTHING = Sql("CAST(NULL AS VARCHAR)")
NUMERIC = ("integer", "float", "decimal")

# By a type's name, or by its number, which is all that PostgreSQL's driver gives.
_KINDS: dict[Kind, str] = {
    "list": r".*\]|array.*|10(0[0-9]|1[456]|2[12])|1231|2951",
    "text": r"varchar(\(\d+\))?|25|1043",
    "integer": r"u?(tiny|small|big|huge)int|u?integer|2[013]",
    "float": r"float|real|double|70[01]",
    "decimal": r"decimal(\(.*\))?|1700",
    "boolean": r"boolean|16",
    "date": r"date|1082",
    "wall": r"timestamp(_[mn]?s|\(\d+\))?|1114",
    "instant": r"timestamp(\(\d+\))? with time zone|timestamptz_ns|1184",
}
# A test such as action = 'view' cannot fail, and TRY would double its cost.
_PLAIN_TEST = re.compile(
    r"""[(\s]*(\w+|"[^"]+")\s*"""
    r"((=|<>|!=)\s*'[^']*'|[<>]=?\s*\d+|IN\s*\(('[^']*'[,\s]*)+|IS (NOT )?NULL)[)\s]*",
    re.IGNORECASE,
)
# All that engines other than DuckDB read as text.
_PLAIN_TEXT = re.compile(
    r"\d{4}-\d\d-\d\d([ T]\d\d:[\d:.]+ ?(Z|UTC|[+-][\d:]+)?)?|[-+]?\d*\.?\d*(e[-+]?\d+)?"
    r"|true|false|t|f",
    re.IGNORECASE,
)


def describe(database: Database, relation: Sql, values: str = "*") -> list[Column]:
    """The columns of a relation, or of `values` over it."""
    result = database.result(Sql(f"SELECT {values} FROM {relation} LIMIT 0"))
    types = [(column[0], str(column[1]).lower()) for column in result.cursor.description or ()]
    result.all()
    return [Column(name, identifier(name), _kind(type_name)) for name, type_name in types]


def _kind(type_name: str) -> Kind:
    return next((k for k, pattern in _KINDS.items() if re.fullmatch(pattern, type_name)), "other")


def sample(database: Database, relation: Sql, value: Sql, test: str = "IS NOT NULL") -> list[str]:
    """The first few values that pass `test`, as text."""
    values = f"SELECT CAST({value} AS VARCHAR) AS value FROM {relation}"
    query = f"SELECT value FROM ({values}) AS sample WHERE value {test} LIMIT {SAMPLE_ROWS}"
    return [row.value for row in database.rows(Sql(query))]


def select(database: Database, name: str, rows: Rows, wanted: Wanted, **values: object) -> Sql:
    """Render a statement that includes sql/sources/typed.sql, and define the macros it calls."""
    zones = {zone: offsets(zone) for zone in (wanted.zone, wanted.day_zone)}
    if database.dialect == "duckdb":
        database.execute("sources/text")
        if changing := {zone: table for zone, table in zones.items() if table[1:]}:
            database.execute("sources/zones", zones=changing)
    values = {"ranges": None, "zone": wanted.zone, "day_zone": wanted.day_zone, **values}
    return database.render(name, rows=rows, form=rows.relation.layout.form, zones=zones, **values)


def bind(database: Database, relation: Relation, wanted: Wanted) -> Rows:
    binder = _Binder(database, relation, wanted)
    fields = {field.name: binder.bound(field) for field in wanted.fields}
    order = literal(wanted.location.date_order)
    every = [*fields.values(), *binder.operands.values()]
    unclear = [binder.value(bound) for bound in every if bound.spelling.needs_order]
    if unclear and not wanted.location.date_order and database.dialect == "duckdb":
        order = date_order(database, binder.with_operands(), unclear, wanted.section)
    return Rows(binder.with_operands(order), fields, order)


class _Binder:
    def __init__(self, database: Database, relation: Relation, wanted: Wanted) -> None:
        self.database, self.relation, self.wanted = database, relation, wanted
        self.layout, self.place = relation.layout, relation.place
        self.operands: dict[Operand, Bound] = {}

    def bound(self, field: Field) -> Bound:
        if field.sql:
            return self._checked(self._computed(field), None)
        if column := self._column(str(field.mapping)):
            return self._checked(self._plain(field, column), column)
        if field.optional:
            return Bound(field, NOTHING, "nothing")
        raise no_such_column(field.setting, str(field.mapping), self.relation.header, self.place)

    def value(self, bound: Bound) -> Sql:
        return Sql(f"TRY({bound.value})") if bound.may_fail else bound.value

    def with_operands(self, order: Sql | None = None) -> Relation:
        """Until the order of day and month is known, any will do to learn types and spellings."""
        if not self.operands:
            return self.relation
        order = order or literal(self.wanted.location.date_order or "dmy")
        values = {"relation": self.relation.sql, "operands": self.operands, "order": order}
        return self.relation._replace(sql=self.database.render("sources/operands", **values))

    def _column(self, name: str) -> Column | None:
        columns = self.layout.columns
        index = find_column(name, [column.name for column in columns], self.place)
        return None if index is None else columns[index]

    def _plain(self, field: Field, column: Column) -> Bound:
        decimals = marks(field.want, self.layout.decimal, self.layout.delimiter)
        bound = Bound(
            field, column.sql, column.kind, marks=decimals, is_cell=self.layout.form == "csv"
        )
        return replace(bound, spelling=column.spelling) if column.spelling else bound

    def _computed(self, field: Field) -> Bound:
        if re.search(r"\)\s*over\s*\(|\bunnest\s*\(", field.sql, re.IGNORECASE):
            raise SettingsError(
                f"{field.setting} uses a window function or unnest, but a mapping gives one value "
                "for each row, from that row alone. Compute it in source.query, or in the table."
            )
        found = [] if self.layout.form == "table" else mentions(self.database, field)
        columns = {mention: column for mention in found if (column := self._column(mention.name))}
        known, causes = self.operands, []
        if any(column.spelling for column in columns.values()):
            self.database.execute("sources/text")
        for sql, operands in typings(field, columns):
            self.operands = {
                each: self._operand(field, *each) for each in sorted(operands, key=str)
            } | known
            value = Sql(f"({sql}\n)" if "--" in sql else f"({sql})")
            try:
                (result,) = describe(self.database, self.with_operands().sql, value)
            except QueryError as error:
                causes.append(error.cause)
                continue
            # strptime gives a timestamp even where its format has no time of day.
            if (
                result.kind == "wall"
                and re.match(r"\s*(try_)?strptime\b", sql, re.IGNORECASE)
                and time_spelling([], sql).days_only
            ):
                value, result = Sql(f"CAST({value} AS DATE)"), result._replace(kind="date")
            # PostgreSQL has no TRY, and the others allow no subquery in it.
            can_try = self.database.dialect != "postgresql" and not re.search(
                r"\bselect\b", sql, re.IGNORECASE
            )
            bound = self._plain(field, result._replace(sql=value))
            return replace(
                bound, is_cell=False, may_fail=can_try and not _PLAIN_TEST.fullmatch(field.sql)
            )
        for mention in found:
            if mention not in columns and self.layout.form != "parquet":
                raise no_such_column(field.setting, mention.name, self.relation.header, self.place)
        raise bad_expression(field, causes[0])

    def _operand(self, field: Field, column: Column, type_name: str) -> Bound:
        inner = Field(
            operand_name(column, type_name), column.name, operand_want(field), column.name
        )
        return self._plain(inner, column)

    def _checked(self, bound: Bound, column: Column | None) -> Bound:
        """Refuse a column that cannot hold what is wanted, and learn how its times are written."""
        field, kind = bound.field, bound.kind
        if kind == "list" or bound.spelling.content == "list":
            raise SettingsError(
                f"In {self.place}, {field.setting} holds lists. For one row an item, unnest them in "
                "source.query, as in SELECT ts, unnest(ads) AS ad FROM 'events.jsonl'. Or map an "
                "expression that gives one value."
            )
        if field.want == "key":
            return bound
        if kind == "boolean" if field.want == "time" else kind in ("date", "wall", "instant"):
            holds = "true and false, not times" if kind == "boolean" else "times, not numbers"
            raise SettingsError(
                f"In {self.place}, {field.setting} holds {holds}. Map another column."
            )
        time_format = self.wanted.location.time_format if field.want == "time" else None
        if kind == "other" or (time_format and kind in NUMERIC):  # an enum's text may still do
            text = Sql(f"regexp_replace(CAST({bound.value} AS VARCHAR), '[.]0$', '')")
            bound = replace(bound, value=text, kind="text")
        if bound.kind == "text" and self.database.dialect != "duckdb":
            self._refuse_spelt(bound, time_format)
        if field.want != "time" or bound.kind not in ("text", *NUMERIC):
            return bound
        spelling = column and column.spelling
        spelling = spelling or time_spelling(self._sample(bound), time_format)
        # A spreadsheet saves midnight as a bare date, and the first rows may all be at midnight.
        if spelling.days_only and spelling.form == "serial":
            spelling = spelling._replace(
                days_only=not self._sample(bound, "LIKE '%.%' AND value NOT LIKE '%.0'")
            )
        elif spelling.days_only and spelling.form == "text" and self.wanted.needs_hours:
            spelling = spelling._replace(days_only=not self._sample(bound, "LIKE '%:%'"))
        return replace(bound, spelling=spelling)

    def _sample(self, bound: Bound, test: str = "IS NOT NULL") -> list[str]:
        return sample(self.database, self.with_operands().sql, self.value(bound), test)

    def _refuse_spelt(self, bound: Bound, time_format: str | None) -> None:
        values = filled(self._sample(bound))
        spelt = [v for v in values if not _PLAIN_TEXT.fullmatch(v) and content([v]) != "text"]
        if time_format or 20 * len(spelt) > len(values):
            raise SettingsError(
                f'In {self.place}, {bound.field.setting} holds text such as "{next(iter(spelt + values), "")[:40]}". Outside '
                "DuckDB, text must be ISO 8601 or a plain number, and time_format does not apply. "
                f'Convert it in that engine\'s SQL: {bound.field.name} = {{ sql = "..." }}.'
            )
