"""Rolling up files: read the new and changed ones, and recount just the periods that need it."""

from collections.abc import Callable, Collection

from msgspec import structs

from estimator.rollup import impressions
from estimator.rollup.cells import Plan, settle
from estimator.rollup.copies import judge
from estimator.rollup.ledger import LedgerChange, Part, by_period, read_parts, record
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
        plan, protected = _plan_rows(tallier, review), set(review.purged)
    reading.settled = settle(tallier, state, plan, lambda _: set() if request.force else protected)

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
        self.folder, self.survey = folder, survey
        self.plan = Plan()
        self.added: list[Part] = []
        self.purged: dict[int, list[Part]] = {}
        self._moved = folder.changed | folder.missing
        before = read_parts(database, files=sorted(self._moved))
        self._timeless = [part for part in before if part.period is None]
        now = by_period(survey.parts.values())
        periods = by_period(part for part in before if not part.purged).keys() | now.keys()
        asked: Collection[int] = ()
        if request.reread:
            asked = by_period(read_parts(database, since=request.since)).keys()
        self.periods = periods | set(asked)
        self.stored = by_period(read_parts(database, periods=sorted(self.periods)))
        self._earliest = _earliest_event(database, survey, self._moved)
        for period in self.periods:
            self._review(period, now[period], asked=period in asked)

    def _review(self, period: int, now: list[Part], *, asked: bool) -> None:
        gone, steady, rewritten = [], [], asked
        for part in self.stored[period]:
            if part.purged or part.file in self.folder.missing:
                gone.append(part)
            elif part.file not in self._moved or part.same_rows(self.survey.parts.get(part.key)):
                steady.append(part)
            elif part.span[0] < self._earliest:  # a rolling export has dropped its oldest rows
                gone.append(part)
            else:
                rewritten = True
        unchanged = {part.file for part in steady}
        fresh = [part for part in now if part.file not in unchanged]
        verdict = judge(gone=gone, fresh=fresh, steady=steady, rewritten=rewritten)
        if verdict.purged:
            self.purged[period] = verdict.purged
        if verdict.recount:
            self.plan.recount.add(period)
        elif verdict.added:
            self.plan.extend.add(period)
            self.added += verdict.added

    def ledger_change(self, recounted: set[int]) -> LedgerChange:
        """A period that was recounted holds the present files' rows and no others."""
        stored = [part for period in self.periods for part in self.stored[period]]
        stale = [part for part in stored if part.purged or part.file in self._moved]
        purged = [
            structs.replace(part, purged=True)
            for period, parts in self.purged.items()
            if period not in recounted
            for part in parts
        ]
        parts = [*self.survey.parts.values(), *purged]
        return LedgerChange(stale + self._timeless, parts, self.survey.rejections)


def _earliest_event(database: Database, survey: Survey, moved: set[str]) -> float:
    untouched = database.row("ledger/first_event", other_than=sorted(moved)).first_event
    times = [untouched, *(part.first_event for part in survey.parts.values())]
    return min((time for time in times if time is not None), default=float("inf"))


def _plan_rows(tallier: Tallier, review: _Review) -> Plan:
    plan, folder = review.plan, review.folder
    for period, parts in by_period(review.added).items():
        for part in parts:
            plan.pick(review.survey, part.file, period)
    neighbours = {
        part.file for period in plan.recount for part in review.stored[period] if not part.purged
    }
    surveys = [review.survey]
    if files := folder.files(neighbours - folder.changed):
        with file_events(tallier.engine, tallier.settings, files) as events:
            surveys.append(tallier.tally(events, [file.name for file in files], plan.recount))
    for survey in surveys:
        for file, touched in survey.parts:
            if touched in plan.recount:
                plan.pick(survey, file, touched)
    return plan


def _plan_impressions(tallier: Tallier, review: _Review, reading: Reading) -> tuple[Plan, set[int]]:
    changed = review.plan.recount | review.plan.extend
    if not changed:
        return Plan(), set()
    reach = impressions.reach(tallier.settings)
    stored = read_parts(tallier.database, since=min(changed) - 2 * reach)
    moved = review.folder.changed | review.folder.missing
    present = by_period(
        [part for part in stored if not part.purged and part.file not in moved]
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
    purged = purged_earlier | review.purged.keys()
    # A purged file may have held the clicks of earlier periods' views.
    return plan, impressions.near(
        plan.recount, {period - reach // 2 for period in purged}, reach // 2
    )
