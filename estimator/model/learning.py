"""When the model learns, and all that it learns from a sample of the counts."""

from datetime import timedelta

import numpy as np
from msgspec import json
from msgspec.structs import replace

from estimator.arrays import Floats
from estimator.model import dynamics
from estimator.model.discount import learn_discount
from estimator.model.exposure import Exposure, learn_exposure
from estimator.model.families_priors import gamma_prior, unknown_variance_prior
from estimator.model.parameters import Parameters, Window
from estimator.model.sample import Cells, Grid, grid_of, thinned
from estimator.settings.model import ModelSettings

_RESTATED = 0.05  # the part of the window's views or clicks whose change voids what was learned
_NOTABLE = 0.02  # the least change in a view's weight that is worth summing all counts afresh
_TYPICAL_REPEAT = 5


class Learner:
    """Learns what the settings leave open. `positions` and `repeats` say which are mapped."""

    def __init__(
        self, settings: ModelSettings, period: timedelta, positions: bool, repeats: bool
    ) -> None:
        learned = settings.method == "learned"
        self._settings = settings
        self._discount = settings.fixed_discount(period)
        self.positions, self._repeats = learned and positions, learned and repeats
        self._day = max(timedelta(days=1) // period, 1)
        self.cycle = min(max(self._day, 7), 96)  # periods over which a swing averages out
        self.uses_factors = learned and not settings.takes_rewards and settings.prior is None
        self.learns = self._discount is None or self.uses_factors or self.positions or self._repeats

    def first_guess(self) -> Parameters:
        return Parameters(
            discount=self._discount or Parameters().discount,
            tracked=self.uses_factors and self._discount is None,
            fatigue_rate=0.0 if self._repeats else None,
            settings=json.encode(self._settings, order="sorted").decode(),
        )

    def is_due(self, window: Window | None, newest: int) -> bool:
        """Each time that the history doubles, and at least daily."""
        return window is None or newest - window.last >= min(window.periods, self._day)

    def learn(self, cells: Cells, window: Window, earlier: Parameters) -> Parameters:
        learned = replace(earlier, learned_from=window)
        if not cells.views.any():
            return learned
        if self.positions or self._repeats:
            learned = self._with_exposure(cells, learned)
        grid = self._grid(cells, learned)
        if self.uses_factors or (self._discount is None and not self._settings.takes_rewards):
            learned = replace(learned, dynamics=dynamics.learn_dynamics(grid, earlier.dynamics))
        if self._discount is None:
            factors = dynamics.period_factors(grid, learned.dynamics, self.cycle)
            grid = grid._replace(views=grid.views * factors[:, None])
            current = earlier.discount if earlier.learned_from else None
            learned = replace(learned, discount=learn_discount(grid, *self._prior(cells), current))
        return learned

    def needs_factors(self, parameters: Parameters) -> bool:
        return self.uses_factors and dynamics.swings(parameters.dynamics)

    def period_factors(self, cells: Cells, parameters: Parameters, since: int) -> dict[int, float]:
        """For the periods from `since` on. `cells` should start a `cycle` before that."""
        if not cells.views.any():
            return {}
        grid = self._grid(cells, parameters)
        factors = dynamics.period_factors(grid, parameters.dynamics, self.cycle)
        new = grid.period >= since
        return dict(zip(grid.period[new].tolist(), factors[new].tolist(), strict=True))

    def _grid(self, cells: Cells, parameters: Parameters) -> Grid:
        cells = thinned(cells)
        views = cells.views * exposure_of(parameters).weights(cells.position, cells.repeat)
        return grid_of(cells, views, cells.clicks)

    def _prior(self, cells: Cells) -> tuple[Floats, Floats, Floats | None]:
        """Each pair's prior mean and strength and, for rewards, the variance of one view."""
        cells = thinned(cells)
        pair, slot, _ = cells.pairs()
        counts = {"alpha": cells.clicks, "gamma": cells.views}
        sums = {name: np.bincount(pair, values).astype(float) for name, values in counts.items()}
        if not self._settings.takes_rewards:
            prior = gamma_prior(slot, sums)
            return np.asarray(prior["alpha"] / prior["gamma"]), np.asarray(prior["gamma"]), None
        centre = sums["alpha"] / np.maximum(sums["gamma"], 1)
        between = (cells.clicks - cells.views * centre[pair]) ** 2 / np.maximum(cells.views, 1)
        sums["spread"] = np.bincount(pair, cells.spread + between).astype(float)
        prior = unknown_variance_prior(slot, sums)
        mean, strength, noise = (prior[key] for key in ("mean", "strength", "variance"))
        return np.asarray(mean), np.asarray(strength), np.asarray(noise)

    def _with_exposure(self, cells: Cells, parameters: Parameters) -> Parameters:
        clicks = _as_clicks(cells) if self._settings.takes_rewards else cells.clicks
        exposure = learn_exposure(
            cells.period,
            cells.pairs()[0],
            cells.position if self.positions else None,
            cells.repeat if self._repeats else None,
            cells.views,
            clicks,
        )
        position = np.arange(len(exposure.position_factors))[:, None]
        repeat = np.array([0, _TYPICAL_REPEAT])
        old = exposure_of(parameters).weights(position, repeat)
        if np.abs(np.log(exposure.weights(position, repeat) / old)).max() < _NOTABLE:
            return parameters
        return replace(
            parameters,
            position_factors=tuple(float(f"{value:.4g}") for value in exposure.position_factors),
            fatigue_rate=round(float(exposure.fatigue_rate), 5) if self._repeats else None,
        )


def exposure_of(parameters: Parameters) -> Exposure:
    return Exposure(np.array(parameters.position_factors), parameters.fatigue_rate or 0.0)


def was_restated(then: Window, now: Window) -> bool:
    totals = (then.views, now.views), (then.clicks, now.clicks)
    return any(abs(new - old) > _RESTATED * abs(old) for old, new in totals)


def _as_clicks(cells: Cells) -> Floats:
    """Rewards in units that vary as clicks do. Factors mean nothing where rewards can be losses."""
    squares = cells.spread + cells.clicks**2 / np.maximum(cells.views, 1)
    if cells.clicks.min() < 0 or not squares.any():
        return np.zeros_like(cells.clicks)
    return np.asarray(cells.clicks * cells.clicks.sum() / squares.sum())
