"""Expressions over a file's untyped columns.

Each column has the type that its sample shows, so `clicks > 0` sees a number. Where an expression
takes it as text it stays as written, so `campaign || ad_id` keeps 007.
"""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

from estimator.errors import SettingsError
from estimator.sources.fields import Column, Field
from estimator.sources.spellings import Want
from estimator.storage import Database, Sql, identifier
from estimator.storage.templates import literal

Operand = tuple[Column, str]  # and the type that it is given

_MOST_TRIES = 100
_NAME = re.compile(r'(?:"(?:[^"]|"")+"|[\w$]+)(?:\s*\.\s*(?:"(?:[^"]|"")+"|[\w$]+))*')
_LAMBDA_PARAMETER = re.compile(r"(\w+)\s*->\s*[^\s'>\d]|\blambda\s+(\w+)", re.IGNORECASE)
# What may stand beside a mention, which is written as "@". The first that is found decides.
_USES = {
    "text": r"\|\|\s*@|@\s*(\|\||->|IS\b|(AS\s+|::)(VARCHAR|TEXT|JSON))",
    "value": r"@\s*([-+*/%]|<(?!>)|>|BETWEEN)|([-+*/%<]|(?<!<)>|[<>]=)\s*@",
    "id": r"@\s*(=|<>|!=|(NOT\s+)?IN\b)[\s(]*[^\s(\d.-]|[^\d\s]\s*(=|<>|!=)\s*@",
}


class Mention(NamedTuple):
    start: int
    end: int
    name: str
    use: str | None


def bad_expression(field: Field, cause: str) -> SettingsError:
    return SettingsError(
        f"Correct the sql of {field.setting}, {field.sql}. It fails with: {cause}."
    )


def operand_want(field: Field) -> Want:
    """What a number in `field`'s expression is taken for."""
    return "count" if field.want in ("whole", "count") else "number"


def column_names(duck: Database, field: Field) -> list[str]:
    return [m.name for m in mentions(duck, field)] if field.sql else [str(field.mapping)]


def mentions(duck: Database, field: Field) -> list[Mention]:
    """Where the expression names columns, by DuckDB's parser."""
    sql, found = field.sql, set()
    parameters = {name for pair in _LAMBDA_PARAMETER.findall(sql) for name in pair}

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("class") == "COLUMN_REF" and node["column_names"][0] not in parameters:
            start = len(sql.encode()[: node["query_location"] - len("SELECT ")].decode())
            if name := _NAME.match(sql, start):
                marked = f"{sql[:start].replace('@', '')}@{sql[name.end() :].replace('@', '')}"
                uses = (use for use, beside in _USES.items() if re.search(beside, marked, re.I))
                found.add(Mention(*name.span(), ".".join(node["column_names"]), next(uses, None)))
        return node

    (text,) = duck.row(Sql(f"SELECT json_serialize_sql({literal('SELECT ' + sql)})::VARCHAR"))
    tree = json.loads(text, object_hook=note)
    if tree["error"]:
        raise bad_expression(field, tree["error_message"].partition("\n")[0])
    if [len(each["node"].get("select_list", ())) for each in tree["statements"]] != [1]:
        raise bad_expression(field, "it must be one expression")
    return sorted(found)


def operand_name(column: Column, type_name: str) -> str:
    return f"{column.name} ({column.key}) as {type_name.lower()}"


def typings(field: Field, columns: Mapping[Mention, Column]) -> Iterator[tuple[str, set[Operand]]]:
    """The expression over its columns, typed in each way that it may mean, the likeliest first."""
    choices = {column: _choices(field, column) for column in columns.values()}
    ranks = sorted(product(*(range(len(types)) for types in choices.values())), key=sum)
    for picks in ranks[:_MOST_TRIES]:
        picked = dict(zip(choices, picks, strict=True))
        sql, operands = field.sql, set()
        for mention, column in reversed(list(columns.items())):
            types = choices[column]
            type_name = types[picked[column]]
            is_time = column.spelling and column.spelling.content == "time"
            if mention.use == "value" or (mention.use == "id" and is_time):
                type_name = type_name or next(filter(None, types), None)
            elif mention.use:
                type_name = None
            name = f"read_id({column.sql})" if isinstance(column.key, int) else column.sql
            if type_name:
                operands.add((column, type_name))
                name = identifier(operand_name(column, type_name))
            sql = f"{sql[: mention.start]}{name}{sql[mention.end :]}"
        yield sql, operands


def _choices(field: Field, column: Column) -> list[str | None]:
    """The types that a column may take, the likeliest first. None leaves it as it is."""
    if not (spelling := column.spelling):
        return [None]
    is_amount = field.want not in ("key", "time")
    # A sample cannot show that no fraction follows, so amounts are whole only if they must be.
    numbers = ["DOUBLE", "BIGINT"] if is_amount and "//" not in field.sql else ["BIGINT", "DOUBLE"]
    time = "DATE" if spelling.days_only else "TIMESTAMPTZ" if spelling.is_zoned else "TIMESTAMP"
    types = {
        "whole": numbers,
        "number": ["DOUBLE"],
        "time": [time],
        "list": ["VARIANT[]"],
        "nothing": [*numbers, time, "VARIANT[]"],
    }.get(spelling.content, [])
    sql = field.sql.lower()
    if spelling.content == "list":
        return [None, *types] if "json_" in sql else [*types, None]
    computes = (is_amount and "'" not in sql) or re.search(r"\b(least|greatest)\b", sql)
    return [*types, None] if computes else [None, *types]
