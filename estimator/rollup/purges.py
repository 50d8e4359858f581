"""Telling a purge, which must not lower counts, from a correction, which must."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from estimator.rollup.copies import rows_in
from estimator.rollup.ledger import Part
from estimator.rollup.reading import Request
from estimator.rollup.tallies import Survey
from estimator.storage import Database

# An event dated 1970 may outlive a purge, and would hide it.
_STRAY_GAP = 365 * 86_400
_WIDEST_ZONE_GAP = 26 * 3600
_NEVER = float("inf")


def given_up(request: Request, period: int) -> bool:
    """Whether the user has let the period lose the counts of its purged events."""
    return request.force and (request.since is None or period >= request.since)


def without_strays(parts: Iterable[Part]) -> list[Part]:
    """Those in time order, less any few rows that lie a year before all the others."""
    ordered = sorted((part for part in parts if part.period is not None), key=lambda p: p.span)
    most, rows, start = rows_in(ordered) / 2, 0, 0
    for at, part in enumerate(ordered[:-1], 1):
        rows += part.rows_read
        if rows <= most and ordered[at].span[0] - part.span[1] > _STRAY_GAP:
            start = at
    return ordered[start:]


def _by_file(parts: Iterable[Part]) -> defaultdict[str, list[Part]]:
    grouped = defaultdict(list)
    for part in parts:
        grouped[part.file].append(part)
    return grouped


def trimmed_parts(
    database: Database, before: list[Part], survey: Survey, moved: Collection[str]
) -> set[Part]:
    """Of what rewritten files held `before`, the oldest rows that a rolling export has dropped."""
    differing = [part for part in before if not part.same_rows(survey.parts.get(part.key))]
    if not differing:
        return set()
    since = without_strays(before)[0].span[0] - _STRAY_GAP
    now = [part for part in survey.parts.values() if part.period and part.span[0] > since]
    untouched = database.row("ledger/first_event", other_than=sorted(moved), since=since)
    earliest = min([untouched.first_event or _NEVER, *(part.span[0] for part in now)])
    held, holds = _by_file(before), _by_file(now)
    trimmed = set()
    for file, parts in _by_file(differing).items():
        # Other files may reach further back, if this one kept its middle and gained a new end.
        slid = len(parts) < len(held[file]) and _end(holds[file]) > _end(held[file])
        start = min(part.span[0] for part in holds[file]) if slid else earliest
        trimmed |= {
            part
            for part in parts
            if since < part.span[0] < start and _lost_only_its_head(part, survey)
        }
    return trimmed


def _end(parts: Iterable[Part]) -> float:
    return max((part.span[1] for part in parts), default=-_NEVER)


def _lost_only_its_head(part: Part, survey: Survey) -> bool:
    if (now := survey.parts.get(part.key)) is None:
        return True
    if now.span[1] == part.span[1]:
        return now.rows_read < part.rows_read
    return now.span[1] > part.span[1]


def purge_edge(
    stored: Mapping[int, Part], holds: Callable[[list[int]], Mapping[int, Part]]
) -> int | None:
    """The period of a table's earliest remaining event, or None if none of `stored` has it.

    `stored` is in time order, and `holds` says what the table now has in some of its periods.
    Late rows that land among purged periods do not count as remaining.
    """
    emptied = max((period for period in stored if not stored[period].rows_read), default=-_NEVER)
    periods = [period for period in stored if period > emptied]
    edge = None
    # Most tables still hold their oldest period, which spares reading the others.
    for tried in filter(None, (periods[:1], periods[1:])):
        found = holds(tried)
        for period in tried:
            was, now = stored[period], found.get(period)
            if now is None:
                edge = None
            elif now.rows_read >= was.rows_read and not was.purged:
                return period if edge is None else edge
            elif edge is None and set(now.span) & set(was.span):
                edge = period
    return edge


def lost_events(before: list[Part], after: list[Part], changed: Collection[str]) -> bool:
    """Whether a reading under `changed` settings lacks events that the one before it had."""
    if any(part.purged for part in before):
        return True
    if not (old := without_strays(before)):
        return False
    if "source.time" in changed:  # a corrected mapping may move every event, but loses none
        return rows_in(after) < rows_in(before)
    slack = _WIDEST_ZONE_GAP if {"source.timezone", "timezone"} & set(changed) else 0
    first, last = old[0].span[0], _end(old)
    new = [
        part
        for part in after
        if part.period is not None and first - _STRAY_GAP < part.span[0] <= last + slack
    ]
    vanished = {part.file for part in before} - {part.file for part in after}
    starts_later = min((part.span[0] for part in new), default=_NEVER) > first
    if slack or vanished:
        return rows_in(new) < rows_in(old) and (starts_later or bool(vanished))
    return starts_later
