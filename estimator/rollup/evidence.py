"""Whether files hold the same rows, or only rows that happen to be equal. Pure logic.

Two servers can log the same second, arm and click, so each shared row is weighed by how unlikely
it is that separate producers both have it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import islice
from math import log, pi
from operator import add

from estimator.rollup.ledger import Part
from estimator.rollup.samples import Row
from estimator.rollup.slivers import is_sliver

# Weights are minus the log of a chance: 12 is six in a million.
CERTAIN, LIKELY, SUSPECT = 12.0, 6.0, 3.0


@dataclass
class Evidence:
    """How many of some rows another side has too. It gathers over periods."""

    compared: int = 0
    shared: int = 0
    close: int = 0  # not shared, but figures so near may be a correction
    rows_at_stake: float = 0
    timed: bool = False  # the times alone are unlikely, as the hours of a report are not
    # Of events at the same times, how often we have more clicks (1), as many (0) or fewer (-1).
    _clicked: Counter[int] = field(default_factory=Counter)
    _reported: Counter[int] = field(default_factory=Counter)  # the same, of rows with many views
    _figures: set[tuple[int, int]] = field(default_factory=set)  # the shared rows' ids and views
    _weights: dict[object, float] = field(default_factory=dict)

    @property
    def agreement(self) -> float:
        return self.shared / max(self.compared, 1)

    @property
    def weight(self) -> float:
        """That of the shared rows, less what it takes to say which those are."""
        sizes = filter(None, (self.shared, self.compared - self.shared))
        return sum(self._weights.values()) + sum(n * log(n / self.compared) for n in sizes)

    @property
    def _under_quotas(self) -> Counter[int]:
        """How clicks compare, if no arm's views ever vary. Separate producers may share those."""
        arms = len({ids for ids, _ in self._figures})
        return self._reported if arms == len(self._figures) < self._reported.total() else Counter()

    @property
    def _clicks_disagree(self) -> bool:
        """A correction keeps most clicks, or only adds or removes them."""
        clicked = self._clicked + self._under_quotas
        return min(clicked[1], clicked[-1]) >= max(clicked[0], 2)

    def proves(self, *, expected: bool) -> bool:
        """A repeat is `expected` where one file is gone, or is known to repeat another."""
        weight, agreement, quotas = self.weight, self.agreement, self._under_quotas
        figures = len({views for _, views in self._figures})
        if self._clicks_disagree or quotas[0] < quotas[1] + quotas[-1]:
            return False
        return (
            (weight >= CERTAIN and (agreement >= 0.5 or self.timed or figures > 2))
            or (weight >= LIKELY and agreement >= 0.75 and (self.shared > 1 or figures > 0))
            or (expected and weight >= LIKELY - 1 and (agreement >= 0.5 or figures > 1))
        )

    @property
    def proves_nearly_all(self) -> bool:
        return self.weight >= LIKELY and self.agreement >= 0.9

    @property
    def suggests(self) -> bool:
        if self._clicks_disagree and not self.close:
            return False
        enough = SUSPECT if self.agreement >= 0.5 else LIKELY + 1
        mostly = self.shared + self.close >= 0.75 * max(self.compared, 1)
        return self.weight >= enough or (mostly and (self.weight >= 0 or self.close > 0))

    def add_samples(
        self, ours: Sequence[Part], theirs: Sequence[Part], most: int | None = None
    ) -> "Evidence":
        """Look for each sampled row of `ours`, taken together, in `theirs`."""
        rows: dict[Row, tuple[int, float]] = {}
        for part in ours:
            for row, (times, clicks) in part.sampled.rows.items():
                before = rows.get(row, (0, 0.0))
                rows[row] = before[0] + times, before[1] + clicks
        found, clashes, at_stake = [], 0, self.shared + self.close
        for row, (times, clicks) in islice(rows.items(), most):
            others = [part for part in theirs if part.spans(row[0] // 1000)]
            copies = [part.sampled.rows[row] for part in others if row in part.sampled.rows]
            if len(copies) > 1:
                copies.append((sum(copy[0] for copy in copies), sum(copy[1] for copy in copies)))
            if not others or not (row[2] or clicks) or (len(ours) > 1 and not knows(ours, row)):
                continue
            same = [copy[1] for copy in copies if copy[0] == times]
            # A single event has no figure but its click, unless its time is precise.
            is_bare = row[2] <= 1 and row[0] % 1000 == 0
            if same and (is_bare or row[2] > 1) and len(others) == 1 and (clicks or same[0]):
                compared = self._clicked if is_bare else self._reported
                compared[(clicks > same[0]) - (clicks < same[0])] += 1
            if clicks in same or (same and (times > 1 or not is_bare)):
                found.append((row, times, clicks, clicks in same, others))
            elif knows(others, row):
                self.compared += 1
                clashes += any(row[0] in part.sampled.times for part in others)
                self.close += bool(same and row[0] % 60_000) or any(
                    _is_close(row, clicks, part) for part in others
                )
        # Logs that often have other rows at the same times tick to one clock.
        in_step = 4 * clashes > len(found)
        usual = Counter((*row[1:], *figures) for row, figures in rows.items())
        moments = len({row[0] for row in rows})
        for row, times, clicks, exact, others in found:
            time, ids, views = row
            chance = len(others) * _equal_counts(views * times or clicks)
            if views > 1:
                self._figures.add((ids, views))
                chance *= _equal_counts(clicks) if exact and clicks else 1
            if views <= 1 and in_step:
                chance = max(chance, usual[*row[1:], times, clicks] / moments)
            elif (by_time := _equal_times(time / 1000, others)) < min(chance, 0.5) and not in_step:
                chance, self.timed = by_time, True
            # A figure that recurs with other clicks may be a quota, and tells nothing new.
            self._weights[row if exact or views <= 1 else views] = -log(min(chance, 1))
        self.compared += len(found)
        self.shared += len(found)
        share = (self.shared + self.close - at_stake) / max(len(rows), 1)
        self.rows_at_stake += share * sum(part.rows_read for part in ours)
        return self

    def add_totals(self, ours: Sequence[Part], theirs: Sequence[Part]) -> "Evidence":
        """Compare each side as one row. This needs no samples."""
        one, other = reduce(add, ours), reduce(add, theirs)
        ends = {one.first_event, one.last_event} & {other.first_event, other.last_event}
        weight = sum(-log(_equal_times(end, [one, other])) for end in ends)
        if one.alike(other):
            weight += SUSPECT * min(one.rows_read, 4)
        self.compared += 1
        if weight >= SUSPECT:
            self.shared += 1
            self._weights[one.period] = weight
        elif ends and _near(one.rows_read, other.rows_read):
            self.close += one.views is None or other.views is None or _near(one.views, other.views)
        self.rows_at_stake += min(one.rows_read, other.rows_read)
        return self


def knows(parts: Sequence[Part], row: Row) -> bool:
    """Whether their samples tell how often they hold the row."""
    return all(part.sampled.knows(row) for part in parts if part.spans(row[0] // 1000))


def _equal_counts(count: float) -> float:
    """The most that the chance of a Poisson count can be, whatever its mean."""
    return min(float((2 * pi * abs(count)) ** -0.5), 0.37)


def _equal_times(time: float, parts: Sequence[Part]) -> float:
    """The chance that they have a row at just this time. A whole minute may be a label."""
    if time % 60 == 0:
        return 1
    grain = 1 if time % 1 == 0 else 1e-3 if round(time, 3) == time else 1e-6
    rate = sum(part.rows_read / max(part.last_event - part.first_event, 1) for part in parts)
    return min(rate * grain, 1)


def _near(one: float, other: float) -> bool:
    return is_sliver(abs(one - other), max(abs(one), abs(other)))


def _is_close(row: Row, clicks: float, part: Part) -> bool:
    return row[2] > 1 and any(
        _near(row[2], other[2]) and _near(clicks, part.sampled.rows[other][1])
        for other in part.sampled.moments.get(row[:2], ())
    )
