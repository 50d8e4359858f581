"""The default model's beliefs: from `alpha`, `gamma` and pooling's prior to what is drawn from."""

import numpy as np

from estimator.arrays import Bools, Floats
from estimator.model import exploring
from estimator.model.distributions import Beta, Gamma
from estimator.model.exploring import Doubt
from estimator.model.interface import Beliefs, State
from estimator.model.parameters import Parameters
from estimator.model.pooling import Pooled, arms_variance
from estimator.model.readings import FAINT
from estimator.model.surprises import Kind

_HEAVY_TAILS = 1.4  # a real step's variance, as a 95% interval must take it, over the learned one


def believe(
    state: State, pooled: Pooled, live: Bools, parameters: Parameters, *, bounded: bool
) -> Beliefs:
    """With `bounded`, a view has at most one click, and the posterior is a Beta."""
    layout, columns = state.layout, _columns(state, pooled, parameters)
    clicks = np.minimum(state["alpha"], state["effective_gamma"]) if bounded else state["alpha"]
    mean = columns["factor"] * (columns["prior_alpha"] + clicks)
    mean /= columns["prior_gamma"] + state["gamma"]

    doubt = pooled.own_doubt + pooled.shared_doubt
    drift = sum(parameters.drifts[f.name] for f in (layout.pair, *layout.factors) if f.ranks)
    # That much is in the doubt already.
    swings = _HEAVY_TAILS * (parameters.luck + sum(parameters.drifts.values())) - drift
    distribution = _beta if bounded else _gamma
    posterior = distribution(mean, doubt)
    coming = distribution(mean, doubt + pooled.common_doubt + swings)

    here, own_drift = columns["slot_clicks"], parameters.drifts["pair"]
    everywhere = np.maximum(layout.arm.total(here * live), here)
    doubts = [
        Doubt(pooled.own_doubt, here, own_drift),
        Doubt(pooled.shared_doubt, everywhere, drift - own_drift),
    ]
    sampled, drawn = exploring.draws(posterior, doubts, parameters.turnover)
    # A change must outlast its noticing, and then its use, to be worth a watch.
    explore = exploring.even_spread(layout, live, here, everywhere, drift * parameters.lasting**2)
    kind = state["surprise"]
    # What may yet prove a silence is not probed, so that the shares held are the old ones.
    doubted = state["streak"] * ((kind == Kind.DOUBTED) & (state["pair_silence"] == 0))
    settled = 1 - doubt / float(arms_variance(layout, parameters.variances))
    trial, silent = exploring.trial(layout, live, settled), kind == Kind.SILENT
    columns |= drawn
    return Beliefs(
        posterior, coming, sampled, explore, columns, silent, doubted, trial, pooled.worths
    )


def _columns(state: State, pooled: Pooled, parameters: Parameters) -> dict[str, Floats]:
    """Such that mean = factor × (prior_alpha + alpha) / (prior_gamma + gamma)."""
    gamma, views = state["gamma"], state["effective_gamma"] * np.exp(-pooled.moved)
    slot_mean, arm_lift = np.exp(pooled.typical), np.exp(pooled.lift)
    prior_views, shown = pooled.strength / (slot_mean * arm_lift), np.minimum(gamma, views) > FAINT
    factor = np.where(shown, gamma / np.maximum(views, FAINT), 1)
    slot, kind, new = state.layout.slot, state["surprise"], state["discount"] == 0
    pending = (kind == Kind.BURST) | (kind == Kind.DOUBTED)
    return {name: state[name] for name in ("alpha", "gamma", "spread", "age", "surprise")} | {
        "discount": np.where(new, 1, state["discount"]),
        "weight": np.where(new, 1, state["weight"]),
        "effective_gamma": views,
        "factor": factor,
        "prior_alpha": pooled.strength,
        "prior_gamma": np.where(shown, factor * prior_views, prior_views + views),
        "slot_mean": slot_mean,
        "arm_lift": arm_lift,
        "prob_jumped": np.where(pending, parameters.lasting, kind == Kind.CHANGED),
        "slot_clicks": slot.spread(slot.highest(state["slot_clicks"])),
    }


def _gamma(mean: Floats, variance: Floats) -> Gamma:
    """`variance` is relative to the mean's square."""
    return Gamma(1 / variance, 1 / (variance * mean))


def _beta(mean: Floats, variance: Floats) -> Beta:
    mean = np.minimum(mean, 1 / (1 + 2 * variance))  # no nearer to 1 than its own doubt allows
    strength = (1 - mean) / (variance * mean) - 1
    return Beta(mean * strength, (1 - mean) * strength)
