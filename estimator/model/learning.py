"""When the model learns, and how far back the state must then be stepped again."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple, Protocol

import numpy as np
from msgspec import json
from msgspec.structs import replace

from estimator.arrays import Floats, Ints
from estimator.model.arrivals import OUTCOME_MEASURES, Schedule, counts_by_arrival
from estimator.model.conjugate import Conjugate
from estimator.model.delays import Seen, immature, outdated
from estimator.model.early import WithClicks
from estimator.model.exposure import learn_exposure, weights_of
from estimator.model.interface import Counts, Model, Sample
from estimator.model.learned import Learned
from estimator.model.parameters import Delays, Parameters, Window
from estimator.model.revenue import Revenue
from estimator.model.sample import Cells, counts_by_period, thinned
from estimator.model.traits import Traits
from estimator.settings.model import ModelSettings

BEGINNING = -(2**40)  # a period before all others

_LONGEST_WAIT = 96  # periods between two lessons
_MOST_PAIRS = 300  # to learn from; more cost time, and change little
_RESTATED = 0.05  # the part of the window's views or clicks whose change voids what was learned
_NOTABLE = 0.02  # the least change in a view's weight that is worth going over all counts again
_TYPICAL_REPEAT = 5
WINDOWS_KEPT = 4  # of outcomes, to learn their delays from


class Goal(NamedTuple):
    """What the counts hold besides views and clicks."""

    window: int | None = None  # the oldest age of an outcome, where each one's age is known
    rewards: bool = False
    early_clicks: bool = False


CLICKS = Goal()


class Totals(NamedTuple):
    """Those of the newest periods that have counts, oldest first."""

    closed_before: int
    period: Ints
    views: Floats
    clicks: Floats


class Sampled(NamedTuple):
    """The busiest slots' newest cells."""

    cells: Cells
    traits: Traits
    arms: Sequence[object]  # their names
    first: int  # their first period; BEGINNING if that is all


class Records(Protocol):
    """Where the counts are kept: in the database, or in memory."""

    def newest_outcome(self) -> int | None:
        """The period in which it came, where ages are known."""

    def delays(self, heard_before: int) -> tuple[Delays, Seen | None]:
        """As they now seem, and from what, if anything has come late."""

    def sample(self) -> Sampled: ...


class Learner:
    """Chooses the model that the settings ask for, and keeps its parameters up to date."""

    def __init__(
        self,
        settings: ModelSettings,
        period: timedelta,
        *,
        positions: bool = False,
        repeats: bool = False,
        watch_tracking: bool = True,
        traits: Sequence[str] = (),
        goal: Goal = CLICKS,
    ) -> None:
        self.period, self.goal = period, goal
        learned = settings.method == "learned"
        self.model: Model = (
            Learned(settings, period, watch_tracking)
            if settings.pools
            else Conjugate(settings, period)
        )
        self.measures: tuple[str, ...] = ()  # of cells, that the model needs
        if goal.early_clicks and settings.pools and settings.family == "gamma_poisson":
            self.model = WithClicks(self.model, Learned(ModelSettings(), period, watch_tracking))
            self.measures += ("early_clicks",)
        if goal.rewards and not settings.takes_rewards:
            self.model = Revenue(self.model)
            self.measures += OUTCOME_MEASURES
        # A discount that is shared goes by the age of the view, as it always has.
        self.by_arrival = goal.window is not None and settings.discounts_each_pair
        self.positions, self._repeats = learned and positions, learned and repeats
        self._settings = settings
        self._matures = learned and (goal.window is not None or not settings.takes_rewards)
        self._fixed = settings.fixed_discount(period) is not None
        self._learns = settings.pools or not self._fixed or self.positions or self._repeats
        key = [settings, watch_tracking, *traits, *([goal] if any(goal) else [])]
        self._key = json.encode(key, order="sorted").decode()

    def first_guess(self) -> Parameters:
        fatigue_rate = 0.0 if self._repeats else None
        return self.model.fit(None, Parameters(fatigue_rate=fatigue_rate, settings=self._key))

    def restored(self, stored: str | None) -> Parameters:
        """A publication's parameters, unless they were learned under other settings."""
        parameters = json.decode(stored or "{}", type=Parameters)
        return parameters if parameters.settings == self._key else self.first_guess()

    def revise(
        self,
        earlier: Parameters | None,
        applied_before: int,
        totals: Totals,
        records: Records,
        *,
        may_learn: bool = True,
    ) -> tuple[Parameters, int]:
        """The parameters as of now, and the first period that must be stepped under them.

        Most parameters apply from now on, so that learning never rewrites `alpha` and `gamma`.
        """
        if earlier is None or earlier.settings != self._key:
            earlier, applied_before = self.first_guess(), BEGINNING
        restated = _was_restated(earlier, totals, awaits=self.goal.window is not None)
        parameters = self.first_guess() if may_learn and restated else earlier
        lesson = self._learns and may_learn and _is_due(parameters.learned_from, totals)
        parameters, stale = self._with_delays(parameters, totals.closed_before, records, lesson)
        if lesson:
            parameters = self._learn(parameters, totals, records)
        if self._sums_differ(earlier, parameters):
            return parameters, BEGINNING
        since = applied_before
        moved = earlier.heard_before != parameters.heard_before
        for each, closed_before in ((earlier, applied_before), (parameters, totals.closed_before)):
            heard_before = min(_heard_before(each, closed_before), closed_before)
            if self.by_arrival:
                if each.heard_before is not None and (moved or each.heard_before > applied_before):
                    since = min(since, heard_before - 1)  # the period that took all that was known
            elif self._matures:  # an immature period's views count for more each time
                since = min(since, heard_before - immature(each.delays))
        return parameters, max(min(since, totals.closed_before - stale), BEGINNING)

    def schedule(self, parameters: Parameters, closed_before: int) -> Schedule | None:
        """None where outcomes count in their views' periods."""
        window = self.goal.window or 0
        return Schedule.of(parameters, window, closed_before) if self.by_arrival else None

    def counts(
        self,
        cells: Cells,
        pair: Ints,
        pairs: int,
        arms: Sequence[object],
        parameters: Parameters,
        closed_before: int,
        periods: Iterable[int],
    ) -> Iterator[Counts]:
        """For those of the periods that have any, given the cells that they need."""
        if schedule := self.schedule(parameters, closed_before):
            return counts_by_arrival(cells, pair, pairs, parameters, arms, schedule, periods)
        heard_before = _heard_before(parameters, closed_before) if self._matures else None
        return counts_by_period(cells, pair, pairs, parameters, arms, heard_before)

    def _with_delays(
        self, parameters: Parameters, closed_before: int, records: Records, lesson: bool
    ) -> tuple[Parameters, int]:
        """Also gives how many periods must be stepped again, where outcomes count by arrival."""
        heard_before = closed_before
        if self.goal.window is not None:
            # Outcomes may be loaded once a day. Only after that does their absence mean anything.
            newest, day = records.newest_outcome(), max(timedelta(days=1) // self.period, 1)
            heard_before = max(closed_before - day - 1, BEGINNING if newest is None else newest + 1)
        delays, seen = records.delays(heard_before)
        stale = 0
        if self.by_arrival and seen and delays != parameters.delays:
            stale = 2 * (self.goal.window or 0)
            if not lesson and not (stale := outdated(parameters.delays, delays, seen, stale)):
                delays = parameters.delays  # new ones cost steps, so they wait for the next lesson
        heard = None if heard_before == closed_before else heard_before
        curves = {"maturity": delays.typical, "own_delays": delays.own}
        return replace(parameters, heard_before=heard, **curves), stale

    def _sums_differ(self, old: Parameters, new: Parameters) -> bool:
        return (old.position_factors, old.fatigue_rate) != (
            new.position_factors,
            new.fatigue_rate,
        ) or (not self._settings.pools and old.discount != new.discount)

    def _learn(self, parameters: Parameters, totals: Totals, records: Records) -> Parameters:
        cells, traits, arms, first = records.sample()
        window = _window(totals, first, int(totals.period[-1]))
        if cells.views.any():
            if self.positions or self._repeats:
                shown = cells.take(cells.more["age"] < 0) if self.by_arrival else cells
                parameters = self._with_exposure(shown, parameters)
            cells, now = thinned(cells, _MOST_PAIRS), totals.closed_before
            pair, layout = cells.pairs(traits)
            span = range(int(cells.period.min()), now)
            periods = self.counts(cells, pair, len(layout), arms, parameters, now, span)
            sample = Sample(layout, list(periods))
            if any(counts.effective_views.any() for counts in sample.periods):
                parameters = self.model.fit(sample, parameters)
        return replace(parameters, learned_from=window)

    def _with_exposure(self, cells: Cells, parameters: Parameters) -> Parameters:
        exposure = learn_exposure(
            cells.period,
            cells.pairs()[0],
            cells.position if self.positions else None,
            cells.repeat if self._repeats else None,
            cells.views,
            _as_clicks(cells) if self._settings.takes_rewards else outcomes_in(cells),
        )
        learned = replace(
            parameters,
            position_factors=tuple(float(f"{value:.4g}") for value in exposure.position_factors),
            fatigue_rate=round(float(exposure.fatigue_rate), 5) if self._repeats else None,
        )
        place = np.arange(len(learned.position_factors))[:, None], np.array([0, _TYPICAL_REPEAT])
        change = np.log(weights_of(learned, *place) / weights_of(parameters, *place))
        return learned if np.abs(change).max() >= _NOTABLE else parameters


def outcomes_in(cells: Cells) -> Floats:
    return cells.more.get("outcomes", np.maximum(cells.clicks, 0))


def _heard_before(parameters: Parameters, closed_before: int) -> int:
    return closed_before if parameters.heard_before is None else parameters.heard_before


def _window(totals: Totals, first: int, last: int) -> Window:
    rows = (first <= totals.period) & (totals.period <= last)
    views, clicks = float(totals.views[rows].sum()), float(totals.clicks[rows].sum())
    return Window(first, last, int(rows.sum()), views, clicks)


def _is_due(window: Window | None, totals: Totals) -> bool:
    """Each time that the history grows by half, and then at steady intervals."""
    if window is None:
        return len(totals.period) > 0
    return bool(
        (totals.period > window.last).sum() >= np.clip(window.periods // 2, 1, _LONGEST_WAIT)
    )


def _was_restated(parameters: Parameters, totals: Totals, *, awaits: bool) -> bool:
    if (then := parameters.learned_from) is None:
        return False
    now = _window(totals, then.first, then.last)
    changes = [(then.views, now.views)]
    if not (awaits or immature(parameters.delays)):  # else more clicks were expected
        changes.append((then.clicks, now.clicks))
    return any(abs(new - old) > _RESTATED * abs(old) for old, new in changes)


def _as_clicks(cells: Cells) -> Floats:
    """Rewards in units that vary as clicks do. Factors mean nothing where rewards can be losses."""
    squares = cells.spread + cells.clicks**2 / np.maximum(cells.views, 1)
    if cells.clicks.min() < 0 or not squares.any():
        return np.zeros_like(cells.clicks)
    return np.asarray(cells.clicks * cells.clicks.sum() / squares.sum())
