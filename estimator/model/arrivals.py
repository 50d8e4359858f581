"""Counting outcomes in the period in which they come, beside the views that then fall due.

A late outcome then changes no past period, and a run takes one step however long the window is. A
view period is looked at again only at some ages, its rungs, so that a run reads few of them. Its
outcomes wait for the same rungs, so the two always match.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from estimator.arrays import Ints, runs_from
from estimator.model.delays import curves_of
from estimator.model.interface import Counts
from estimator.model.parameters import Parameters
from estimator.model.sample import Cells, effective_views, sums

OUTCOME_MEASURES = ("outcomes", "log_values", "log_squares")


class Schedule(NamedTuple):
    rungs: Ints
    oldest: int  # the age by which all outcomes are due
    heard_before: int
    # Where outcomes end before or after the views, this period takes all that is known by then.
    final: int | None

    @classmethod
    def of(cls, parameters: Parameters, window: int, closed_before: int) -> "Schedule":
        rungs = [0]
        while rungs[-1] < window:  # nothing waits for more than a quarter of its age
            rungs.append(min(rungs[-1] + max(rungs[-1] // 4, 1), window))
        heard, oldest = parameters.heard_before, len(parameters.delays.typical)
        if heard is None:
            return cls(np.array(rungs), oldest, closed_before, None)
        return cls(np.array(rungs), oldest, heard, min(heard, closed_before) - 1)

    def falling_due(self, period: int) -> tuple[Ints, Ints, Ints]:
        """The view periods that a period looks at, and the ages after and by which it counts."""
        if self.final is None or period < self.final:
            by = self.rungs[: np.searchsorted(self.rungs, self.oldest) + 1]
            return period - by, np.append(-1, by[:-1]), by
        ages = np.arange(self.rungs[np.searchsorted(self.rungs[:-1], self.oldest)] + 1)
        ages = ages[: len(ages) * (period == self.final)]
        after = np.append(-1, self.rungs)[np.searchsorted(self.rungs, ages)]
        return period - ages, after, ages + self.heard_before - 1 - period

    def busy(self, viewed: Sequence[int], first: int, end: int) -> list[int]:
        """The periods from `first` up to `end` in which these view periods may count."""
        periods = np.add.outer(np.array(viewed, dtype=np.int64), self.rungs).ravel()
        periods = np.append(periods, first - 1 if self.final is None else self.final)
        return list(np.unique(periods[(first <= periods) & (periods < end)]).tolist())

    def viewed(self, periods: Iterable[int]) -> list[int]:
        """The view periods whose cells these periods need."""
        return sorted({x for at in periods for x in (at, *self.falling_due(at)[0].tolist())})

    def counted_in(self, period: Ints, age: Ints) -> Ints:
        counted = period + self.rungs[np.searchsorted(self.rungs[:-1], age)]
        return counted if self.final is None else np.minimum(counted, self.final)


def counts_by_arrival(
    cells: Cells,
    pair: Ints,
    pairs: int,
    parameters: Parameters,
    arms: Sequence[object],
    schedule: Schedule,
    periods: Iterable[int],
) -> Iterator[Counts]:
    """For those of the periods that have anything. Outcomes are the cells with an `age`."""
    curves, row = curves_of(parameters.delays, arms)
    curves = np.column_stack([np.zeros(len(curves)), curves])  # before age 0, nothing is in
    age = cells.more["age"].astype(np.int64)
    shown, came = np.flatnonzero(age < 0), np.flatnonzero(age >= 0)
    of_views = _ByPeriod(shown, cells.period[shown])
    of_outcomes = _ByPeriod(came, schedule.counted_in(cells.period[came], age[came]))
    views, curve = effective_views(cells, parameters), row[cells.arm]
    for period in periods:
        viewed, after, by = schedule.falling_due(period)
        share = curves.take(by + 1, axis=1, mode="clip") - curves.take(after + 1, 1, mode="clip")
        due, rung = of_views.rows(viewed)
        now, new = (each.rows(np.array([period]))[0] for each in (of_views, of_outcomes))
        if not len(due) + len(now) + len(new):
            continue
        more = {
            name: sums(pair[new], cells.more[name][new], pairs)
            for name in OUTCOME_MEASURES
            if name in cells.more
        }
        if "early_clicks" in cells.more:
            more["early_clicks"] = sums(pair[now], cells.more["early_clicks"][now], pairs)
            more["early_views"] = sums(pair[now], views[now], pairs)
        yield Counts(
            period,
            sums(pair[now], cells.views[now], pairs),
            sums(pair[due], views[due] * share[curve[due], rung], pairs),
            sums(pair[new], cells.clicks[new], pairs),
            np.zeros(pairs),
            more,
        )


class _ByPeriod:
    def __init__(self, rows: Ints, period: Ints) -> None:
        order = np.argsort(period, kind="stable")
        self._rows, self._period = rows[order], period[order]

    def rows(self, periods: Ints) -> tuple[Ints, Ints]:
        """Those of the periods, and the place of each one's period among them."""
        first, end = (np.searchsorted(self._period, periods, side) for side in ("left", "right"))
        return self._rows[runs_from(first, end - first)], np.arange(len(periods)).repeat(
            end - first
        )
