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
from estimator.sources.spellings import Spelling, Want
from estimator.storage import Database, Sql, identifier
from estimator.storage.templates import literal

Operand = tuple[Column, str]  # and the type that it is given

_MOST_TRIES = 100
_NAME = re.compile(r'(?:"(?:[^"]|"")+"|[\w$]+)(?:\s*\.\s*(?:"(?:[^"]|"")+"|[\w$]+))*')
_LAMBDA_PARAMETER = re.compile(r"(\w+)\s*->\s*[^\s'>\d]|\blambda\s+(\w+)", re.IGNORECASE)
# What stands beside a mention, which is written as "@".
_AS_TEXT = re.compile(r"\|\|\s*@|@\s*(\|\||->|IS\b|(AS\s+|::)(VARCHAR|TEXT|JSON))", re.IGNORECASE)
_AS_VALUE = re.compile(
    r"@\s*([-+*/%]|<(?!>)|>|BETWEEN)|([-+*/%<]|(?<!<)>|[<>]=)\s*@", re.IGNORECASE
)
_AS_ID = re.compile(r"@\s*(=|<>|!=|(NOT\s+)?IN\b)[\s(]*[^\s(\d.-]|\D\s*(=|<>)\s*@", re.IGNORECASE)


class Mention(NamedTuple):
    name: str
    start: int
    end: int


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
                found.add(Mention(".".join(node["column_names"]), start, name.end()))
        return node

    (text,) = duck.row(Sql(f"SELECT json_serialize_sql({literal('SELECT ' + sql)})::VARCHAR"))
    tree = json.loads(text, object_hook=note)
    if tree["error"]:
        raise bad_expression(field, tree["error_message"].partition("\n")[0])
    if [len(each["node"].get("select_list", ())) for each in tree["statements"]] != [1]:
        raise bad_expression(field, "it must be one expression")
    return sorted(found, key=lambda mention: mention.start)


def operand_name(column: Column, type_name: str) -> str:
    return f"{column.name} as {type_name.lower()} ({column.key})"


def typings(field: Field, columns: Mapping[Mention, Column]) -> Iterator[tuple[str, set[Operand]]]:
    """The expression over its columns, typed in each way that it may mean, the likeliest first."""
    sql = field.sql
    prefers_text = field.want in ("key", "time") or "'" in sql
    prefers_text &= not re.search(r"\b(least|greatest)\b", sql, re.IGNORECASE)
    choices: dict[Column, list[str | None]] = {}
    for column in columns.values():
        types = _types(field, column.spelling) if column.spelling else []
        as_text = "json_" in sql.lower() if types == ["VARIANT[]"] else prefers_text
        choices[column] = [None, *types] if as_text else [*types, None]
    ranks = sorted(product(*(range(len(each)) for each in choices.values())), key=sum)
    for picks in ranks[:_MOST_TRIES]:
        chosen = {
            column: choices[column][pick] for column, pick in zip(choices, picks, strict=True)
        }
        text, operands = sql, set()
        for mention, column in reversed(list(columns.items())):
            beside = f"{sql[: mention.start]}\0{sql[mention.end :]}".replace("@", "").replace(
                "\0", "@"
            )
            type_name = chosen[column]
            if _AS_TEXT.search(beside):
                type_name = None
            elif (
                _AS_VALUE.search(beside)
                or (column.spelling or Spelling()).content == "time"
                and _AS_ID.search(beside)
            ):
                type_name = type_name or next(filter(None, choices[column]), None)
            elif _AS_ID.search(beside):  # two ids may differ only in their twentieth digit
                type_name = None
            if type_name:
                operands.add((column, type_name))
                name = str(identifier(operand_name(column, type_name)))
            else:
                name = f"read_id({column.sql})" if isinstance(column.key, int) else column.sql
            text = f"{text[: mention.start]}{name}{text[mention.end :]}"
        yield text, operands


def _types(field: Field, spelling: Spelling) -> list[str]:
    # A sample cannot show that no fraction follows, so amounts are whole only if they must be.
    wholes_first = field.want in ("key", "time") or "//" in field.sql
    numbers = ["BIGINT", "DOUBLE"] if wholes_first else ["DOUBLE", "BIGINT"]
    time = "DATE" if spelling.days_only else "TIMESTAMPTZ" if spelling.is_zoned else "TIMESTAMP"
    return {
        "whole": numbers,
        "number": ["DOUBLE"],
        "time": [time],
        "list": ["VARIANT[]"],
        "nothing": [*numbers, time, "VARIANT[]"],
    }.get(spelling.content, [])
