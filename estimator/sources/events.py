"""A source's rows as events: the same typed columns whatever the source, and each row's problem."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from estimator import limits
from estimator.errors import SettingsError
from estimator.settings import Settings
from estimator.settings.source import Mapping, key_parts
from estimator.sources.binding import NOTHING, select
from estimator.sources.fields import Bound, Field, Layout, Relation, Rows, Wanted
from estimator.sources.files import file_rows
from estimator.sources.listing import SourceFile
from estimator.sources.spellings import Want
from estimator.sources.tables import EARLIEST, LATEST, Span, raw_ranges, table_rows
from estimator.storage import Database, Sql

_WANTS: dict[str, Want] = {
    "impression": "key",
    "views": "whole",
    "clicks": "count",
    "reward": "number",
    "reward_squares": "number",
    "position": "count",
    "repeat": "count",
}
_NO_ROWS = Relation(Sql("(SELECT 1 WHERE FALSE) AS source"), Layout("table"), (), {})


@contextmanager
def file_events(
    duck: Database,
    settings: Settings,
    files: Sequence[SourceFile],
    *,
    propensity: Mapping | None = None,
) -> Iterator[Sql]:
    """A SELECT of the files' events, valid inside the block. See sql/sources/events.sql."""
    wanted = _wanted(settings, propensity)
    nothing = {field.name: Bound(field, NOTHING, "nothing") for field in wanted.fields}
    with file_rows(wanted, files, settings.root) as groups:
        groups = groups or [Rows(_NO_ROWS, nothing, NOTHING)]
        selects = [_events(duck, settings, rows, wanted, spans=None) for rows in groups]
        yield (
            Sql("\nUNION ALL\n".join(f"({each})" for each in selects)) if groups[1:] else selects[0]
        )


def table_events(
    database: Database,
    settings: Settings,
    spans: Sequence[Span],
    timeless: bool,
    *,
    propensity: Mapping | None = None,
) -> Sql:
    """A SELECT of the events in any half-open span, and if `timeless` those with no time."""
    wanted = _wanted(settings, propensity)
    rows = table_rows(database, wanted)
    ranges = raw_ranges(rows.fields["time"], (wanted.zone, wanted.day_zone), spans, timeless)
    seconds = [[moment and moment.timestamp() for moment in span] for span in spans]
    return _events(
        database, settings, rows, wanted, ranges=ranges, spans=seconds, timeless=timeless
    )


def _wanted(settings: Settings, propensity: Mapping | None) -> Wanted:
    source = settings.source
    fields = [Field("time", "source.time", "time", source.time)]
    for key, parts in (("slot", source.slot), ("arm", source.arm)):
        fields += [
            Field(f"{key}_{number}", f"source.{key}", "key", part)
            for number, part in enumerate(key_parts(parts), start=1)
        ]
    fields += [
        Field(name, f"source.{name}", want, mapping)
        for name, want in _WANTS.items()
        if (mapping := getattr(source, name))
    ]
    if propensity:
        fields.append(Field("propensity", "--propensity", "share", propensity))
    zone, needs_hours = (
        source.timezone or settings.timezone,
        settings.calendar.length < timedelta(1),
    )
    return Wanted(tuple(fields), source, "source", zone, settings.timezone, needs_hours)


def _events(
    database: Database, settings: Settings, rows: Rows, wanted: Wanted, **values: object
) -> Sql:
    time = rows.fields["time"]
    if wanted.needs_hours and (time.kind == "date" or time.spelling.days_only):
        raise SettingsError(
            f"In {rows.relation.place}, source.time holds dates with no time of day, but period is "
            f'"{settings.period}". Set period = "1d" at the top of the settings, or map a '
            "time that has the hour."
        )
    values |= {
        "limits": limits,
        "earliest": int(EARLIEST.timestamp()),
        "latest": int(LATEST.timestamp()),
    }
    return select(database, "sources/events", rows, wanted, **values)
