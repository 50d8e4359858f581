"""The conjugate model: one discount for all pairs, and a prior that is set or learned by slot."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from msgspec.structs import replace

from estimator.model import exploring
from estimator.model.discount import FIRST_DISCOUNT, learn_discount
from estimator.model.families import FAMILIES
from estimator.model.interface import Arms, Beliefs, Counts, Sample, State, fading, recur
from estimator.model.parameters import Parameters
from estimator.model.sample import squares
from estimator.model.trends import cycle_length
from estimator.settings.model import ModelSettings

_TYPICAL_CTR = 0.01  # a view's reward is taken to teach as much as a view at this CTR
_SUMS = ("alpha", "gamma", "effective_gamma", "spread")


@dataclass(frozen=True)
class Conjugate:
    settings: ModelSettings
    period: timedelta

    def fit(self, sample: Sample | None, previous: Parameters) -> Parameters:
        discount = self.settings.fixed_discount(self.period)
        if discount is None and sample is not None:
            current = previous.discount if previous.learned_from else None
            cycle = cycle_length(self.period)
            discount = learn_discount(sample, self.settings.takes_rewards, cycle, current)
        return replace(previous, discount=discount or FIRST_DISCOUNT)

    def step(self, state: State, counts: Counts, parameters: Parameters) -> State:
        discount = fading(state, counts.period, parameters.discount or 1)
        after = recur(state, discount, np.ones(len(discount)), counts.clicks, counts.views)
        columns = {
            "effective_gamma": discount * state["effective_gamma"] + counts.effective_views,
            "period": np.full(len(discount), float(counts.period)),
        }
        if self.settings.takes_rewards:
            # Squares are taken about the mean, which keeps them exact for rewards near 1e9.
            centre = after["alpha"] / np.maximum(after["gamma"], 1e-300)
            old = state["spread"] + squares(state["alpha"], state["gamma"], centre)
            new = counts.spread + squares(counts.clicks, counts.views, centre)
            columns["spread"] = discount * old + new
        if self.settings.method == "learned" and counts.views.any():
            taught = counts.views * _TYPICAL_CTR if self.settings.takes_rewards else counts.clicks
            columns["slot_clicks"] = exploring.slot_clicks(state, taught)
        return after | columns

    def predict(self, state: State, arms: Arms, parameters: Parameters) -> Beliefs:
        slot, family = state.layout.slot, FAMILIES[self.settings.family]
        faded = fading(state, arms.period - 1, parameters.discount or 1)
        stored = {name: faded * state[name] for name in _SUMS}
        sums = {**stored, "gamma": stored["effective_gamma"]}
        prior = self.settings.prior or family.learn_prior(slot.key, sums)
        lent = {name: state[f"lent_{name}"] for name in _SUMS}  # to a fallback, by its slots
        sums = {name: sums[name] + lent[name] for name in _SUMS}
        sums["gamma"] = sums["effective_gamma"]
        posterior, columns = family.posterior(sums, prior)
        ones = np.ones(len(faded))
        columns |= stored | {"discount": ones * (parameters.discount or 1), "weight": ones}
        if self.settings.family == "gamma_poisson":
            columns["prior_alpha"], columns["prior_gamma"] = (
                ones * prior["alpha"],
                ones * prior["gamma"],
            )
            columns["factor"] = (prior["gamma"] + stored["gamma"]) / (
                prior["gamma"] + sums["gamma"]
            )
        if self.settings.method == "textbook":
            explore = np.full(slot.size, exploring.MOST_EXPLORE)
            return Beliefs(posterior, posterior, posterior, explore, columns)

        clicks = slot.spread(slot.highest(state["slot_clicks"]))
        known = sums["gamma"] * _TYPICAL_CTR if self.settings.takes_rewards else sums["alpha"]
        doubt = 1 / (np.maximum(known, 0) + 1)
        drift = doubt * (1 - (parameters.discount or 1))
        sampled, drawn = exploring.draws(posterior, [exploring.Doubt(doubt, clicks, drift)])
        explore = np.full(slot.size, exploring.LEAST_EXPLORE)  # the discount brings losers back
        return Beliefs(
            posterior, posterior, sampled, explore, columns | drawn | {"slot_clicks": clicks}
        )
