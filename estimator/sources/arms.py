"""The `[arms]` list. Any doubt is an error, since skipping a row would retire an arm."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from estimator import limits
from estimator.errors import EstimatorError
from estimator.settings import Settings
from estimator.sources.binding import Rows, typed
from estimator.sources.fields import Field, Request, Want
from estimator.sources.files import file_rows, scratch_database
from estimator.sources.listing import list_files
from estimator.sources.tables import table_rows
from estimator.storage import Database, Sql, connect, parse_url

if TYPE_CHECKING:
    import pyarrow as pa

_COLUMNS: dict[str, Want] = {
    "slot": "key",
    "arm": "key",
    "active": "flag",
    "starts_at": "time",
    "ends_at": "time",
    "bid": "number",
    "min_share": "share",
    "max_share": "share",
}
_FIELDS = tuple(
    Field(name, "[arms]", want, name, optional=name != "arm", ends_day=name == "ends_at")
    for name, want in _COLUMNS.items()
)
_LISTED = Sql("listed_arms")


def read_arms(database: Database, settings: Settings) -> pa.Table:
    """One row per slot and arm; a NULL slot stands for every slot. `database` holds the state."""
    location = settings.arms
    assert location
    zone = ZoneInfo(location.timezone or settings.timezone)
    request = Request(_FIELDS, location, "arms", zone, settings.calendar.zone)
    with scratch_database() as local, ExitStack() as stack:
        local.execute("sources/arms_table")
        if location.path:
            files = list_files(location.path, settings.root)
            if not files:
                raise EstimatorError(
                    f"No file matches arms.path, {settings.root / location.path}. Put the list "
                    "there, or correct the path."
                )
            places = [file.name for file in files]
            for rows in stack.enter_context(file_rows(request, files, settings.root)):
                local.execute("sources/arms_insert", arms=_arms(local, rows, request))
        else:
            places = [location.table or "arms.query"]
            if location.database and location.database != settings.database:
                url = parse_url(location.database, settings.root)
                database = stack.enter_context(connect(url, read_only=True))
            query = _arms(database, table_rows(database, request), request)
            local.copy_from(database, query, _LISTED)
        return _checked(local, places)


def _arms(database: Database, rows: Rows, request: Request) -> Sql:
    return database.render(
        "sources/arms",
        relation=typed(database, rows, request),
        form=rows.form,
        fields={reading.field.name: reading for reading in rows.readings},
        limits=limits,
    )


def _checked(local: Database, places: list[str]) -> pa.Table:
    summary = local.row("sources/arms_summary")
    if summary.problems:
        row = local.row("sources/arms_problem")
        others = (
            f" {summary.problems - 1:,} more rows have problems." if summary.problems > 1 else ""
        )
        raise EstimatorError(
            f"Row {row.number:,} of {places[row.file_number]}{_naming(row.slot, row.arm)} "
            f"{row.problem}.{others}"
        )
    if not summary.arms:
        raise EstimatorError(
            f"{places[0]} lists no arms. Add them, or remove [arms] to use those in the source."
        )
    repeats = summary.distinct_arms < summary.arms
    for row in local.rows("sources/arms_conflict") if repeats else ():
        raise EstimatorError(
            f"{places[row.file_number]} lists an arm{_naming(row.slot, row.arm)} more than once, "
            "with different values. Keep one row."
        )
    return local.arrow("sources/arms_result", repeats=repeats)


def _naming(slot: str | None, arm: str | None) -> str:
    parts = [f'{name} "{value[:60]}"' for name, value in (("slot", slot), ("arm", arm)) if value]
    return f" ({', '.join(parts)})" if parts else ""
