"""Rendering the files of `sql/`, and Core statements.

Every value becomes a literal, so users' text stays text, and what is rendered is what is sent.
"""

from datetime import UTC, date, datetime
from functools import cache
from importlib.resources import files
from numbers import Integral, Real
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined, pass_context
from markupsafe import Markup
from sqlalchemy import ClauseElement
from sqlalchemy.dialects.postgresql.base import PGCompiler, PGDialect

Sql = Markup  # text that is already SQL, and goes into a template as it is
SQL_FOLDER = files("estimator.sql")


def identifier(*parts: str) -> Sql:
    return Sql(".".join('"' + part.replace('"', '""') + '"' for part in parts))


def literal(value: object, dialect: str = "duckdb") -> Sql:
    match value:
        case Sql():
            return value
        case None:
            return Sql("NULL")
        case bool():
            return Sql(str(value).upper())
        case Integral():
            return Sql(f"({value})" if int(value) < 0 else value)
        case Real():
            # A bare 0.9 is a decimal to every engine.
            return Sql(f"CAST('{float(value)!r}' AS DOUBLE PRECISION)")
        case str():
            return Sql("'" + value.replace("'", "''").replace("\0", "") + "'")
        case bytes() if dialect == "postgresql":
            return Sql(f"decode('{value.hex()}', 'hex')")
        case bytes():
            return Sql(f"from_hex('{value.hex()}')")
        case datetime(tzinfo=None):
            return Sql(f"TIMESTAMP '{value.isoformat(' ')}'")
        case datetime():
            return Sql(
                f"CAST('{value.astimezone(UTC).isoformat(' ')}' AS TIMESTAMP WITH TIME ZONE)"
            )
        case date():
            return Sql(f"DATE '{value}'")
        case list() | tuple():
            items = (literal(item, dialect) for item in value)
            return Sql(", ".join(items) or "NULL")  # `IN (NULL)` matches nothing
    raise TypeError(f"no SQL literal for {value!r}")


@cache
def _environment(dialect: str) -> Environment:
    environment = Environment(
        loader=FunctionLoader(lambda name: SQL_FOLDER.joinpath(name).read_text(encoding="utf-8")),
        autoescape=True,  # marks what macros return as SQL; `literal` does the escaping
        # Asking for the context stops Jinja from HTML-escaping constants as it compiles.
        finalize=pass_context(lambda _, value: literal(value, dialect)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["identifier"] = identifier
    environment.globals["dialect"] = dialect
    environment.globals["engine"] = environment.get_template(f"dialects/{dialect}.sql").module
    return environment


def render(dialect: str, name: str, /, **values: object) -> Sql:
    return Sql(_environment(dialect).get_template(f"{name}.sql").render(values))


@cache
def _core_compiler(dialect: str) -> type[PGCompiler]:
    class Compiler(PGCompiler):
        def render_literal_value(self, value: Any, type_: Any) -> str:
            return str(literal(value, dialect))

    return Compiler


def compile_core(dialect: str, statement: ClauseElement) -> Sql:
    """In PostgreSQL's grammar, which DuckDB shares. The "named" style leaves "%" alone."""
    grammar = PGDialect(paramstyle="named")  # type: ignore[no-untyped-call]
    return Sql(_core_compiler(dialect)(grammar, statement, compile_kwargs={"literal_binds": True}))
