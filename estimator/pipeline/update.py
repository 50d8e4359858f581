"""The update: learn the parameters when due, and step the model through the periods that are.

SQL applies the recurrence for the newest period. Any before it, as in a first run or after late
rows, are stepped in memory from the last checkpoint that precedes them.
"""

from bisect import bisect_right
from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa

from estimator.arrays import Floats
from estimator.model import retirement
from estimator.model.interface import Counts
from estimator.model.learning import BEGINNING, Learner
from estimator.model.parameters import Parameters
from estimator.model.sample import MOST_PERIODS, no_counts
from estimator.pipeline import checkpoints
from estimator.pipeline.context import described
from estimator.pipeline.history import read_plan
from estimator.pipeline.job import Job
from estimator.pipeline.journal import Journal
from estimator.pipeline.learn import StoredRecords, cells_of, learner_for, lessons, read_totals
from estimator.pipeline.pairs import NO_PAIRS, Pairs, gather_pairs
from estimator.rollup.counted import views_by_period
from estimator.storage import Database, Sql
from estimator.storage.state import State

_NEGLIGIBLE = 1e-150  # products of two such numbers stay clear of underflow
_BATCH_PERIODS, _BATCH_CELLS = 256, 2_000_000


def update_evidence(job: Job, state: State, closed_before: int, *, may_learn: bool) -> Parameters:
    """Bring `evidence` up to `closed_before`, inside the caller's transaction.

    `may_learn` is false while a check fails, so that bad periods teach the model nothing.
    """
    database, settings, learner = job.database, job.settings, learner_for(job.settings)
    earlier, applied = None, BEGINNING if state.applied_before is None else state.applied_before
    if state.parameters is None:
        database.delete("sightings")
    elif not state.recompute:
        earlier = msgspec.json.decode(state.parameters, type=Parameters)
    totals = read_totals(database, closed_before, 2 * MOST_PERIODS)
    restated = state.restated_from
    changed_from = min(applied, applied if restated is None else restated)
    late = restated is not None or not earlier or bool(earlier.maturity)
    records = StoredRecords(job, learner, totals, changed_from if earlier else BEGINNING, late)
    parameters, since = learner.revise(earlier, applied, totals, records, may_learn=may_learn)
    if parameters.learned_from != (earlier and earlier.learned_from):
        job.summary.notes += lessons(settings, parameters)
    if since == BEGINNING:
        _write_position_factors(database, parameters if learner.positions else None)
    restated = state.rearrived_from if learner.by_arrival else restated
    if restated is not None:
        since = min(since, restated)
    if since >= closed_before:
        return parameters

    stepper = _Stepper(job, state, learner, parameters, since, closed_before)
    pairs = stepper.run()
    stepper.journal.report(since=min(applied, restated or applied))
    if settings.model.discounts_each_pair and (held := np.abs(pairs.state["alpha"])).any():
        usual = np.average(pairs.state["discount"], weights=held)
        return msgspec.structs.replace(parameters, discount=float(usual))
    return parameters


class _Stepper:
    def __init__(
        self,
        job: Job,
        state: State,
        learner: Learner,
        parameters: Parameters,
        since: int,
        closed_before: int,
    ) -> None:
        self._database = database = job.database
        self._settings = job.settings
        self._learner, self._parameters, self._closed_before = learner, parameters, closed_before
        self._schedule = learner.schedule(parameters, closed_before)
        self._window = (learner.goal.window or 0) * learner.by_arrival
        self._day = job.settings.calendar.periods_in(retirement.DAY)
        self._saved = [before for before in checkpoints.saved(database) if before <= since]
        self._base = base = self._saved[-1] if self._saved else BEGINNING
        # Whether `evidence` holds the sums of `_pairs`, so that SQL can carry on from it.
        self._in_step = base == state.applied_before
        self._pairs = NO_PAIRS
        if self._saved:
            load = checkpoints.current if self._in_step else checkpoints.load
            self._pairs = described(job.settings, load(database, base))
        self._published = read_plan(database, state.live_run)
        self._plan: Floats | None = None
        self.journal = Journal(job, base)
        for name, column, first in (
            ("checkpoints", "before", base + 1),
            ("dormant", "left_before", base),
        ):
            table = database.core(name, column)
            database.execute(table.delete().where(table.c[column] >= first))

    def run(self) -> Pairs:
        database, last = self._database, self._closed_before - 1
        earlier = sorted(views_by_period(database, self._base - self._window, last - 1))
        if self._schedule:
            earlier = self._schedule.busy(earlier, self._base, last)
        wanted = checkpoints.boundaries(last + 1)
        following = dict(zip(earlier, [*earlier[1:], last], strict=False))
        while earlier:
            # Only a first look shows how large periods are.
            size = (
                min(_BATCH_CELLS // len(self._pairs.slot) + 1, _BATCH_PERIODS)
                if len(self._pairs.slot)
                else 1
            )
            batch, earlier = earlier[:size], earlier[size:]
            for counts in self._read(batch):
                self._step(counts)
                if wanted[bisect_right(wanted, counts.period)] <= following[counts.period]:
                    self._save(counts.period + 1)
            self._in_step = False

        counts = next(self._read([last]), no_counts(last, len(self._pairs.slot)))
        if not self._in_step or self._base < last:
            self._step(no_counts(last - 1, len(self._pairs.slot)))  # the discount of idle periods
            self._replace_evidence(last - 1)
        self._step(counts)
        self._apply_recurrence(counts)
        self._save(last + 1)
        checkpoints.keep_only(database, wanted, self._saved)
        self.journal.write()
        return self._pairs

    def _read(self, periods: list[int]) -> Iterator[Counts]:
        """Brings the pairs in line with these periods' cells, and gives their counts."""
        database, pairs, first = self._database, self._pairs, periods[0]
        rows = database.arrow(
            "update/cells",
            **dict.fromkeys(("first", "oldest"), first - self._window),
            counted_from=first,
            last=periods[-1],
            viewed=self._schedule.viewed(periods) if self._schedule else (),
            most=None,
            measures=self._learner.measures,
            by_arrival=self._learner.by_arrival,
        )
        for at in (1, 2):  # names are looked up more than once
            rows = rows.set_column(
                at, rows.column_names[at], rows[at].combine_chunks().dictionary_encode()
            )
        plan = self._plan_of(pairs)
        if len(pairs.slot):
            dormant = retirement.dormant(pairs.state, self._day, plan, self._window)
            pairs = checkpoints.without_dormant(database, pairs, dormant, first)
        pair = pairs.locate(rows)
        if (pair < 0).any():
            new = gather_pairs(rows.filter(pair < 0).select(["slot", "arm"]))
            woken = checkpoints.dormant_rows(database, pa.chunked_array([new.arm_names]))
            woken = woken.filter(new.locate(woken) >= 0)
            self._in_step &= not woken.num_rows
            pairs = gather_pairs(new.table(), woken, pairs.table())
            pair = pairs.locate(rows)
        self._plan = plan if pairs is self._pairs else self._plan_of(pairs)
        self._pairs = pairs if pairs is self._pairs else described(self._settings, pairs)
        cells, size = cells_of(rows, pair, pairs.arm[pair]), len(pairs.slot)
        return self._learner.counts(
            cells, pair, size, pairs.arm_names, self._parameters, self._closed_before, periods
        )

    def _plan_of(self, pairs: Pairs) -> Floats | None:
        if self._published is None:
            return None
        plan, places = np.full(len(pairs.slot) + 1, np.nan), pairs.locate(self._published)
        plan[places] = self._published["share"]
        return plan[:-1]

    def _step(self, counts: Counts) -> None:
        if len(self._pairs.slot):
            state = self._learner.model.step(self._pairs.state, counts, self._parameters)
            state = retirement.note_absences(state, counts, self._plan)
            self._pairs = self._pairs.with_columns(state.columns)
            self.journal.note(self._pairs, counts)

    def _save(self, before: int) -> None:
        checkpoints.save(self._database, before, self._pairs)
        self._saved.append(before)

    def _replace_evidence(self, period: int) -> None:
        database, state = self._database, self._pairs.state
        database.delete("evidence")
        rows = {
            "period": np.full(len(state.layout), period),
            "alpha": state["alpha"],
            "gamma": state["gamma"],
        }
        database.insert(database.table("evidence"), pa.table(self._numbered() | rows))

    def _apply_recurrence(self, counts: Counts) -> None:
        database, state = self._database, self._pairs.state
        steps = {name: state[name] * (state[name] > _NEGLIGIBLE) for name in ("discount", "weight")}
        if by_arrival := self._learner.by_arrival:
            steps |= {"arrived": counts.clicks, "due": counts.effective_views}
        else:
            steps["exposure"] = state["counted_views"] / np.maximum(counts.views, 1)
        database.execute("update/steps", by_arrival=by_arrival)
        database.insert(Sql("steps"), pa.table(self._numbered() | steps))
        database.analyze(Sql("steps"), "slot", "arm")
        database.execute(
            "update/recurrence", period=counts.period, negligible=_NEGLIGIBLE, by_arrival=by_arrival
        )
        evidence = database.core("evidence", "period")
        database.execute(evidence.delete().where(evidence.c.period < counts.period))
        database.drop(Sql("steps"))

    def _numbered(self) -> dict[str, pa.Array]:
        return self._pairs.names() | {"pair": np.arange(len(self._pairs.slot), dtype=np.int32)}


def _write_position_factors(database: Database, parameters: Parameters | None) -> None:
    database.delete("position_factors")
    factors = parameters.position_factors if parameters else ()
    rows = [{"position": at, "factor": factor} for at, factor in enumerate(factors)]
    database.insert_rows(database.table("position_factors"), rows)
