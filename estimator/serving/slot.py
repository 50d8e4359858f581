"""One published slot. Each of its parts is made from the rows when first asked for."""

from bisect import bisect
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby
from math import inf
from time import time

from estimator.serving.drawing import Drawing, KeptDraws
from estimator.serving.holdout import EvenSplit
from estimator.serving.picking import Arms, Lineup, Pages
from estimator.serving.rows import Rows
from estimator.serving.terms import Names, Row

_SETS = set, frozenset


class Slot(Drawing):
    def __init__(self, name: str, rows: Rows, slates: Rows | None, kept: KeptDraws) -> None:
        self.name, self._rows, self._slates, self._kept = name, rows, slates, kept
        columns = ("position", "arm", "share", "ends_at", "holdout")
        top = [row[1:] for row in rows.of(name, *columns) if row[0] == 1]
        self.arms = Arms({arm: share for arm, share, *_ in top})
        self.holdout: float = top[-1][3] or 0.0
        self._ends = {arm: inf if end is None else end for arm, _, end, _ in top if arm is not None}
        self._times = sorted(set(self._ends.values()))
        self.first_end = min(self._times, default=inf)
        self._live = 0, frozenset(self._ends)

    def allowed(self, eligible: Iterable[object] | None) -> Names | None:
        """The eligible arms that have not ended; None if that is all of them."""
        passed, arms = self._live
        if self.first_end < inf and (now_passed := bisect(self._times, now := time())) != passed:
            arms = frozenset(arm for arm, end in self._ends.items() if now < end)
            self._live = now_passed, arms
        if isinstance(eligible, _SETS):
            found = arms & eligible  # a set of text is never walked, however large
            exact = len(found) == len(eligible) or type(next(iter(eligible))) is str
            arms = found if exact else arms.intersection(map(str, eligible))
        elif isinstance(eligible, str):
            raise TypeError(
                f"eligible takes a collection of arms. Write {{{eligible!r}}} for one arm."
            )
        elif eligible is not None:
            arms = arms.intersection(map(str, eligible))
        return None if len(arms) == len(self._ends) else arms

    @cached_property
    def pages(self) -> Pages:
        return Pages(self.lineups() or {(arm,): share for arm, share in self.arms.shares.items()})

    def lineups(self) -> dict[Lineup, float]:
        """The published slates, in the order of their intervals."""
        weights: dict[Lineup, float] = {}
        columns = ("share_from", "share_to", "position", "arm")
        rows = self._slates.of(self.name, *columns) if self._slates else []
        for (start, end), places in groupby(rows, key=lambda row: row[:2]):
            lineup = tuple(row[3] for row in places)
            weights[lineup] = weights.get(lineup, 0) + end - start
        return weights

    @cached_property
    def even(self) -> EvenSplit:
        return EvenSplit(self.name, self._rows, self._kept)

    def _published(self) -> list[Row]:
        return [Row(*row) for row in self._rows.of(self.name, *Row._fields) if row[1]]
