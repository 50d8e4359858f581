"""Whether a source that is named or found differently is still the one that was counted."""

import os
from itertools import dropwhile

import xxhash

from estimator.errors import SettingsError
from estimator.rollup import cells, impressions
from estimator.rollup.counted import newest_period, views_by_period
from estimator.rollup.evidence import Evidence
from estimator.rollup.ledger import by_period, read_parts
from estimator.rollup.picking import picks_of
from estimator.rollup.reading import Findings
from estimator.rollup.slivers import is_sliver
from estimator.rollup.tables import events_in
from estimator.rollup.tallies import Tallier
from estimator.settings import Settings
from estimator.storage import parse_url
from estimator.storage.urls import describe


def place_of(settings: Settings) -> str:
    source = settings.source
    place = describe(parse_url(source.database, settings.root)) if source.database else ""
    if source.path:
        place = os.path.normpath(settings.root / source.path)
    return xxhash.xxh3_64_hexdigest(os.fsencode(place))


def counts_the_same(tallier: Tallier, closed_before: int) -> bool:
    """Whether the table gives the counts of the look-back again, but for a few late rows."""
    database, settings = tallier.database, tallier.settings
    if (last := newest_period(database, closed_before)) is None:
        return False
    first = last - settings.periods_in(settings.source.look_back)
    reach = impressions.reach(settings)
    periods = set(views_by_period(database, first, last))
    periods -= {part.period for part in read_parts(database, since=first) if part.purged}
    if not periods:
        return False
    tallied = tallier.tally(events_in(tallier, [(first - reach, last + reach)]), [""], periods)
    with (
        cells.picked(tallier, {"now": picks_of(tallied, periods)}),
        cells.compared(tallier, periods, replaced=periods) as audit,
    ):
        # Retention may have reached the oldest of them since the last run.
        audit = list(dropwhile(lambda row: row.falls, sorted(audit, key=lambda row: row.period)))
    views = [(row.old_views, row.new_views) for row in audit]
    clicks = [(row.old_clicks, row.new_clicks) for row in audit]
    return (
        2 * sum(not row.changes for row in audit) >= len(periods)
        and not any(row.falls for row in audit)
        and all(
            is_sliver(sum(abs(new - old) for old, new in sums), sum(abs(old) for old, _ in sums))
            for sums in (views, clicks)
        )
    )


def refuse_another_source(tallier: Tallier, findings: Findings, future: int) -> None:
    """In its new place, a source must have some counted rows, or carry on where they stop."""
    database, found = tallier.database, by_period(findings.seen)
    newest = newest_period(database, future)
    if newest is None or not found or set(findings.present) - set(findings.files):
        return
    stored = by_period(read_parts(database, periods=sorted({*found, newest})))
    totals, samples = Evidence(), Evidence()
    for period in stored.keys() & found.keys():
        for ours in ([part] for part in stored[period]):
            if any(ours[0].alike(part) for part in found[period]):
                return
            samples.add_samples(ours, found[period])
        totals.add_totals(stored[period], found[period])
    if totals.shared or samples.proves(expected=True):
        return
    last = max((part.last_event for part in stored[newest]), default=0)
    if min(part.first_event for part in found[min(found)]) > last:
        if tallier.settings.source.impression:
            with findings.events([part.key for part in findings.seen]) as (events, files):
                tallier.tally(events, files)
        if database.rows("rollup/familiar_arm", tallies=tallier.stored):
            return
    raise SettingsError(
        f"Schema {tallier.settings.schema} holds the counts of another source: this one is in "
        "another place, and has none of the counted events. Give each bandit its own schema or "
        "database. If the source has only moved, bring its newest counted events along; or give "
        "the counts up with `estimator rebuild --force`."
    )
