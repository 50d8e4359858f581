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
from estimator.sources.fields import UNSEEN, Bound, Column, Field, Kind, Relation, Rows, Wanted
from estimator.sources.names import find_column, no_such_column
from estimator.sources.spellings import (
    SAMPLE_ROWS,
    Spelling,
    content,
    filled,
    has_clock,
    marks,
    time_spelling,
)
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
    "uuid": r"uuid|2950",
    "date": r"date|1082",
    "wall": r"timestamp(_[mn]?s|\(\d+\))?|1114",
    "instant": r"timestamp(\(\d+\))? with time zone|timestamptz_ns|1184",
}
_MANY_ROWS = re.compile(r"\)\s*over\s*\(|\bunnest\s*\(", re.IGNORECASE)
_SUBQUERY = re.compile(r"\bselect\b", re.IGNORECASE)
_STRPTIME = re.compile(r"\s*(try_)?strptime\b", re.IGNORECASE)  # a timestamp, even of a date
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


def select(database: Database, name: str, rows: Rows, wanted: Wanted, **values: object) -> Sql:
    """Render a statement that includes sql/sources/typed.sql, and define the macros it calls."""
    layout = rows.relation.layout
    zones = {zone: offsets(zone) for zone in (wanted.zone, wanted.day_zone)}
    has_text = any(column.spelling for column in layout.columns) or any(
        bound.kind == "text" and bound.field.want != "key" for bound in rows.fields.values()
    )
    if database.dialect == "duckdb":
        if has_text or wanted.section == "arms":
            database.execute("sources/text")
        if changing := {zone: table for zone, table in zones.items() if table[1:]}:
            database.execute("sources/zones", zones=changing)
    values = {"ranges": None, "among": None, "form": layout.form, "has_text": has_text, **values}
    return database.render(name, rows=rows, wanted=wanted, zones=zones, **values)


def bind(database: Database, relation: Relation, wanted: Wanted) -> Rows:
    binder = _Binder(database, relation, wanted)
    fields = {field.name: binder.bound(field) for field in wanted.fields}
    order = literal(wanted.location.date_order)
    every = [*fields.values(), *binder.operands.values()]
    unclear = [bound.tried for bound in every if bound.spelling.needs_order]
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
            return self._checked(self._computed(field))
        if column := self._column(str(field.mapping)):
            return self._checked(self._plain(field, column))
        if field.optional:
            return Bound(field, NOTHING, "nothing")
        raise no_such_column(field.setting, str(field.mapping), self.relation.header, self.place)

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
        is_cell = self.layout.form == "csv" and not field.sql
        return Bound(field, column.sql, column.kind, column.spelling or UNSEEN, decimals, is_cell)

    def _computed(self, field: Field) -> Bound:
        if _MANY_ROWS.search(field.sql) and not _SUBQUERY.search(field.sql):
            raise SettingsError(
                f"{field.setting} uses a window function or unnest, but a mapping gives one value "
                f"for each row, from that row alone. Compute it in {self.wanted.section}.query, or "
                "in the table."
            )
        result = self._typed(field)
        if result.kind == "wall" and _STRPTIME.match(field.sql) and not has_clock(field.sql):
            result = result._replace(sql=Sql(f"CAST({result.sql} AS DATE)"), kind="date")
        # PostgreSQL has no TRY, and the others allow no subquery in it.
        can_try = self.database.dialect != "postgresql" and not _SUBQUERY.search(field.sql)
        may_fail = can_try and not _PLAIN_TEST.fullmatch(field.sql)
        return replace(self._plain(field, result), may_fail=may_fail)

    def _typed(self, field: Field) -> Column:
        """The first typing of an expression's columns that the engine accepts."""
        found = [] if self.layout.form == "table" else mentions(self.database, field)
        columns = {each: column for each in found if (column := self._column(each.name))}
        for mention, column in columns.items():
            if column.spelling and column.spelling.days_only:
                columns[mention] = column._replace(spelling=self._hours(self._plain(field, column)))
        if any(column.spelling for column in columns.values()):
            self.database.execute("sources/text")
        known, causes = self.operands, []
        for sql, operands in typings(field, columns):
            self.operands = dict(known)
            for column, type_name in sorted(operands, key=str):
                inner = Field(operand_name(column, type_name), "", operand_want(field), column.name)
                self.operands.setdefault((column, type_name), self._plain(inner, column))
            value = Sql(f"({sql}\n)" if "--" in sql else f"({sql})")
            try:
                return describe(self.database, self.with_operands().sql, value)[0]._replace(
                    sql=value
                )
            except QueryError as error:
                causes.append(error.cause)
        for mention in found:
            if mention not in columns and self.layout.form != "parquet":
                raise no_such_column(field.setting, mention.name, self.relation.header, self.place)
        raise bad_expression(field, causes[0])

    def _checked(self, bound: Bound) -> Bound:
        """Refuse a column that cannot hold what is wanted, and learn how its times are written."""
        want, kind = bound.field.want, bound.kind
        holds = f"In {self.place}, {bound.field.setting} holds"
        if kind == "list" or bound.spelling.content == "list":
            raise SettingsError(
                f"{holds} lists. To get a row for each item, unnest them in "
                f"{self.wanted.section}.query, as in SELECT ts, unnest(ads) AS ad FROM "
                "'log.jsonl'. Or map an sql that gives one value."
            )
        if want == "key":
            return bound
        if kind == "boolean" if want == "time" else kind in ("date", "wall", "instant"):
            what = "true and false, not times" if kind == "boolean" else "times, not numbers"
            raise SettingsError(f"{holds} {what}. Map another column.")
        time_format = self.wanted.location.time_format if want == "time" else None
        # An enum's text may still do.
        if kind in ("other", "uuid") or (time_format and kind in NUMERIC):
            text = Sql(f"regexp_replace(CAST({bound.value} AS VARCHAR), '[.]0$', '')")
            bound = replace(bound, value=text, kind="text")
        if bound.kind == "text" and self.database.dialect != "duckdb":
            values = filled(self._sample(bound))
            spelt = [v for v in values if not _PLAIN_TEXT.fullmatch(v) and content([v]) != "text"]
            if time_format or 20 * len(spelt) > len(values):
                raise SettingsError(
                    f'{holds} values such as "{[*spelt, *values, ""][0][:40]}". Outside DuckDB, '
                    "text must be ISO 8601 or a plain number, and time_format does not apply. "
                    f'Convert them in that engine\'s SQL: {bound.field.name} = {{ sql = "..." }}.'
                )
        if want != "time" or bound.kind not in ("text", *NUMERIC):
            return bound
        if bound.spelling is UNSEEN:
            bound = replace(bound, spelling=time_spelling(self._sample(bound), time_format))
        return replace(bound, spelling=self._hours(bound))

    def _hours(self, bound: Bound) -> Spelling:
        """A spreadsheet saves midnight as a bare date, and a sample may hold only midnights."""
        spelling = bound.spelling
        if spelling.days_only and spelling.form == "serial":
            test = "CASE WHEN value LIKE '%.%' THEN rtrim(value, '0') NOT LIKE '%.' END"
        elif spelling.days_only and spelling.form == "text" and self.wanted.needs_hours:
            test = "value LIKE '%:%'"
        else:
            return spelling
        return spelling._replace(days_only=not self._sample(bound, test))

    def _sample(self, bound: Bound, test: str = "value IS NOT NULL") -> list[str]:
        values = f"SELECT CAST({bound.tried} AS VARCHAR) AS value FROM {self.with_operands().sql}"
        query = f"SELECT value FROM ({values}) AS sample WHERE {test} LIMIT {SAMPLE_ROWS}"
        return [row.value for row in self.database.rows(Sql(query))]
