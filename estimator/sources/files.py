"""Reading any number of files, of any mix of forms, through DuckDB."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from estimator.errors import EstimatorError
from estimator.settings.source import Expression
from estimator.sources.binding import Rows, describe
from estimator.sources.expressions import Parsed
from estimator.sources.fields import Kind, Reading, Request
from estimator.sources.layouts import Layout, Member, Surveyor, exact_pattern
from estimator.sources.listing import SourceFile
from estimator.sources.saved import Saved, inspect, named_failures
from estimator.sources.scans import Binder, scan
from estimator.sources.tables import NOTHING
from estimator.storage import Database, QueryError, Sql, connect, parse_url


def scratch_database() -> AbstractContextManager[Database]:
    return connect(parse_url("duckdb:///:memory:", Path()))


@contextmanager
def file_rows(request: Request, files: Sequence[SourceFile], root: Path) -> Iterator[list[Rows]]:
    """The files, as one or more relations. A failure to read one inside the block names it."""
    # A failed trial would abort the caller's transaction, so trials get their own database.
    with scratch_database() as trials, TemporaryDirectory(prefix="estimator-") as scratch:
        expressions = {
            field: Parsed(trials, field, field.mapping.sql)
            for field in request.fields
            if isinstance(field.mapping, Expression)
        }
        mentions = {
            field: expressions[field].names if field in expressions else [str(field.mapping)]
            for field in request.fields
        }
        surveyor = Surveyor(request, mentions, root, Path(scratch))
        members = _members(trials, surveyor, files)
        names = [file.name for file in files]
        try:
            yield [
                rows
                for group in _grouped(members)
                for rows in Binder(trials, request, expressions, group, names).bind()
            ] or [_no_rows(trials, request)]
        except QueryError:
            for group in _grouped(members):
                for member, cause in _failing(trials, group):
                    raise _unreadable(member.saved, cause) from None
            raise


def _no_rows(trials: Database, request: Request) -> Rows:
    readings = tuple(Reading(field, NOTHING, "nothing") for field in request.fields)
    return Rows(trials.render("sources/no_rows"), readings, "table")


def _members(trials: Database, surveyor: Surveyor, files: Sequence[SourceFile]) -> list[Member]:
    request = surveyor.request
    members: dict[int, Member] = {}
    parquet: dict[int, Saved] = {}

    def survey(number: int, *, tidy: bool = False) -> None:
        with named_failures(files[number].name, request.section):
            saved = inspect(files[number], request.location.encoding)
            if saved.form == "parquet":
                parquet[number] = saved
            elif saved.form == "csv":
                members[number] = surveyor.delimited(number, saved, tidy=tidy)
            elif saved.form == "json" and (member := surveyor.json(number, saved)):
                members[number] = member

    for number in range(len(files)):
        survey(number)
    for group in _grouped(m for m in members.values() if m.layout.style == "quoted"):
        for member, _ in _failing(trials, group):
            survey(member.number, tidy=True)
    columns: dict[str, tuple[tuple[str, Kind], ...]] = {}
    schemas = _parquet_schemas(trials, list(parquet.values()))
    for number, saved in parquet.items():
        schema = schemas[str(saved.path.absolute())]
        if schema not in columns:
            columns[schema] = tuple(describe(trials, parquet_relation(trials, saved)))
        members[number] = surveyor.parquet(number, saved, columns[schema], schema)
    return list(members.values())


def parquet_relation(database: Database, saved: Saved) -> Sql:
    return database.render("sources/parquet", pattern=exact_pattern(saved.path))


def _parquet_schemas(trials: Database, files: Sequence[Saved]) -> dict[str, str]:
    if not files:
        return {}
    try:
        patterns = [exact_pattern(saved.path) for saved in files]
        return {row.path: row.schema for row in trials.rows("sources/schemas", patterns=patterns)}
    except QueryError as error:
        if len(files) == 1:
            raise _unreadable(files[0], error.cause) from None
        half = len(files) // 2
        return _parquet_schemas(trials, files[:half]) | _parquet_schemas(trials, files[half:])


def _grouped(members: Iterable[Member]) -> list[list[Member]]:
    groups: dict[Layout, list[Member]] = {}
    for member in members:
        groups.setdefault(member.layout, []).append(member)
    return list(groups.values())


def _failing(trials: Database, members: Sequence[Member]) -> Iterator[tuple[Member, str]]:
    try:
        trials.rows("sources/trial", scan=scan(trials, members), form=members[0].layout.form)
    except QueryError as error:
        if len(members) == 1:
            yield members[0], error.cause
        else:
            step = max(1, len(members) // 8)
            for start in range(0, len(members), step):
                yield from _failing(trials, members[start : start + step])


def _unreadable(saved: Saved, cause: str) -> EstimatorError:
    return EstimatorError(
        f"Cannot read {saved.name}. Nothing was lost: run again once it is complete, or repair "
        f"or remove it. ({cause})"
    )
