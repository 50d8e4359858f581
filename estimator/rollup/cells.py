"""Bringing `cells` in line with new tallies."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from estimator.rollup.ledger import spans
from estimator.rollup.tallies import Survey, Tallier
from estimator.storage import Sql
from estimator.storage.state import State


@dataclass
class Plan:
    """Which tallies go into which periods."""

    recount: set[int] = field(default_factory=set)  # the tallies replace these periods' counts
    extend: set[int] = field(default_factory=set)  # they go on top of these periods' counts
    picks: list[tuple[int, int, int]] = field(default_factory=list)  # file number, tick, period

    def pick(self, survey: Survey, file: str, period: int) -> None:
        self.picks += [(*where, period) for where in survey.tallies[file, period]]


@dataclass
class Settled:
    kept: set[int] = field(default_factory=set)  # not lowered, since their events were purged
    restated: set[int] = field(default_factory=set)  # applied already, and now changed


def settle(
    tallier: Tallier, state: State, plan: Plan, protect: Callable[[set[int]], Collection[int]]
) -> Settled:
    """Carry out the plan. Of the periods that would fall, `protect` says which may not."""
    database = tallier.database
    floor = state.pruned_before
    periods = {period for period in plan.recount | plan.extend if floor is None or period >= floor}
    if not periods:
        return Settled()
    counted = database.rows("ledger/counted_periods", first=min(periods), last=max(periods))
    known = periods & {row.period for row in counted}
    picks = [pick for pick in plan.picks if pick[2] in periods]
    routes = {
        period: "compare" if period in known else "direct" if tallies == 1 else "merge"
        for period, tallies in Counter(period for *_, period in picks).items()
    }
    database.execute("rollup/create_picks")
    database.insert_rows(
        Sql("picks"),
        [
            {"file_number": number, "tick": tick, "period": period, "route": routes[period]}
            for number, tick, period in picks
        ],
    )
    database.analyze(Sql("picks"))
    values = {"tallies": tallier.stored, "shape": tallier.shape}
    for route in sorted({"direct", "merge"} & set(routes.values())):
        database.execute("rollup/insert_new", route=route, **values)
    filled = set(routes) - known

    settled, changed = Settled(), set()
    if known:
        extended = sorted(plan.extend & known)
        database.execute(
            "rollup/compare", route="compare", periods=sorted(known), extended=extended, **values
        )
        database.analyze(Sql("changes"))
        changes = database.rows("rollup/changed_periods", **values)
        if lowered := {row.period for row in changes if row.lowered}:
            settled.kept = lowered & set(protect(lowered))
        changed = {row.period for row in changes} - settled.kept
    if changed:
        database.execute("rollup/delete_changed", periods=sorted(changed))
        database.execute("rollup/insert_changed", periods=sorted(changed))

    if state.applied_before is not None:
        settled.restated = {period for period in filled | changed if period < state.applied_before}
    for table in ["picks", "changes"] if known else ["picks"]:
        database.execute("storage/drop", table=Sql(table))
    if filled | changed:
        _total_periods(tallier, filled | changed)
    return settled


def _total_periods(tallier: Tallier, periods: set[int]) -> None:
    database, calendar, covering = tallier.database, tallier.settings.calendar, spans(periods)
    database.execute("rollup/forget_periods", spans=covering)
    database.insert_rows(
        database.table("periods"),
        [
            row._asdict()
            | {
                "period_start": calendar.start(row.period),
                "period_end": calendar.start(row.period + 1),
            }
            for row in database.rows("rollup/period_totals", spans=covering)
        ],
    )
