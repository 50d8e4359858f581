"""The requests that each slot will get: its level, its daily cycle, and one weekly cycle for all.

Times are seconds since the epoch.
"""

from dataclasses import dataclass

import numpy as np

from estimator.arrays import Floats, Ints

DAY = 86_400.0
HISTORY = 28 * DAY
_CYCLE_HALF_LIFE, _LEVEL_HALF_LIFE = 7 * DAY, DAY / 4
_VIEWS = 30.0  # what a guess from the wider whole counts for, in views
_ROUNDS = 0.2  # and in rounds of the cycle, since no count averages out one round's luck


@dataclass(frozen=True)
class Forecast:
    rate: Floats  # [slots, parts of the day]: requests a second
    weekday: Floats  # factors, from a Thursday
    offset: float  # of local time from UTC
    past: Floats  # all slots' requests in each period that it learned from; NaN where unknown

    def exposure(self, start: Floats | float, end: Floats | float) -> Floats:
        """[..., parts of the day]: what to multiply `rate` by for the requests in between."""
        return np.maximum(self._since_epoch(end) - self._since_epoch(start), 0)

    def _since_epoch(self, moment: Floats | float) -> Floats:
        day, time = np.divmod(np.asarray(moment)[..., None] + self.offset, DAY)
        weeks, weekday = np.divmod(day.astype(np.int64), 7)
        parts, earlier = self.rate.shape[1], np.append(0, self.weekday.cumsum())
        today = np.clip(time * parts / DAY - np.arange(parts), 0, 1) * self.weekday[weekday]
        return np.asarray((weeks * earlier[7] + earlier[weekday] + today) * DAY / parts)


def learn_traffic(
    edges: Floats, offsets: Floats, views: Floats, filled: Floats, totals: Floats | None = None
) -> Forecast:
    """`edges` bound consecutive periods, and `offsets` are those of local time at each.

    `views` is [periods, slots], and `filled` the part of the requests that could become views.
    They may cover only the newest periods, if `totals` has all slots' views in every one.
    """
    length = np.diff(edges)
    if not views.any():
        return Forecast(np.zeros((views.shape[1], 1)), np.ones(7), offsets[-1], length * np.nan)
    parts = int(np.clip(round(DAY / np.median(length)), 1, 24))
    day, time = np.divmod(edges[:-1] + length / 2 + offsets[:-1], DAY)
    part, weekday = (time * parts / DAY).astype(np.int64), day.astype(np.int64) % 7
    age, known = edges[-1] - edges[1:], slice(len(length) - len(views), None)
    slow = 0.5 ** (age / _CYCLE_HALF_LIFE)
    every = views.sum(axis=1) if totals is None else totals
    typical = (np.bincount(part, every) / np.maximum(np.bincount(part), 1))[part]
    working = (every > 0) | (typical < _VIEWS)  # an empty period that is usually busy is an outage
    filled = filled * working[known, None]
    # A slot's life starts with its first view.
    open_for = length[known, None] * filled * (views.cumsum(axis=0) > 0)
    if totals is None:
        level = views.sum(axis=0) / np.maximum(open_for.sum(axis=0), 1e-9)
        totals, usual = every, open_for @ level
    else:
        usual = length * working * (totals.cumsum() > 0)
    usual = usual * (slow @ totals) / (slow @ usual)
    weekly = np.ones(7)
    for _ in range(2):
        daily = _factors(part, parts, slow, totals[:, None], (usual * weekly[weekday])[:, None])
        weekly = _factors(weekday, 7, slow, totals[:, None], usual[:, None] * daily[part])[:, 0]

    def ratio(weight: Floats, expected: Floats, guess: float) -> Floats:
        return np.asarray((weight @ views + guess) / (weight @ expected + max(guess, 1e-300)))

    part, slow = part[known], slow[known]
    expected = open_for * weekly[weekday[known], None] * daily[part]
    level = ratio(slow, expected, 0)
    own = _factors(part, parts, slow, views, expected * level)
    fast = 0.5 ** (age[known] / max(_LEVEL_HALF_LIFE, 2 * length[-1]))
    # A lull may end at any time, and too low a forecast overspends.
    level *= np.maximum(ratio(fast, expected * level * own[part], _VIEWS), 0.5)
    rate, past = level * own * daily, length * np.nan
    unfilled = (1 - filled) * (length * weekly[weekday])[known, None] * rate[part]
    past[known] = np.where(working[known], (views + unfilled).sum(axis=1), np.nan)
    return Forecast(rate.T, weekly, offsets[-1], past)


def _factors(group: Ints, groups: int, weight: Floats, views: Floats, expected: Floats) -> Floats:
    """[groups, slots]: views over those expected, drawn towards 1 where little was seen."""
    member = (group == np.arange(groups)[:, None]) * weight
    visit = len(group) / (1 + np.count_nonzero(np.diff(group)))  # periods in a row, in one group
    seen, due = member @ views, member @ expected
    guess = _VIEWS + _ROUNDS * due.sum(axis=0) / max(weight.sum(), 1) * visit
    return np.asarray((seen + guess) / (due + guess))
