"""When the model learns, and how far back the state must then be stepped again."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Protocol

import numpy as np
from msgspec import json
from msgspec.structs import replace

from estimator.arrays import Floats
from estimator.model.conjugate import Conjugate
from estimator.model.exposure import learn_exposure, weights_of
from estimator.model.interface import Model, Sample
from estimator.model.learned import Learned
from estimator.model.maturity import Totals, learn_maturity
from estimator.model.parameters import Parameters, Window
from estimator.model.sample import Cells, counts_by_period, thinned
from estimator.model.traits import Traits
from estimator.settings.model import ModelSettings

BEGINNING = -(2**40)  # a period before all others

_LONGEST_WAIT = 96  # periods between two lessons
_MOST_PAIRS = 300  # to learn from; more cost time, and change little
_RESTATED = 0.05  # the part of the window's views or clicks whose change voids what was learned
_NOTABLE = 0.02  # the least change in a view's weight that is worth going over all counts again
_TYPICAL_REPEAT = 5


class Records(Protocol):
    """Where the counts are kept: in the database, or in memory."""

    def sightings(self) -> list[Totals]:
        """The newest periods' totals as each recent run saw them, this one last."""

    def sample(self) -> tuple[Cells, Traits, int]:
        """The busiest slots' newest cells, and their first period; BEGINNING if that is all."""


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
    ) -> None:
        self.period = period
        learned = settings.method == "learned"
        self.model: Model = (
            Learned(settings, period, watch_tracking)
            if settings.pools
            else Conjugate(settings, period)
        )
        self.positions, self._repeats = learned and positions, learned and repeats
        self._settings, self._matures = settings, learned and not settings.takes_rewards
        self._fixed = settings.fixed_discount(period) is not None
        self._learns = settings.pools or not self._fixed or self.positions or self._repeats
        self._key = json.encode([settings, watch_tracking, *traits], order="sorted").decode()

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
        parameters = self.first_guess() if may_learn and _was_restated(earlier, totals) else earlier
        if self._matures:
            parameters = replace(parameters, maturity=learn_maturity(records.sightings()))
        if self._learns and may_learn and _is_due(parameters.learned_from, totals):
            parameters = self._learn(parameters, totals, records)
        if self._sums_differ(earlier, parameters):
            return parameters, BEGINNING
        # An immature period's views count for more each time that it is seen.
        since = applied_before - len(earlier.maturity)
        since = min(since, totals.closed_before - len(parameters.maturity))
        return parameters, max(since, BEGINNING)

    def _sums_differ(self, old: Parameters, new: Parameters) -> bool:
        return (old.position_factors, old.fatigue_rate) != (
            new.position_factors,
            new.fatigue_rate,
        ) or (not self._settings.pools and old.discount != new.discount)

    def _learn(self, parameters: Parameters, totals: Totals, records: Records) -> Parameters:
        cells, traits, first = records.sample()
        window = _window(totals, first, int(totals.period[-1]))
        if cells.views.any():
            if self.positions or self._repeats:
                parameters = self._with_exposure(cells, parameters)
            cells = thinned(cells, _MOST_PAIRS)
            pair, layout = cells.pairs(traits)
            periods = counts_by_period(cells, pair, len(layout), parameters, totals.closed_before)
            parameters = self.model.fit(Sample(layout, list(periods)), parameters)
        return replace(parameters, learned_from=window)

    def _with_exposure(self, cells: Cells, parameters: Parameters) -> Parameters:
        exposure = learn_exposure(
            cells.period,
            cells.pairs()[0],
            cells.position if self.positions else None,
            cells.repeat if self._repeats else None,
            cells.views,
            _as_clicks(cells) if self._settings.takes_rewards else cells.clicks,
        )
        learned = replace(
            parameters,
            position_factors=tuple(float(f"{value:.4g}") for value in exposure.position_factors),
            fatigue_rate=round(float(exposure.fatigue_rate), 5) if self._repeats else None,
        )
        place = np.arange(len(learned.position_factors))[:, None], np.array([0, _TYPICAL_REPEAT])
        change = np.log(weights_of(learned, *place) / weights_of(parameters, *place))
        return learned if np.abs(change).max() >= _NOTABLE else parameters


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


def _was_restated(parameters: Parameters, totals: Totals) -> bool:
    if (then := parameters.learned_from) is None:
        return False
    now = _window(totals, then.first, then.last)
    changes = [(then.views, now.views)]
    if not parameters.maturity:  # else more clicks were expected
        changes.append((then.clicks, now.clicks))
    return any(abs(new - old) > _RESTATED * abs(old) for old, new in changes)


def _as_clicks(cells: Cells) -> Floats:
    """Rewards in units that vary as clicks do. Factors mean nothing where rewards can be losses."""
    squares = cells.spread + cells.clicks**2 / np.maximum(cells.views, 1)
    if cells.clicks.min() < 0 or not squares.any():
        return np.zeros_like(cells.clicks)
    return np.asarray(cells.clicks * cells.clicks.sum() / squares.sum())
