"""What share of a period's outcomes is in by each age, with no shape assumed.

Young periods lack their slow outcomes, so a histogram of ages would be too quick. Instead, of the
outcomes that were in by an age, in the periods that have reached it, we count the part that came at
that age: its hazard, with time reversed. Rates, views and the bandit's choices all drop out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax

from estimator.arrays import Floats, Ints
from estimator.model.parameters import Delays

_MOST_ARMS, _FEWEST_OUTCOMES = 200, 5  # the other arms have the typical curve
_DEVIATIONS = (0.15, 0.4, 1.0, 2.5)  # of arms' log odds
_KINSHIP = 0.9  # of those at one age and at twice it, so a young arm's start hints at its tail
_ODDS_ALIKE = 4.0  # that arms do not differ at all, against each way in which they may
_APART = 0.015  # an arm whose shares are all nearer than this to the typical ones has those
_NOTABLE, _NOTABLE_FOR_ALL = 0.03, 0.2  # changes in the log of the views due, beyond chance
_MATURE = 0.99  # what is still to come after this is not worth going over a period again


class Seen(NamedTuple):
    """Outcomes that came after one age, and by another.

    Where the two are equal, they were found already in, or, if below 0, their period is no older.
    """

    arm: Ints
    after: Ints
    by: Ints
    outcomes: Floats
    names: Sequence[object]  # of the arms, by code


def seen_arriving(
    arm: Ints, age: Ints, came: Floats, reached: Floats, names: Sequence[object]
) -> Seen:
    """Where ages are known: the outcomes that `came` at each, and whose periods are that old."""
    after = np.append(age - 1, age)
    return Seen(np.tile(arm, 2), after, np.tile(age, 2), np.append(came, -reached), names)


def learn_delays(seen: Seen) -> Delays:
    if not ((seen.after < seen.by) & (seen.by > 0) & (seen.outcomes > 0)).any():
        return Delays()
    totals = np.bincount(seen.arm, np.maximum(seen.outcomes, 0))
    busiest = np.argsort(-totals, kind="stable")[:_MOST_ARMS]
    busiest = busiest[totals[busiest] >= _FEWEST_OUTCOMES]
    row = np.full(len(totals), len(busiest))
    row[busiest] = np.arange(len(busiest))
    came, known = _tallied(seen._replace(arm=row[seen.arm]), len(busiest) + 1)
    hazard = _hazard(came.sum(axis=0), known.sum(axis=0))
    typical, own = _offsets(came[:-1], known[:-1], hazard)
    odds, band = logit(hazard), _bands(len(hazard))
    curve = _shares(expit(odds + typical[band]))
    apart = np.abs(_shares(expit(odds + (typical + own)[:, band])) - curve).max(axis=1) > _APART
    arms = zip(busiest[apart].tolist(), own[apart].round(2).tolist(), strict=True)
    return Delays(
        tuple(float(f"{share:.5g}") for share in curve[curve < 1]),
        {str(seen.names[arm]): tuple(offsets) for arm, offsets in arms},
    )


def curves_of(delays: Delays, names: Sequence[object]) -> tuple[Floats, Ints]:
    """Shares as [curves, ages], from the typical curve on and ending in 1; and each arm's curve."""
    curves, row = np.append(delays.typical, 1.0)[None], np.zeros(len(names), dtype=np.int64)
    if delays.own:
        hazard = np.append(0, 1 - curves[0, :-1] / curves[0, 1:])
        offsets = np.array(list(delays.own.values()))[:, _bands(len(hazard))]
        curves = np.vstack([curves, _shares(expit(logit(hazard) + offsets))])
        rows = {name: at for at, name in enumerate(delays.own, 1)}
        row[:] = [rows.get(str(name), 0) for name in names]
    return curves * (curves > 1e-5), row


def immature(delays: Delays) -> int:
    """For how many periods a period's outcomes are notably short."""
    return int((curves_of(delays, ())[0].min(axis=0) < _MATURE).sum())


def outdated(old: Delays, new: Delays, seen: Seen, most: int) -> int:
    """How many periods the new curves would change by enough to matter, had traffic been steady."""
    arms, ages = len(seen.names), max(len(old.typical), len(new.typical), 1)
    outcomes, oldest = np.zeros(arms), np.zeros(arms, dtype=np.int64)
    np.add.at(outcomes, seen.arm, np.maximum(seen.outcomes, 0))
    np.maximum.at(oldest, seen.arm, np.minimum(seen.by, ages) * (seen.outcomes != 0))
    due = [
        curves.take(np.arange(ages + 1), axis=1, mode="clip").cumsum(axis=1)[row, oldest]
        for curves, row in (curves_of(old, seen.names), curves_of(new, seen.names))
    ]
    change = np.log((due[1] + 0.01) / (due[0] + 0.01))
    shared = np.average(change, weights=outcomes + 1e-9)  # which reorders nothing
    own = np.abs(change - shared) > _NOTABLE + 1 / np.sqrt(outcomes + 1e-9)
    if abs(shared) > _NOTABLE_FOR_ALL or (oldest[own] >= ages).any():
        return most
    return min(int(oldest[own].max()) * 5 // 4 + 2, most) if own.any() else 0  # and some to spare


def _tallied(seen: Seen, arms: int) -> tuple[Floats, Floats]:
    """As [arms, ages]: the outcomes that came at each age, and all that were then in."""
    ages = int(seen.by.max()) + 2

    def table(age: Ints, outcomes: Floats) -> Floats:
        sums = np.bincount(seen.arm * ages + age, outcomes, arms * ages)
        return np.asarray(sums, dtype=np.float64).reshape(arms, ages)

    outcomes, waited = seen.outcomes, seen.by - seen.after
    found = table(seen.by + 1, outcomes * (waited == 0)).cumsum(axis=1)
    came = table(seen.by, outcomes * (waited == 1))
    if (wide := outcomes * (waited > 1)).any():
        # Runs were further apart than periods. Share those out by the curve, until the two agree.
        spans, span = np.unique((seen.after + 1) * ages + seen.by + 1, return_inverse=True)
        (first, end), total = np.divmod(spans, ages), np.bincount(span, wide)
        density, exact, before = np.ones(ages), came.sum(axis=0), found.sum(axis=0)
        for _ in range(300):
            share = np.append(0, density.cumsum())
            inverse = 1 / np.maximum(share[end] - share[first], 1e-12)
            steps = np.bincount(first, total * inverse, ages) - np.bincount(
                end, total * inverse, ages
            )
            shared, old = exact + density * steps.cumsum(), density
            density = np.diff(_shares(_hazard(shared, before + shared.cumsum())), prepend=0) + 1e-9
            if np.abs(density - old).max() < 1e-5:
                break
        each = wide * inverse[span]
        came += old * (table(seen.after + 1, each) - table(seen.by + 1, each)).cumsum(axis=1)
    came[came < 1e-6] = 0
    return came, np.maximum(found + came.cumsum(axis=1), came)


def _hazard(came: Floats, known: Floats) -> Floats:
    """It is never quite 1, so that it has log odds."""
    return np.append(0, came[1:] / (np.maximum(known, came)[1:] + 1e-6))


def _shares(hazard: Floats) -> Floats:
    shares = np.ones(hazard.shape)
    shares[..., :-1] = (1 - hazard[..., :0:-1]).cumprod(axis=-1)[..., ::-1]
    return np.maximum(shares, 1e-9)


def _bands(ages: int) -> Ints:
    """Ages up to 1, 2 and 3, 4 to 7, and so on."""
    return np.log2(np.maximum(np.arange(ages), 1)).astype(np.int64)


def _offsets(came: Floats, known: Floats, hazard: Floats) -> tuple[Floats, Floats]:
    """Of the hazard's log odds, by band: the typical arm's from all, and each arm's from that."""
    band, odds = _bands(len(hazard)), logit(hazard)
    size, starts = band[-1] + 1, np.flatnonzero(np.diff(band, prepend=-1))
    kinship = _KINSHIP ** np.abs(np.arange(size) - np.arange(size)[:, None])
    came, offsets, none = came * (hazard > 0), np.zeros((len(came), size)), np.zeros(size)
    # Curves may part at all ages alike, or, as when one arm is simply slower, more with age.
    ramp = 0.6 ** np.arange(size)[::-1]
    shapes = [kinship, 4 * kinship * np.outer(ramp, ramp)]
    priors = np.array([0 * kinship, *(x**2 * shape for x in _DEVIATIONS for shape in shapes)])
    priors, typical = priors[:, None], none
    for _ in range(8 * (len(came) > 1)):
        chance = expit(odds + offsets[:, band])
        excess, worth = (
            np.add.reduceat(x, starts, axis=1)
            for x in (came - known * chance, known * chance * (1 - chance))
        )
        reading = offsets + np.clip(excess / (worth := worth + 1e-6), -3, 3)
        precision = np.linalg.inv(priors + np.eye(size) / worth[:, None])
        together = precision.sum(axis=1) + np.eye(size)
        centre = np.linalg.solve(together, (precision @ reading[..., None]).sum(axis=1))
        pull = precision @ (left := reading[..., None] - centre[:, None])
        fit = (np.linalg.slogdet(precision)[1] - (left * pull).sum(axis=(2, 3))).sum(axis=1)
        fit = (fit - np.linalg.slogdet(together)[1] - (centre**2).sum(axis=(1, 2))) / 2
        chances = softmax(fit + np.log(_ODDS_ALIKE) * (np.arange(len(fit)) == 0))
        typical, before = chances @ centre[..., 0], offsets
        offsets = typical + np.tensordot(chances, (priors @ pull)[..., 0], 1)
        if np.abs(offsets - before).max() < 0.1:
            break
    return typical, offsets - typical
