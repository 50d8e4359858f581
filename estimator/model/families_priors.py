"""Each family's learned prior: centred on the slot's level, and as wide as arms differ.

A prior's strength is the number of views that it counts for. It is found by fixed-point steps on
the marginal likelihood, pooled over slots.
"""

from collections.abc import Callable, Mapping

import numpy as np

from estimator.arrays import Floats, Ints

Sums = Mapping[str, Floats]
Prior = Mapping[str, float | Floats]  # under the keys of `model.prior`; arrays are per pair

_FIRST_CTR = 0.01  # before any data; it counts for ten views
# The variance between arms of log CTR: a guess that counts for two arms, and bounds.
_FIRST_VARIETY, _LEAST_VARIETY, _MOST_VARIETY = 0.25, 0.04, 1.0
_VARIANCE_DOF = 4.0
_NO_VIEWS = 1e-12  # discounted views below this are too faint to divide by


def gamma_prior(slot: Ints, sums: Sums) -> Prior:
    level, strength = _rate_prior(slot, sums["alpha"], sums["gamma"], lambda ctr: ctr)
    return {"alpha": level * strength, "gamma": strength}


def beta_prior(slot: Ints, sums: Sums) -> Prior:
    clicks = np.minimum(sums["alpha"], sums["gamma"])
    level, strength = _rate_prior(slot, clicks, sums["gamma"], lambda ctr: ctr * (1 - ctr))
    return {"alpha": level * strength, "beta": (1 - level) * strength}


def normal_prior(slot: Ints, sums: Sums) -> Prior:
    level, noise, strength = _reward_prior(slot, sums)
    return {"mean": level, "variance": noise / strength, "noise_variance": noise}


def unknown_variance_prior(slot: Ints, sums: Sums) -> Prior:
    level, noise, strength = _reward_prior(slot, sums)
    # Where rewards are rare, as sales are, a run of zeros is no proof of a small variance.
    never_varied = sums["spread"] <= 1e-9 * noise * sums["gamma"]
    dof = np.where(never_varied, max(strength, _VARIANCE_DOF), _VARIANCE_DOF)
    return {"mean": level, "strength": strength, "dof": dof, "variance": noise}


def mean_reward(sums: Sums, otherwise: float | Floats) -> Floats:
    views = sums["gamma"]
    return np.where(views > _NO_VIEWS, sums["alpha"] / np.maximum(views, _NO_VIEWS), otherwise)


def _rate_prior(
    slot: Ints, clicks: Floats, views: Floats, noise: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """Each pair's prior CTR and strength; `noise` gives one view's variance at a CTR."""
    overall = (clicks.sum() + 10 * _FIRST_CTR) / (views.sum() + 10)

    def slot_levels(weight: float | Floats) -> Floats:
        # Half a click at the overall CTR keeps a slot with no clicks above 0.
        slot_clicks = np.bincount(slot, weight * clicks) + 0.5
        return np.asarray(slot_clicks / (np.bincount(slot, weight * views) + 0.5 / overall))

    level, variety = slot_levels(1.0), _FIRST_VARIETY
    for _ in range(3):
        strength = (1 / (variety * noise(level)))[slot]
        # Each arm counts about once, or the level would be that of the arm served most.
        level = slot_levels(strength / (strength + views))
        distance = (clicks - views * level[slot]) / (strength + views) / noise(level)[slot]
        arms = _free_arms(slot, views / (strength + views))
        estimate = (np.square(distance).sum() + 2 * _FIRST_VARIETY) / (arms + 2)
        variety = float(np.clip(estimate, _LEAST_VARIETY, _MOST_VARIETY))
    return level[slot], (1 / (variety * noise(level)))[slot]


def _reward_prior(slot: Ints, sums: Sums) -> tuple[Floats, Floats, float]:
    """Each pair's prior mean and noise variance, and the prior's strength."""
    views = np.where(sums["gamma"] > _NO_VIEWS, sums["gamma"], 0)
    means = mean_reward(sums, 0.0)
    noise = _noise_variance(slot, views, means, np.maximum(sums["spread"], 0))[slot]
    # However alike the arms look, the prior never outweighs the average arm's own views.
    strongest = max(views.sum() / max(np.count_nonzero(views), 1), 1.0)
    strength = 1.0
    for _ in range(6):
        trust = views / (strength + views)
        distance = trust * (means - _slot_means(slot, means, trust)[slot])
        arms, squares = _free_arms(slot, trust), (distance**2 / noise).sum()
        if arms > 0.1:
            strength = arms / max(squares, arms / strongest)
    return _slot_means(slot, means, views / (strength + views))[slot], noise, strength


def _noise_variance(slot: Ints, views: Floats, means: Floats, spread: Floats) -> Floats:
    """Per slot: the variance within arms; failing that, of all its rewards, or other slots'."""
    within = np.bincount(slot, spread)
    dof = np.bincount(slot, np.maximum(views - 1, 0))
    between = np.bincount(slot, views * (means - _slot_means(slot, means, views)[slot]) ** 2)
    overall = (within + between) / np.maximum(np.bincount(slot, views), _NO_VIEWS)
    noise = np.where((within > 0) & (dof >= 1), within / np.maximum(dof, 1), overall)
    # What is left when equal rewards are rounded is no variance.
    known = noise > (1e-14 * _slot_means(slot, means, views)) ** 2
    return np.where(known, noise, np.median(noise[known]) if known.any() else 1.0)


def _slot_means(slot: Ints, values: Floats, weight: Floats) -> Floats:
    """Weighted means; a slot with no weight takes the median of the others."""
    total = np.bincount(slot, weight)
    known = total > 0
    means = np.bincount(slot, weight * values) / np.where(known, total, 1)
    return np.where(known, means, np.median(means[known]) if known.any() else 0.0)


def _free_arms(slot: Ints, trust: Floats) -> float:
    """How many arms' worth of evidence there is on how arms differ: a slot's level uses one."""
    total = np.bincount(slot, trust)
    return float((total - np.bincount(slot, trust**2) / np.where(total > 0, total, 1)).sum())
