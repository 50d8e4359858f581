"""Rolling up files: read the new and changed ones, and recount just the periods that need it."""

from collections.abc import Callable, Collection

from msgspec import structs

from estimator.rollup import impressions
from estimator.rollup.cells import Plan, settle
from estimator.rollup.copies import Change, judge
from estimator.rollup.ledger import LedgerChange, Part, by_period, read_parts, record
from estimator.rollup.purges import given_up, trimmed_parts
from estimator.rollup.reading import Reading, Request
from estimator.rollup.tallies import Survey, Tallier
from estimator.settings import Settings
from estimator.sources import SourceFile, file_events, list_files
from estimator.storage import Database
from estimator.storage.state import State


class Folder:
    """The files now present, against those last read."""

    def __init__(self, database: Database, settings: Settings, request: Request) -> None:
        found = list_files(settings.source.path or "", settings.root)
        known = {row.file: row.stamp for row in database.rows("ledger/files")}
        self.present = {file.name: file for file in found}
        self.missing = known.keys() - self.present.keys()
        self.changed = {file.name for file in found if known.get(file.name) != file.stamp}
        if request.reread and request.since is None:
            self.changed = set(self.present)
        elif request.reread:
            parts = read_parts(database, since=request.since)
            self.changed |= {part.file for part in parts} & self.present.keys()

    def files(self, names: Collection[str]) -> list[SourceFile]:
        return [self.present[name] for name in sorted(names) if name in self.present]


def roll_up_files(
    tallier: Tallier,
    state: State,
    request: Request,
    folder: Folder,
    progress: Callable[[str], None],
) -> Reading:
    database, settings = tallier.database, tallier.settings
    changed = folder.files(folder.changed)
    progress(f"Reading {len(changed):,} file{'' if len(changed) == 1 else 's'}")
    survey = _read(tallier, changed, tally=not settings.source.impression)
    review = _Review(database, request, folder, survey)
    reading = Reading(sum(part.rows_read for part in survey.parts.values()), survey.rejections)
    if settings.source.impression:
        plan, protected = _plan_impressions(tallier, review, reading)
    else:
        plan, protected = _plan_rows(tallier, review), review.purged
    protected = {period for period in protected if not given_up(request, period)}
    reading.settled = settle(tallier, state, plan, lambda _: protected)

    reading.settled.kept |= review.purged - plan.recount
    record(database, review.ledger_change(plan.recount - reading.settled.kept))
    database.execute("ledger/forget_files", files=sorted(folder.changed | folder.missing))
    stamps = [{"file": file.name, "stamp": file.stamp} for file in changed]
    database.insert_rows(database.table("files"), stamps)
    return reading


def _read(tallier: Tallier, files: list[SourceFile], *, tally: bool) -> Survey:
    if not files:
        return Survey()
    with file_events(tallier.engine, tallier.settings, files) as events:
        return (tallier.tally if tally else tallier.survey)(events, [file.name for file in files])


class _Review:
    """Each period that the changed and missing files touch, and what has become of it."""

    def __init__(
        self, database: Database, request: Request, folder: Folder, survey: Survey
    ) -> None:
        self.folder, self.survey, self._request = folder, survey, request
        self.moved = folder.changed | folder.missing
        before = read_parts(database, files=sorted(self.moved))
        self._timeless = [part for part in before if part.period is None]
        before = [part for part in before if part.period is not None and not part.purged]
        now = by_period(survey.parts.values())
        asked = set(by_period(read_parts(database, since=request.since) if request.reread else []))
        self.periods = by_period(before).keys() | now.keys() | asked
        self.stored = by_period(read_parts(database, periods=sorted(self.periods)))
        still_there = [part for part in before if part.file in folder.changed]
        self._trimmed = trimmed_parts(database, still_there, survey, self.moved)
        self._verdicts = verdicts = judge(
            {period: self._change(period, now[period], period in asked) for period in self.periods}
        )
        self.plan = Plan(recount={period for period in verdicts if verdicts[period].recount})
        extended = self.periods - self.plan.recount
        self.added = [part for period in extended for part in verdicts[period].added]
        self.plan.extend = set(by_period(self.added))
        self.purged = {period for period in verdicts if verdicts[period].purged}

    def _change(self, period: int, now: list[Part], asked: bool) -> Change:
        change = Change(asked=asked, rewritten=asked and given_up(self._request, period))
        for part in self.stored[period]:
            if part.purged or part.file in self.folder.missing or part in self._trimmed:
                change.gone.append(part)
            elif part.file not in self.moved or part.same_rows(self.survey.parts.get(part.key)):
                change.steady.append(part)
            else:
                change.rewritten = True
        unchanged = {part.file for part in change.steady}
        change.fresh = [part for part in now if part.file not in unchanged]
        return change

    def ledger_change(self, recounted: set[int]) -> LedgerChange:
        stored = [part for period in self.periods for part in self.stored[period]]
        stale = [part for part in stored if part.purged or part.file in self.moved]
        # A file that was cut short shares its key with what it lost.
        keys = {part.key for part in stale if part.file not in self.moved}
        untouched = [part for part in stored if part.key in keys and not part.purged]
        purged = [
            structs.replace(part, purged=True)
            for period, verdict in self._verdicts.items()
            if not (period in recounted and (given_up(self._request, period) or verdict.absorbed))
            for part in verdict.purged
        ]
        parts = [*self.survey.parts.values(), *untouched, *purged]
        return LedgerChange(stale + self._timeless, parts, self.survey.rejections)


def _plan_rows(tallier: Tallier, review: _Review) -> Plan:
    plan, folder = review.plan, review.folder
    for period, parts in by_period(review.added).items():
        for part in parts:
            plan.pick(review.survey, part.file, period)
    for file, touched in review.survey.parts:
        if touched in plan.recount:
            plan.pick(review.survey, file, touched)
    # Only what the ledger knows of: rows that a neighbour has gained since the listing are new.
    neighbours = [
        (part.file, period)
        for period in plan.recount
        for part in review.stored[period]
        if not part.purged and part.file not in review.moved
    ]
    if files := folder.files({file for file, _ in neighbours}):
        with file_events(tallier.engine, tallier.settings, files) as events:
            tallied = tallier.tally(events, [file.name for file in files], plan.recount)
        for file, period in neighbours:
            plan.pick(tallied, file, period)
    return plan


def _plan_impressions(tallier: Tallier, review: _Review, reading: Reading) -> tuple[Plan, set[int]]:
    changed = review.plan.recount | review.plan.extend
    if not changed:
        return Plan(), set()
    reach = impressions.reach(tallier.settings)
    stored = read_parts(tallier.database, since=min(changed) - 2 * reach)
    present = by_period(
        [part for part in stored if not part.purged and part.file not in review.moved]
        + list(review.survey.parts.values())
    )
    plan = Plan(recount=changed | impressions.near(present, changed, reach))
    needed = impressions.near(present, plan.recount, reach)
    if files := review.folder.files({part.file for period in needed for part in present[period]}):
        with file_events(tallier.engine, tallier.settings, files) as events:
            tallied = tallier.tally(events, [""], plan.recount)
        reading.waiting_clicks = impressions.waiting_clicks(tallied)
        for period in plan.recount:
            plan.pick(tallied, "", period)
    purged_earlier = by_period(part for part in stored if part.purged).keys() - review.periods
    purged = purged_earlier | review.purged
    # A purged file may have held the clicks of earlier periods' views.
    return plan, impressions.near(
        plan.recount, {period - reach // 2 for period in purged}, reach // 2
    )
