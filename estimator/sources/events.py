"""A source's rows as events: the same typed columns whatever the source, and each row's problem."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from estimator import limits
from estimator.errors import SettingsError
from estimator.settings import Settings
from estimator.settings.source import Mapping, key_parts
from estimator.sources.asking import select_spans
from estimator.sources.binding import NOTHING, select
from estimator.sources.fields import Bound, Field, Layout, Relation, Rows, Wanted
from estimator.sources.files import file_rows
from estimator.sources.listing import SourceFile, list_files
from estimator.sources.queries import parse_query
from estimator.sources.spellings import Want
from estimator.sources.tables import EARLIEST, LATEST, Span, among, raw_ranges, table_rows
from estimator.storage import Database, Sql
from estimator.storage.warehouse import warehouse_of

# The problems of an outcome that names no view, which is no fault of its row.
NO_VIEW = ("no impression id", "no slot", "no arm", "no viewed_at")

_WANTS: dict[str, Want] = {
    "viewed_at": "time",
    "impression": "key",
    "id": "key",
    "views": "whole",
    "clicks": "count",
    "reward": "number",
    "reward_squares": "number",
    "outcomes": "count",
    "position": "count",
    "repeat": "count",
    "holdout": "flag",
}
_NO_ROWS = Relation(Sql("(SELECT 1 WHERE FALSE) AS source"), Layout("table"), (), {})


@contextmanager
def file_events(
    duck: Database,
    settings: Settings,
    files: Sequence[SourceFile],
    *,
    section: str = "source",
    propensity: Mapping | None = None,
    impressions: Sql | None = None,
) -> Iterator[Sql]:
    """A SELECT of the files' events, valid inside the block. See sql/sources/events.sql."""
    wanted = _wanted(settings, section, propensity)
    nothing = {field.name: Bound(field, NOTHING, "nothing") for field in wanted.fields}
    # The files from before a holdout began lack its column.
    lenient = tuple(field._replace(optional=field.name == "holdout") for field in wanted.fields)
    with file_rows(wanted._replace(fields=lenient), files, settings.root) as groups:
        if "holdout" in nothing and all(g.fields["holdout"].kind == "nothing" for g in groups):
            _require_in_newest_file(wanted, settings)
        groups = groups or [Rows(_NO_ROWS, nothing, NOTHING)]
        selects = [
            _events(duck, settings, rows, wanted, impressions, spans=None) for rows in groups
        ]
        yield (
            Sql("\nUNION ALL\n".join(f"({each})" for each in selects)) if groups[1:] else selects[0]
        )


def _require_in_newest_file(wanted: Wanted, settings: Settings) -> None:
    files = list_files(wanted.location.path or "", settings.root)
    newest = sorted(files, key=lambda file: (file.written, file.name))[-1:]
    with file_rows(wanted, newest, settings.root):
        pass


def table_events(
    database: Database,
    settings: Settings,
    spans: Sequence[Span],
    timeless: bool,
    *,
    section: str = "source",
    propensity: Mapping | None = None,
    impressions: Sequence[str] | Sql | None = None,
) -> Sql:
    """A SELECT of the events in any half-open span, and if `timeless` those with no time.

    With `impressions`, a list or a query of ids, only the events that have one of them.
    """
    wanted = _wanted(settings, section, propensity)

    def events(rows: Rows, spans: Sequence[Span], timeless: bool) -> Sql:
        ranges = raw_ranges(rows.fields["time"], (wanted.zone, wanted.day_zone), spans, timeless)
        seconds = [[moment and moment.timestamp() for moment in span] for span in spans]
        values = {"ranges": ranges, "spans": seconds, "timeless": timeless}
        return _events(database, settings, rows, wanted, impressions, **values)

    return select_spans(database, wanted, settings.calendar, spans, timeless, events)


def reads_in_place(database: Database, settings: Settings) -> bool:
    """Whether the source's own engine can sum a stretch of it, found by a bare column."""
    source = settings.source
    if warehouse_of(database) or parse_query(source.query or "", "source").parameters:
        return False
    time = table_rows(database, _wanted(settings, "source", None)).fields["time"]
    return time.kind != "text" and not time.field.sql


def _wanted(settings: Settings, section: str, propensity: Mapping | None) -> Wanted:
    source = settings.outcome_sections.get(section) or settings.source
    fields = [Field("time", f"{section}.time", "time", source.time)]
    for key, parts in (("slot", source.slot), ("arm", source.arm)):
        fields += [
            Field(f"{key}_{number}", f"{section}.{key}", "key", part)
            for number, part in enumerate(key_parts(parts), start=1)
        ]
    fields += [
        Field(name, f"{section}.{name}", want, mapping)
        for name, want in _WANTS.items()
        if (mapping := getattr(source, name, None))
    ]
    if propensity:
        if settings.outcome_feed:
            raise SettingsError(
                "A replay needs what each view earned in the view's own row, and these settings "
                "keep it apart. Join the two in the source.query of a second settings file."
            )
        fields.append(Field("propensity", "--propensity", "share", propensity))
    zone, needs_hours = (
        source.timezone or settings.timezone,
        settings.calendar.length < timedelta(1),
    )
    return Wanted(tuple(fields), source, section, zone, settings.timezone, needs_hours)


def _events(
    database: Database,
    settings: Settings,
    rows: Rows,
    wanted: Wanted,
    impressions: Sequence[str] | Sql | None,
    **values: object,
) -> Sql:
    for time in (bound for bound in rows.fields.values() if bound.field.want == "time"):
        if wanted.needs_hours and (time.kind == "date" or time.spelling.days_only):
            raise SettingsError(
                f"In {rows.relation.place}, {time.field.setting} holds dates with no time of day, "
                f'but period is "{settings.period}". Set period = "1d" at the top of the settings, '
                "or map a time that has the hour."
            )
    if impressions is not None:
        values["among"] = among(rows.fields["impression"], impressions)
    values |= {
        "limits": limits,
        "earliest": int(EARLIEST.timestamp()),
        "latest": int(LATEST.timestamp()),
    }
    return select(database, "sources/events", rows, wanted, **values)
