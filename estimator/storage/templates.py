"""Rendering the files of `sql/`. Every value becomes a literal, so users' text stays text."""

from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache
from importlib.resources import files
from numbers import Integral, Real

from jinja2 import Environment, FunctionLoader, StrictUndefined, pass_context
from jinja2.bccache import Bucket, FileSystemBytecodeCache
from markupsafe import Markup

Sql = Markup  # text that is already SQL, and goes into a template as it is
SQL_FOLDER = files("estimator.sql")


def identifier(*parts: str) -> Sql:
    return Sql(".".join('"' + part.replace('"', '""') + '"' for part in parts))


def literal(value: object) -> Sql:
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
        case datetime(tzinfo=None):
            return Sql(f"TIMESTAMP '{value.isoformat(' ')}'")
        case datetime():
            return Sql(
                f"CAST('{value.astimezone(UTC).isoformat(' ')}' AS TIMESTAMP WITH TIME ZONE)"
            )
        case date():
            return Sql(f"DATE '{value}'")
        case list() | tuple():
            return Sql(", ".join(map(literal, value)) or "NULL")  # `IN (NULL)` matches nothing
    raise TypeError(f"no SQL literal for {value!r}")


class _Compiled(FileSystemBytecodeCache):
    """Compiling is a sixth of a small run, so it is kept in a temporary folder of the user's."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # a full temporary folder must not stop a run
            super().dump_bytecode(bucket)


def _compiled() -> _Compiled | None:
    with suppress(OSError, RuntimeError):  # nor may one that is missing, or someone else's
        return _Compiled(pattern="ctr-estimator-%s.cache")
    return None


@cache
def _environment(dialect: str) -> Environment:
    environment = Environment(
        loader=FunctionLoader(lambda name: SQL_FOLDER.joinpath(name).read_text(encoding="utf-8")),
        bytecode_cache=_compiled(),
        autoescape=True,  # marks what macros return as SQL; `literal` does the escaping
        # Asking for the context stops Jinja from HTML-escaping constants as it compiles.
        finalize=pass_context(lambda _, value: literal(value)),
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
