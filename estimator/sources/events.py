"""A source's rows as events: the same typed columns whatever the source, and each row's problem."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from zoneinfo import ZoneInfo

from estimator import limits
from estimator.errors import SettingsError
from estimator.settings import Settings
from estimator.settings.source import Mapping, key_parts
from estimator.sources.binding import Rows, typed
from estimator.sources.fields import Field, Request, Want
from estimator.sources.files import file_rows
from estimator.sources.listing import SourceFile
from estimator.sources.tables import EARLIEST, LATEST, Span, raw_ranges, table_rows
from estimator.storage import Database, Sql


def event_request(settings: Settings, propensity: Mapping | None = None) -> Request:
    source = settings.source
    fields = [Field("time", "source.time", "time", source.time)]
    for key, parts in (("slot", source.slot), ("arm", source.arm)):
        fields += [
            Field(f"{key}_{number}", f"source.{key}", "key", part)
            for number, part in enumerate(key_parts(parts), start=1)
        ]
    wants: dict[str, Want] = {
        "impression": "key",
        "views": "whole",
        "clicks": "count",
        "reward": "number",
        "reward_squares": "number",
        "position": "count",
        "repeat": "count",
    }
    fields += [
        Field(name, f"source.{name}", want, mapping)
        for name, want in wants.items()
        if (mapping := getattr(source, name))
    ]
    if propensity:
        fields.append(Field("propensity", "--propensity", "share", propensity))
    zone = ZoneInfo(source.timezone or settings.timezone)
    return Request(tuple(fields), source, "source", zone, settings.calendar.zone)


@contextmanager
def file_events(
    duck: Database,
    settings: Settings,
    files: Sequence[SourceFile],
    *,
    propensity: Mapping | None = None,
) -> Iterator[Sql]:
    """A SELECT of the files' events, valid inside the block. See sql/sources/events.sql."""
    request = event_request(settings, propensity)
    with file_rows(request, files, settings.root) as groups:
        selects = [_events(duck, settings, rows, typed(duck, rows, request)) for rows in groups]
        yield duck.render("sources/union", selects=selects)


def table_events(
    database: Database,
    settings: Settings,
    spans: Sequence[Span],
    timeless: bool,
    *,
    propensity: Mapping | None = None,
) -> Sql:
    """A SELECT of the events in any half-open span, and if `timeless` those with no time."""
    request = event_request(settings, propensity)
    rows = table_rows(database, request)
    ranges = raw_ranges(rows["time"], request, spans, timeless)
    where = None
    if ranges is not None:
        where = database.render(
            "sources/ranges", reading=rows["time"], ranges=ranges, nulls=timeless
        )
    events = _events(database, settings, rows, typed(database, rows, request, where))
    if rows["time"].kind == "instant":
        return events
    seconds = [[moment and moment.timestamp() for moment in span] for span in spans]
    return database.render("sources/within", events=events, ranges=seconds, nulls=timeless)


def _events(database: Database, settings: Settings, rows: Rows, relation: Sql) -> Sql:
    holds_days = rows["time"].kind == "date" or rows["time"].spelling.days_only
    if holds_days and settings.calendar.length < timedelta(days=1):
        raise SettingsError(
            f'source.time holds dates with no time of day, but period is "{settings.period}". '
            'Set period = "1d" at the top of the settings, or map a time that has the hour.'
        )
    readings = {reading.field.name: reading for reading in rows.readings}
    return database.render(
        "sources/events",
        relation=relation,
        form=rows.form,
        fields=readings,
        keys=[r for name, r in readings.items() if name.startswith(("slot_", "arm_"))],
        limits=limits,
        earliest=EARLIEST.timestamp(),
        latest=LATEST.timestamp(),
    )
