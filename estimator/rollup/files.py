"""Looking at files: read the new and changed ones, and sample those that may repeat each other."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from math import ceil

from estimator.rollup import impressions
from estimator.rollup.inventory import Inventory
from estimator.rollup.ledger import Part, PartKey, by_period, extents, read_parts, spans
from estimator.rollup.reading import Findings, Request
from estimator.rollup.review import Review
from estimator.rollup.samples import RANKS, SAMPLE_ROWS, pack
from estimator.rollup.slivers import SLIVER
from estimator.rollup.snapshots import look_at_snapshot
from estimator.rollup.tallies import Survey, Tallier
from estimator.settings import Settings
from estimator.sources import SourceFile
from estimator.storage import Database, Sql

# A sample takes a second pass. In a run of up to this many rows, the newest periods get one anyway.
ALWAYS_SAMPLED_ROWS = 500_000
_ALWAYS_SAMPLED_PERIODS = 400
_AT_ONCE = 2  # seconds
_PERIODS_SAMPLED = 4  # of the others that the same files share


class Folder(Inventory):
    """The files of [source]."""

    def __init__(self, database: Database, settings: Settings, request: Request) -> None:
        super().__init__(database, settings, request)
        if self.is_table:
            return
        if request.judge_again:
            self.changed = set(self.present)
        elif request.reread:
            parts = read_parts(database, since=request.since)
            self.changed |= {part.file for part in parts} & self.present.keys()

    def look(self, tallier: Tallier, request: Request, progress: Callable[[str], None]) -> Findings:
        if self.is_table:
            return look_at_snapshot(self, tallier, request, progress)
        database, survey = tallier.database, Survey()
        progress(f"Reading {len(self.changed):,} file{'' if len(self.changed) == 1 else 's'}")
        moved = self.changed | self.missing
        stale = read_parts(database, files=sorted(moved))
        if self.changed:
            read = tallier.survey if tallier.settings.source.impression else tallier.tally
            with self._events(tallier, [(name, None) for name in self.changed]) as (events, files):
                survey = read(events, files)
                if sum(part.rows_read for part in survey.parts.values()) <= ALWAYS_SAMPLED_ROWS:
                    _sample(tallier, events, files, _newest_unsampled(survey, stale))
            written = _written([self.present[name] for name in self.changed], survey)
            for part in survey.parts.values():
                part.written = written[part.file]
        if self.is_partial:  # a recount may need the other files of these periods
            touched = by_period([*survey.parts.values(), *stale]).keys()
            nearby = impressions.widened(touched, 2 * impressions.reach(tallier.settings))
            if self.make_sure_of(p.file for p in read_parts(database, periods=sorted(nearby))):
                return self.look(tallier, request, progress)
        if request.reread:
            stale += [part for part in read_parts(database, since=request.since) if part.purged]
        self.record(self.changed)
        seen = survey.parts.values()
        return Findings(survey, stale, moved, self.present, seen, partial(self._events, tallier))

    def sample_rivals(self, tallier: Tallier, reviews: Iterable[Review]) -> None:
        """Sample the larger files too, in a few of the periods where one may repeat another."""
        wanted, shared = [], Counter[frozenset[str]]()
        for review in () if self.is_table else reviews:
            if review.unjudged and _may_repeat(review.parts):
                shared[files := frozenset(part.file for part in review.parts)] += 1
                if shared[files] <= _PERIODS_SAMPLED:
                    wanted += [part for part in review.present if not part.sample]
        if wanted:
            with self._events(tallier, [part.key for part in wanted]) as (events, names):
                _sample(tallier, events, names, wanted)

    @contextmanager
    def _events(
        self, tallier: Tallier, parts: Collection[PartKey]
    ) -> Iterator[tuple[Sql, list[str]]]:
        names = sorted({file for file, _ in parts})
        with self.events(tallier.engine, names) as events:
            yield events, names


def _written(files: list[SourceFile], survey: Survey) -> dict[str, float]:
    """When each was. Copying a folder shuffles that, so of reports written at once, one that
    starts and ends later than another is the newer."""
    written = {file.name: file.written for file in files}
    reports = sorted(
        (first, last, file)
        for file, (first, last) in extents(survey.parts.values()).items()
        if first % 60 == last % 60 == 0
    )
    open_reports: list[tuple[float, float, str]] = []
    for first, last, file in reports:
        open_reports = [report for report in open_reports if report[1] >= first]
        for start, end, other in open_reports:
            if start < first and end < last and 0 <= written[other] - written[file] < _AT_ONCE:
                written[file] = written[other] + 1e-6
        open_reports.append((first, last, file))
    return written


def _may_repeat(parts: list[Part]) -> bool:
    """Not if their times never meet, or if they run side by side and yet share no precise end."""
    ordered = sorted({part.file: part for part in parts}.values(), key=lambda p: p.first_event)
    if not any(one.overlaps(other) for one, other in pairwise(ordered)):
        return False
    firsts, lasts = [p.first_event for p in ordered], [p.last_event for p in ordered]
    precise = len({end for end in firsts + lasts if end % 1}) == 2 * len(ordered)
    return not precise or min(lasts) - max(firsts) < (1 - SLIVER) * (max(lasts) - min(firsts))


def _newest_unsampled(survey: Survey, stale: list[Part]) -> list[Part]:
    sampled = {(part.key, part.content) for part in stale if part.sample}
    wanted = by_period(p for p in survey.parts.values() if (p.key, p.content) not in sampled)
    return [part for period in sorted(wanted)[-_ALWAYS_SAMPLED_PERIODS:] for part in wanted[period]]


def _sample(tallier: Tallier, events: Sql, files: list[str], parts: list[Part]) -> None:
    if not (periods := by_period(parts)):
        return
    calendar, numbers = tallier.settings.calendar, {file: at for at, file in enumerate(files)}
    below, thinned = {}, []
    for period, held in periods.items():
        for part in held:
            seconds = min(part.last_event - part.first_event + 1, part.rows_read)
            below[part] = min(ceil(RANKS * 2 * SAMPLE_ROWS / seconds), RANKS)
            if below[part] < RANKS:
                first, last = calendar.ticks(period, period)
                thinned += [(numbers[part.file], t, below[part]) for t in range(first, last + 1)]
    query = tallier.render(
        "rollup/sample",
        events=events,
        ticks=[calendar.ticks(*span) for span in spans(periods)],
        thinned=thinned,
        ranks=RANKS,
        most=SAMPLE_ROWS,
    )
    entries = defaultdict(list)
    for row in tallier.engine.rows(query):
        entries[files[row.file_number], calendar.period_of_tick(row.tick)].append(row.entries)
    for part in below:
        part.sample = pack(entries[part.file, part.period or 0], below[part])
