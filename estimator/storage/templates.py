"""Rendering the files of `sql/`, and Core statements.

Every value becomes a literal, so users' text stays text, and what is rendered is what is sent.
"""

from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from numbers import Integral, Real
from pickle import UnpicklingError
from typing import Any

import jinja2
from jinja2.bccache import Bucket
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


class _Compiled(jinja2.FileSystemBytecodeCache):
    """Compiled templates, which hold no values, kept in the user's own temporary folder."""

    def __init__(self) -> None:
        super().__init__(pattern="estimator-%s")
        # What a template compiles to depends on Jinja, and on the options in this file.
        self._compiler = jinja2.__version__ + _read(files(__package__) / "templates.py")

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(self._compiler + source)

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def _read(file: Traversable) -> str:
    return file.read_text(encoding="utf-8")


@cache
def _environment(dialect: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: _read(SQL_FOLDER / name)),
        autoescape=True,  # marks what macros return as SQL; `literal` does the escaping
        # Asking for the context stops Jinja from HTML-escaping constants as it compiles.
        finalize=jinja2.pass_context(lambda _, value: literal(value, dialect)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with suppress(OSError, RuntimeError):  # there is no such folder, so every process compiles
        environment.bytecode_cache = _Compiled()
    environment.filters["identifier"] = identifier
    environment.globals["dialect"] = dialect
    environment.globals["engine"] = environment.get_template(f"dialects/{dialect}.sql").module
    return environment


def render(dialect: str, name: str, /, **values: object) -> Sql:
    return Sql(_environment(dialect).get_template(f"{name}.sql").render(values))


@cache
def _core_grammar(dialect: str) -> PGDialect:
    """PostgreSQL's, which DuckDB shares. The "named" style leaves "%" alone."""

    class Compiler(PGCompiler):
        def render_literal_value(self, value: Any, type_: Any) -> str:
            return str(literal(value, dialect))

    grammar = PGDialect(paramstyle="named")  # type: ignore[no-untyped-call]
    grammar.statement_compiler = Compiler
    return grammar


def compile_core(dialect: str, statement: ClauseElement) -> Sql:
    grammar = _core_grammar(dialect)
    return Sql(statement.compile(dialect=grammar, compile_kwargs={"literal_binds": True}))
