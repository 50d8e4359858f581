"""Clicks as early evidence of outcomes.

A second model follows the clicks. Its CTR, to a learned power, moves the prior of the outcome
rate and nothing else, so an arm's own outcomes overrule its clicks as they come in.
"""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from estimator.arrays import Floats
from estimator.model.distributions import Gamma
from estimator.model.fitting import suited
from estimator.model.interface import Arms, Beliefs, Counts, Model, Sample, State
from estimator.model.parameters import Early, Parameters
from estimator.model.scaling import scaled
from estimator.model.spreads import fit_spreads

_PREFIX = "early_"  # of the click model's columns in the state
_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)  # at 1, every click is as likely to convert
_POWER_DOUBT = 0.6  # about 0, so that clicks count for nothing until outcomes bear them out
_GUESS = {"pair": 0.05, "arm": 0.05, "slot": 0.2}  # variances of the log outcome rate
_TESTED = 5.0  # outcomes due, from which a pair has shown what its CTR means


@dataclass(frozen=True)
class WithClicks:
    outcomes: Model
    clicks: Model

    def fit(self, sample: Sample | None, previous: Parameters) -> Parameters:
        parameters = self.outcomes.fit(sample, previous)
        if sample is None:
            return structs.replace(parameters, early=Early(self.clicks.fit(None, Parameters())))
        layout, periods = sample
        clicked = Sample(layout, [*map(_of_clicks, periods)])
        known = structs.replace(_early(previous).clicks, learned_from=previous.learned_from)
        known, state = self.clicks.fit(clicked, known), State(layout)
        for counts in clicked.periods:
            state = self.clicks.step(state, counts, known)
        appeal = self._appeal(state, Arms(periods[-1].period + 1, layout.arm.key >= 0), known)[0]

        outcomes = np.sum([counts.clicks for counts in periods], axis=0)
        views = np.sum([counts.effective_views for counts in periods], axis=0)
        tested = appeal[views * outcomes.sum() > _TESTED * views.sum()]
        reach = round(float(tested.min(initial=0)), 2), round(float(tested.max(initial=0)), 2)
        lifts = np.exp(np.outer(_POWERS, np.clip(appeal, *reach)))
        left, scores = zip(
            *(fit_spreads(layout, outcomes, views * x, _GUESS) for x in lifts), strict=True
        )
        best = int(np.argmax(np.array(scores) - np.square(_POWERS) / (2 * _POWER_DOUBT**2)))
        unexplained = min(sum(left[best].values()) / sum(left[0].values()), 1)
        early = Early(known, _POWERS[best], reach, round(unexplained, 3))
        return structs.replace(parameters, early=early)

    def step(self, state: State, counts: Counts, parameters: Parameters) -> State:
        clicked = self.clicks.step(
            _click_state(state), _of_clicks(counts), _early(parameters).clicks
        )
        columns = {_PREFIX + name: column for name, column in clicked.columns.items()}
        return self.outcomes.step(state, counts, parameters) | columns

    def predict(self, state: State, arms: Arms, parameters: Parameters) -> Beliefs:
        if not (early := _early(parameters)).power or not state[_PREFIX + "gamma"].any():
            return self.outcomes.predict(state, arms, parameters)
        appeal, doubt = self._appeal(_click_state(state), arms, early.clicks)
        lift = np.exp(early.power * np.clip(appeal, *early.reach))
        lifted = state | {"effective_gamma": state["effective_gamma"] * lift}
        left = suited(parameters, layout := state.layout)
        ranking = (factor.name for factor in (layout.pair, *layout.pooled) if factor.ranks)
        variances = left.variances | {x: left.variances[x] * early.unexplained for x in ranking}
        beliefs = self.outcomes.predict(lifted, arms, structs.replace(left, variances=variances))
        columns = dict(beliefs.columns)
        say = columns["prior_alpha"] / (columns["prior_alpha"] + columns["alpha"])
        columns["factor"] = columns["factor"] * lift
        columns |= {"effective_gamma": columns["effective_gamma"] / lift, "click_lift": lift}
        return replace(
            scaled(beliefs, lift, doubt * (early.power * say) ** 2),
            columns=columns,
            worths=lambda: self.outcomes.predict(state, arms, parameters).worths(),
        )

    def _appeal(self, state: State, arms: Arms, parameters: Parameters) -> tuple[Floats, Floats]:
        """The log of each pair's CTR over that of its slot's typical arm, and its variance."""
        beliefs = self.clicks.predict(state, arms, parameters)
        ctr = beliefs.posterior
        assert isinstance(ctr, Gamma)
        return np.log(ctr.mean() / beliefs.columns["slot_mean"]), 1 / ctr.shape


def _early(parameters: Parameters) -> Early:
    assert parameters.early
    return parameters.early


def _click_state(state: State) -> State:
    own = {k.removeprefix(_PREFIX): v for k, v in state.columns.items() if k.startswith(_PREFIX)}
    return State(state.layout, own)


def _of_clicks(counts: Counts) -> Counts:
    none = np.zeros(len(counts.views))
    views, clicks = (counts.more.get(_PREFIX + name, none) for name in ("views", "clicks"))
    return Counts(counts.period, counts.views * (views > 0), views, clicks, none)
