"""Telling a dead click feed from a sparse or a slow one. Pure logic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from math import log

from msgspec import Struct

SURPRISE = 23  # minus the log of a chance of one in ten billion
DEAD_RATIO = 0.02
ALIVE_RATIO = 0.25
_ALIVE_CLICKS = 3

Traffic = tuple[int, int, float]  # a period, its views and its clicks


class Silence(Struct, frozen=True):
    """The newest periods that lack their clicks, as one run leaves them for the next."""

    first: int
    periods: int
    lag: int  # how many periods the feed has shown that it runs behind

    @property
    def dead(self) -> bool:
        return self.periods > self.lag


@dataclass(frozen=True)
class Stretch:
    """The periods from `first` on, and those before."""

    first: int
    views: float
    clicks: float
    earlier_views: float
    earlier_clicks: float

    @property
    def due(self) -> float:
        return self.views * self.earlier_clicks / self.earlier_views

    @property
    def silent(self) -> bool:
        return self.clicks <= DEAD_RATIO * self.due

    @property
    def surprise(self) -> float:
        """The log likelihood ratio of two rates against one."""
        rate = (self.clicks + self.earlier_clicks) / (self.views + self.earlier_views)
        halves = (self.clicks, self.views), (self.earlier_clicks, self.earlier_views)
        return sum(clicks * log(clicks / views / rate) for clicks, views in halves if clicks)


def _stretches(newest_first: Sequence[Traffic]) -> Iterator[Stretch]:
    views = list(accumulate(row[1] for row in newest_first))
    clicks = list(accumulate(row[2] for row in newest_first))
    for row, seen, clicked in zip(newest_first, views, clicks, strict=True):
        if 0 < seen < views[-1] and clicked < clicks[-1]:
            yield Stretch(row[0], seen, clicked, views[-1] - seen, clicks[-1] - clicked)


def silent_stretch(newest_first: Sequence[Traffic], earlier: Silence | None) -> Stretch | None:
    stretches = list(_stretches(newest_first))
    suspects = list(takewhile(lambda stretch: stretch.silent, stretches))
    # A stray click does not end a silence that is known.
    for at, known in enumerate(stretches):
        if earlier and known.first == earlier.first and known.silent:
            rate = ALIVE_RATIO * known.due / known.views
            if all(part.clicks < max(rate * part.views, _ALIVE_CLICKS) for part in stretches[:at]):
                suspects.append(known)
    worst = max(suspects, key=lambda stretch: stretch.surprise, default=None)
    return worst if worst and worst.surprise > SURPRISE else None


def remember(stretch: Stretch, newest_first: Sequence[Traffic], earlier: Silence | None) -> Silence:
    """A silence that moves on at the same length, as its clicks come in, is only a lag."""
    periods, lag = newest_first[0][0] - stretch.first + 1, earlier.lag if earlier else 0
    if earlier and earlier.first < stretch.first and earlier.periods == periods:
        filled = any(clicks for period, _, clicks in newest_first if period == earlier.first)
        lag = periods if filled else lag
    return Silence(stretch.first, periods, lag)
