"""What moved each arm's `mean` between two publications: a factor that all share, and parts."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from estimator.analysis.causes.comparison import Comparison, Counts
from estimator.arrays import Bools, Floats
from estimator.model import trends

_TINY = 1e-12
_INTERVAL_WIDTH = 3.92  # of `mean_low` to `mean_high`, in standard deviations
_CLEAR = 1.5  # standard deviations from their due, at which counts show a swing
_SLIGHT_GAIN = 0.03  # new views that are less of an arm's evidence cannot account for much
_FEWEST_DUE = 20  # the clicks that it takes to tell an hour's level


@dataclass(frozen=True)
class Estimates:
    parts: dict[str, Floats]  # by kind of cause, with an entry for each arm
    explains_rest: list[str]  # for each arm, the kind to which any further change is due
    due: Floats  # what the new views would have earned at the earlier `mean`
    swing: float  # by how much of that all arms' counts differed from it
    slight: Bools  # where the new views are too few to account for a change in doubt
    shared: float  # the factor by which all arms' means moved, before the `parts` are added
    shared_kind: str


def split_estimates(pair: Comparison, both: Bools, period: timedelta) -> Estimates:
    """`both` marks the arms that are live on both sides. The others' parts mean nothing."""
    before, after, interval = pair.before, pair.after, pair.interval
    old, new = before("mean"), after("mean")
    positive = bool((old[both] > 0).all() and (new[both] > 0).all())
    restating = _restating(pair)
    views, clicks = _columns(pair.counts, pair)
    (new_alpha, new_gamma), (late_alpha, late_gamma), weight = _gains(pair, views, clicks)

    # What the model foresaw is taken out first.
    parameters, length = interval.parameters[1], trends.cycle_length(period)
    first, stop = interval.span
    hours = np.append(np.arange(max(first, stop - length), stop), [first, stop])
    cycle = trends.by_time(parameters.cycle, hours, length)
    hour = cycle[-1] - cycle[-2]
    expected = old * np.exp(cycle[:-2] - cycle[-2]).mean() if interval.periods else old
    ageing = [trends.by_age(parameters.ageing, side("age")) for side in (before, after)]
    unaged = new * np.exp(ageing[0] - ageing[1])
    level = unaged * np.exp(-hour)

    # Counts move a mean by what they earned beyond their due, over all the views behind it.
    behind = np.maximum((after("prior_gamma") + after("gamma")) / after("factor", 1), _TINY)
    behind = np.maximum(behind, new_gamma)
    gain, surprise = new_gamma / behind, (new_alpha - expected * new_gamma) / behind
    late = (late_alpha - old * late_gamma) / behind
    rest = level - old - surprise - late

    effective = np.divide(new_gamma, weight, out=views.copy(), where=weight > 0)
    due, in_counts, in_rest = expected * effective, 0.0, 0.0
    if positive and both.sum() > 1 and not before("gamma").any():  # `old` was only a guess
        in_rest = float(np.median(level[both] / old[both])) - 1
    elif positive and both.sum() > 1:
        in_counts = _common(_clear_excess(clicks, due)[both & (due > 1)])
        in_rest = _common((rest / np.maximum((1 - gain) * old, _TINY))[both & (gain < 0.9)], 1)
    swing, in_rest = max(in_counts, in_rest, key=abs), max(in_rest, -0.99)
    absorbed, carried = gain * swing * expected, (1 - gain) * in_rest * old
    surprise, rest = surprise - absorbed, rest - carried

    # Pooling passes an arm's counts through shared factors too, up to what its doubt allowed.
    variance = ((before("mean_high") - before("mean_low")) / _INTERVAL_WIDTH) ** 2 * effective
    most = np.maximum(variance / np.maximum(variance + np.abs(old), _TINY) - gain, 0)
    most *= surprise / np.maximum(gain, _TINY)
    passed_on = np.clip(rest, np.minimum(most, 0), np.maximum(most, 0)) * (restating is None)

    is_daily = abs(hour) > abs(in_rest) or _as_yesterday(pair, both, expected, swing)
    shared_kind = "hour" if is_daily else "swing"
    parts = {"counts": surprise + passed_on, shared_kind: absorbed + carried - in_rest * old}
    parts[restating or "late"] = late
    kinds = _kinds(pair, restating, new_alpha, new_gamma, late_alpha, late)
    others = np.array(kinds, dtype=object)  # for what its counts cannot explain
    learned = after("arm_lift") > 0
    slight = learned & (others == "counts") & (gain < _SLIGHT_GAIN)
    if restating is None:
        others[slight] = "prior"
        others[learned & interval.relearned] = "relearning"
        if interval.periods or interval.restated_from:
            others[learned & [arm in pair.pooled for arm in pair.arms]] = "elsewhere"
    for kind in set(others):
        parts[kind] = parts.get(kind, 0) + (rest - passed_on) * (others == kind)
    parts = {kind: part * np.exp(hour) for kind, part in parts.items()} | {"age": new - unaged}
    shared = float((1 + in_rest) * np.exp(hour))
    return Estimates(parts, kinds, due, swing, slight, shared, shared_kind)


def _restating(pair: Comparison) -> str | None:
    """What made the run sum all of its evidence anew, other than late rows."""
    old, new = pair.interval.parameters
    if pair.interval.rebuilt:
        return "rebuild"
    if old.settings != new.settings:
        return "settings"
    return "relearning" if not new.variances and old.discount != new.discount else None


def _columns(counts: Counts, pair: Comparison) -> Floats:
    return np.array([counts.get(arm, (0, 0)) for arm in pair.arms], dtype=float).T


def _gains(pair: Comparison, views: Floats, clicks: Floats) -> tuple[Floats, Floats, Floats]:
    """What `alpha` and `gamma` took from new periods, and from earlier ones; and the weight."""
    before, after, interval = pair.before, pair.after, pair.interval
    kept = after("discount", 1) ** interval.periods
    old, new = (np.array([side("alpha"), side("gamma")]) for side in (before, after))
    restating = _restating(pair)
    if not interval.restated_from and not restating:
        kept = np.minimum(kept, new[1] / np.maximum(old[1], _TINY))
    gained = new - kept * old
    weight, arrived = after("weight", 1), (*interval.parameters[1].maturity, 1)[0]
    if interval.periods > 1:  # only the last period's weight is stored
        weight, arrived = np.clip(gained[1] / np.maximum(views, 1), 0, 1), 1
    fresh = np.array([weight * clicks, weight * views * arrived])
    if not restating:
        learned = interval.parameters[1]
        if learned.fatigue_rate or set(learned.position_factors) != {1}:  # some views count less
            fresh[1] = np.clip(gained[1], fresh[1] / 10, fresh[1])
        if not interval.current:  # more clicks may have come since
            fresh[0] = np.minimum(fresh[0], np.maximum(gained[0], 0))
        if not interval.restated_from and interval.periods:
            fresh = gained
    return fresh, gained - fresh, weight


def _clear_excess(clicks: Floats, due: Floats) -> Floats:
    """As a part of what was due, and 0 where chance explains it."""
    due = np.maximum(due, _TINY)
    return np.where(np.abs(clicks - due) > _CLEAR * np.sqrt(due), clicks / due - 1, 0)


def _common(changes: Floats, fewest: int = 2) -> float:
    """The move that all arms share: that which leaves the least to explain arm by arm."""
    if len(changes) < fewest:
        return 0.0
    ordered = np.sort(np.append(changes, 0))
    return float(min(ordered[(len(ordered) - 1) // 2], ordered[len(ordered) // 2], key=abs))


def _as_yesterday(pair: Comparison, both: Bools, expected: Floats, swing: float) -> bool:
    """Whether the same hours of the day before show at least half of the swing."""
    views, clicks = _columns(pair.yesterday, pair)[:, both]
    due = (expected[both] * views).sum(keepdims=True)
    excess = _clear_excess(clicks.sum(keepdims=True), due)
    return bool(due > _FEWEST_DUE and swing != 0 and excess / swing > 0.5)


def _kinds(
    pair: Comparison,
    restating: str | None,
    new_alpha: Floats,
    new_gamma: Floats,
    late_alpha: Floats,
    late: Floats,
) -> list[str]:
    if restating:
        return [restating] * len(pair.arms)
    was_late = (np.abs(late) > 1e-6 * np.abs(pair.before("mean"))) & bool(
        pair.interval.restated_from
    )
    mostly_late = was_late & ((np.abs(late_alpha) > np.abs(new_alpha)) | (new_gamma <= 0))
    idle = "doubt" if pair.interval.periods else "prior"
    return list(map(str, np.select([mostly_late, new_gamma > 0], ["late", "counts"], idle)))
