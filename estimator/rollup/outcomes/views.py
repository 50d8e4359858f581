"""Finding the views that new outcomes name, without reading all those of the window.

A table is asked for their ids. Files cannot be, and a warehouse would send the whole window, so
for those `recent_views` keeps the views of the last window as they are read.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from sqlalchemy import func, select

from estimator.errors import SettingsError
from estimator.limits import MAX_VIEWS_PER_IMPRESSION
from estimator.rollup.counted import newest_period
from estimator.rollup.inventory import files_of_views
from estimator.rollup.ledger import read_parts, spans
from estimator.rollup.outcomes.work import Work, around
from estimator.rollup.tallies import engine_for
from estimator.sources import file_events, table_events
from estimator.storage import Database, Sql, parse_url
from estimator.storage.urls import is_warehouse

_FOUND = Sql("views_found")
_RECENT_COLUMNS = "(day, digest, seconds, slot, arm, position, repeat, holdout)"
_IDS_A_QUERY = {"postgresql": 200_000, "trino": 10_000}  # Trino takes a million characters


def find_views(work: Work) -> None:
    """Makes `named_views` hold every view that may have led to an outcome that counts."""
    database, renewed = work.database, work.reading.renewed
    reaches = [
        work.reach(s) for s, rows in work.settings.outcome_sections.items() if rows.impression
    ]
    if not reaches:
        return
    changes = database.core(Sql("outcome_changes"), "period", "why", "impression").c
    new = select(changes.period).where(changes.why == "new", changes.impression.is_not(None))
    reach = max(reaches)
    periods = around([row.period for row in database.rows(new.distinct())], reach, work.lead)
    periods |= renewed
    parts = database.core("parts", "period", "purged").c
    purged = select(parts.period).where(parts.purged, parts.period.in_(renewed))
    # Where the counts of lost rows are kept, so are their views.
    replaced = renewed - {row.period for row in database.rows(purged.distinct())}
    source, root = work.settings.source, work.settings.root
    if source.path or (source.database and is_warehouse(parse_url(source.database, root))):
        _search_recent(work, periods, replaced, reach)
    elif periods:
        _search_table(work, periods, reach)
    _refuse_a_common_id(database)
    found = work.place_ticks(_FOUND, "seconds") or [0]
    database.analyze(_FOUND, "impression")
    values = {"replaced": sorted(replaced), "first": found[0], "last": found[-1]}
    database.execute("outcomes/name_views", shape=work.shape, **values)


def _search_table(work: Work, periods: Collection[int], reach: int) -> None:
    def search(engine: Database, ids: list[str] | Sql, among: Collection[int]) -> None:
        events = _table_events(work, engine, among, ids)
        work.fill(_FOUND, engine, _views(work, engine, events, spans(among)))

    with engine_for(work.database, work.settings, "source") as engine:
        if engine.dialect == "duckdb":
            with _wanted_in(work, engine) as ids:
                search(engine, ids, periods)
            return
        # Another database may take no table of ours, and a list lets it use its index.
        wanted = work.database.arrow("outcomes/wanted").sort_by("last")
        for at in range(0, wanted.num_rows, size := _IDS_A_QUERY[engine.dialect]):
            batch = wanted.slice(at, size).to_pydict()
            first, last = min(batch["first"]) - reach, batch["last"][-1] + work.lead
            search(engine, batch["impression"], [p for p in periods if first <= p <= last])


def _search_recent(work: Work, periods: set[int], replaced: set[int], reach: int) -> None:
    database = work.database
    kept = _keep_recent(work, replaced, reach)
    if days := _days(work, periods & kept):
        database.execute("outcomes/recent", days=days)
    if (older := periods - kept) and database.rows(Sql(f"{_wanted_ids(database)} LIMIT 1")):
        with _read_views(work, older, recent=False) as found:
            if found:
                work.fill(_FOUND, *found)


def _keep_recent(work: Work, replaced: set[int], reach: int) -> set[int]:
    """Brings `recent_views` up to date, and gives the periods that it has."""
    database, settings, renewed = work.database, work.settings, work.reading.renewed
    listed = database.core("recent_periods", "period")
    kept = {row.period for row in database.rows(listed.select())}
    if (newest := newest_period(database, work.before)) is None:
        newest = work.before
    first = newest - reach - settings.periods_in(settings.source.look_back)
    last = max(work.before + reach, max(kept, default=first))
    stale = {period for period in kept if period < first or period in replaced}
    if stale:
        ticks = [settings.calendar.ticks(*span) for span in _runs(stale)]
        values = {"days": _days(work, stale), "ticks": ticks, "shape": work.shape}
        database.execute("outcomes/forget_recent", **values)
        database.delete("recent_periods", period=sorted(stale))
    parts = database.core("parts", "period", "purged").c
    held = select(parts.period).where(parts.period.between(first, last), ~parts.purged).distinct()
    kept -= stale
    due = {row.period for row in database.rows(held)} - (kept - renewed)
    with _read_views(work, due, recent=True) as found:
        if found:
            work.fill(database.table("recent_views"), *found, _RECENT_COLUMNS)
    rows = [{"period": period} for period in due - kept]
    database.insert_rows(database.table("recent_periods"), rows)
    return kept | due


@contextmanager
def _read_views(
    work: Work, periods: Collection[int], *, recent: bool
) -> Iterator[tuple[Database, Sql] | None]:
    """All the views of some periods, for `recent_views`; or else those that are wanted."""
    settings = work.settings
    parts = read_parts(work.database, periods=sorted(periods))
    if all(part.purged for part in parts):
        yield None
        return
    runs = _runs(periods) if recent else spans(periods)
    with engine_for(work.database, settings, "source") as engine, ExitStack() as stack:
        ids = None if recent else stack.enter_context(_wanted_in(work, engine))
        if settings.source.path:
            files = files_of_views(work.database, periods)
            events = stack.enter_context(file_events(engine, settings, files, impressions=ids))
        else:
            events = _table_events(work, engine, periods, ids)
        yield engine, _views(work, engine, events, runs, recent=recent)


def _table_events(
    work: Work, engine: Database, periods: Collection[int], ids: list[str] | Sql | None
) -> Sql:
    start = work.settings.calendar.start
    times = [(start(first), start(last + 1)) for first, last in spans(periods)]
    return table_events(engine, work.settings, times, False, impressions=ids)


def _views(
    work: Work, engine: Database, events: Sql, periods: list[tuple[int, int]], recent: bool = False
) -> Sql:
    ticks = [work.settings.calendar.ticks(*span) for span in periods]
    return engine.render(
        "outcomes/views", events=events, shape=work.shape, ticks=ticks, recent=recent
    )


def _wanted_ids(database: Database) -> Sql:
    return Sql(f"SELECT impression FROM ({database.render('outcomes/wanted')}) AS wanted")


@contextmanager
def _wanted_in(work: Work, duck: Database) -> Iterator[Sql]:
    """A query of the wanted ids that a DuckDB database can run."""
    if duck is work.database:
        yield _wanted_ids(duck)
        return
    duck.execute(Sql("CREATE TEMPORARY TABLE wanted_ids (impression TEXT)"))
    duck.copy_from(work.database, _wanted_ids(work.database), Sql("wanted_ids"))
    yield Sql("SELECT impression FROM wanted_ids")
    duck.drop(Sql("wanted_ids"))


def _runs(periods: Collection[int]) -> list[tuple[int, int]]:
    return spans(periods, most=len(periods))


def _days(work: Work, periods: Collection[int]) -> list[int]:
    start = work.settings.calendar.start
    edges = ((start(first), start(last + 1)) for first, last in _runs(periods))
    days = [[int(edge.timestamp() // 86_400) for edge in pair] for pair in edges]
    return sorted({day for first, last in days for day in range(first, last + 1)})


def _refuse_a_common_id(database: Database) -> None:
    """A placeholder such as "0" would tie every outcome that has it to every view that does."""
    impression = database.core(_FOUND, "impression").c.impression
    common = select(impression).group_by(impression).having(func.count() > MAX_VIEWS_PER_IMPRESSION)
    for row in database.rows(common.limit(1)):
        raise SettingsError(
            f'More than {MAX_VIEWS_PER_IMPRESSION:,} views have the impression id "'
            f'{row.impression[:60]}", and so does an outcome. If it stands for none, map the '
            "outcomes' impression as { sql = \"nullif(<column>, '<that id>')\" }."
        )
