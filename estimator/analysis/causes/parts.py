"""A change in share, split among its causes by asking what the share would have been.

A share follows from five inputs for each arm: its draw's mean and spread, its floor, its cap and
the even spread. Each cause is a change in those. They are applied one at a time, in several
orders, and a cause's part is the mean of what it adds. So parts add up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from estimator.allocation import allocate
from estimator.allocation.draws import with_moments
from estimator.allocation.limits import PACED
from estimator.analysis.causes.comparison import Comparison, Side
from estimator.analysis.causes.estimates import Estimates, split_estimates
from estimator.arrays import Bools, Floats, Ints
from estimator.pipeline.runs import ROLLED_BACK, WITHDRAWAL

_MEAN, _SPREAD, _FLOOR, _CAP, _EVEN = range(5)
_PINS = (*PACED, "tracking")  # these set a share outright
_CURBS = ("max_step", "probe", "trial")  # these rest on more than is stored, so they take the rest
_SLOT_WIDE = (
    *("hour", "swing", "age", "prior", "explore", "tracking"),
    *("settings", "rebuild", "relearning"),
)
_NAMED_RIVALS = 3
_MOST_TURNS = 4  # each order starts at another cause, and is also tried in reverse
_EFFORT = 400  # causes × arms × turns; a crowded slot gets one turn
_BATCH_ARMS = 10_000
_FLOOR_OF_LOGS = 1e-20
_ROUNDING = 0.005  # stored draws give a share back to within this


class Cause(NamedTuple):
    kind: str
    arms: tuple[str, ...] = ()  # whose it is; none where it is the whole slot's


@dataclass(frozen=True)
class Split:
    """The move of one arm."""

    pair: Comparison
    arm: str
    before: float
    after: float
    parts: dict[Cause, float]
    estimates: Estimates | None = None


@dataclass(frozen=True)
class _Trial:
    """The slot's inputs after each cause, as [states, inputs, arms], and which arms are live."""

    causes: list[Cause]
    orders: Ints  # [orders, causes]
    inputs: Floats
    live: Bools
    in_logs: bool
    estimates: Estimates


def split_moves(moves: Sequence[tuple[Comparison, str]], period: timedelta) -> Iterator[Split]:
    size = max(_BATCH_ARMS // max((len(pair.arms) + 1 for pair, _ in moves), default=1), 1)
    for start in range(0, len(moves), size):
        yield from _split_batch(moves[start : start + size], period)


def _split_batch(moves: Sequence[tuple[Comparison, str]], period: timedelta) -> list[Split]:
    whole = [_sole_cause(pair, arm) for pair, arm in moves]
    trials = {at: _trial(*moves[at], period) for at, cause in enumerate(whole) if cause is None}
    shares: dict[int, Floats] = {}
    for in_logs in (True, False):
        if alike := {at: trial for at, trial in trials.items() if trial.in_logs == in_logs}:
            shares |= zip(alike, _shares(list(alike.values()), in_logs), strict=True)
    splits = []
    for at, ((pair, arm), cause) in enumerate(zip(moves, whole, strict=True)):
        before, after = (s.rows.get(arm, {}).get("share", 0.0) for s in (pair.before, pair.after))
        if cause:
            splits.append(Split(pair, arm, before, after, {cause: after - before}))
            continue
        parts = _parts(pair, trials[at], shares[at][:, pair.arms.index(arm)])
        parts = _reconciled(parts, after - before, _curb(pair, arm))
        splits.append(Split(pair, arm, before, after, parts, trials[at].estimates))
    return splits


def _sole_cause(pair: Comparison, arm: str) -> Cause | None:
    earlier, later = (side.run.message or "" for side in (pair.before, pair.after))
    if later.startswith(ROLLED_BACK):
        if later != earlier:
            return Cause("rollback")
    elif earlier.startswith(ROLLED_BACK) and pair.after.run.arms_digest != WITHDRAWAL:
        return Cause("release")
    was, is_now = (side.rows.get(arm, {}).get("live") for side in (pair.before, pair.after))
    return None if was and is_now else Cause("joined" if is_now else "left", (arm,))


def _scaled(values: Floats, in_logs: bool) -> Floats:
    return np.log(np.maximum(values, _FLOOR_OF_LOGS)) if in_logs else values


def _inputs(side: Side, in_logs: bool) -> Floats:
    bid, stored = side("bid", 1), side("draw_sd") > 0  # early releases stored no draws
    mean = np.where(stored, side("draw_mean"), bid * side("mean"))
    spread = np.where(stored, side("draw_sd"), bid * (side("mean_high") - side("mean_low")) / 4)
    centre = _scaled(mean, in_logs)
    pinned, share = np.isin(_bounds(side), _PINS), side("share")
    return np.array(
        [
            centre,
            _scaled(spread, True) - centre * in_logs,
            np.where(pinned, share, side("min_share")),
            np.where(pinned, share, side("max_share", 1)),
            np.full(len(bid), side("explore").max()),
        ]
    )


def _bounds(side: Side) -> list[str]:
    return [bound or "" for bound in side.values("bound_by")]


def _trial(pair: Comparison, arm: str, period: timedelta) -> _Trial:
    was, is_now = (side("live") > 0 for side in (pair.before, pair.after))
    both, sides = was & is_now, ((pair.before, was), (pair.after, is_now))
    in_logs = all((side("draw_skew", 1) != 0)[live].any() for side, live in sides)
    in_logs &= all((side("mean")[live] > 0).all() for side, live in sides)
    start, end = _inputs(pair.before, in_logs), _inputs(pair.after, in_logs)
    start[:_EVEN] = np.where(was, start, end)[:_EVEN]
    end[:_EVEN] = np.where(is_now, end, start)[:_EVEN]
    estimates = split_estimates(pair, both, period)
    shifts = _shifts(pair, estimates, end - start, both, in_logs)
    causes, steps = zip(*_by_arm(pair, arm, shifts, start, in_logs), strict=True)

    count = len(causes)
    turns = min(count, _MOST_TURNS, max(_EFFORT // (count * len(pair.arms)), 1))
    orders = (np.arange(count) + (np.arange(turns) * count // turns)[:, None]) % count
    orders = np.concatenate([orders, orders[:, ::-1]])
    between = start + np.array(steps)[orders[:, :-1]].cumsum(axis=1).reshape(-1, *start.shape)
    # Arms leave before all else, and join after it: they have draws on one side only.
    inputs = np.concatenate([[start, start], between, [end, end]])
    live = np.array([was, *[both] * (len(inputs) - 2), is_now])
    return _Trial(list(causes), orders, inputs, live, in_logs, estimates)


def _shifts(
    pair: Comparison, estimates: Estimates, change: Floats, both: Bools, in_logs: bool
) -> dict[str, Floats]:
    """The change in the inputs, by kind of cause."""
    before, after = pair.before, pair.after
    shifts: dict[str, Floats] = {}

    def add(kinds: str | Sequence[str], row: int, amounts: Floats) -> None:
        for kind in {kinds} if isinstance(kinds, str) else set(kinds):
            mine = (both | (row == _EVEN)) & (np.array(kinds) == kind)
            shifts.setdefault(kind, np.zeros(change.shape))[row] += np.where(mine, amounts, 0)

    (old_bid, bid), (old, new) = ((before(x, 1), after(x, 1)) for x in ("bid", "mean"))
    base = old * estimates.shared
    first, rebid, moved, last = (
        _scaled(worth, in_logs) for worth in (old_bid * old, bid * old, bid * base, bid * new)
    )
    add("bid", _MEAN, rebid - first)
    add(estimates.shared_kind, _MEAN, moved - rebid)
    slope = bid.copy()  # of the draw's mean, as it is scaled, against `mean`
    if in_logs:
        slope = (bid > 0) / np.where(both, base, 1)
        np.divide(last - moved, new - base, out=slope, where=~np.isclose(new, base, 1e-9, 0))
    for kind, part in estimates.parts.items():
        add(kind, _MEAN, np.where(both, part, 0) * slope)

    # What is left of the draws is the bonus for doubt, the doubt itself, and any price.
    pins = [
        next((bound for bound in bounds if bound in _PINS), "")
        for bounds in zip(_bounds(after), _bounds(before), strict=True)
    ]
    kinds = np.array(estimates.explains_rest, dtype=object)
    wider = (change[_SPREAD] + change[_MEAN] * in_logs > 0) & (change[_SPREAD] > 0)
    wider &= (kinds == "counts") & (after("prob_jumped") == 0) & (before("gamma") > 0)
    kinds[estimates.slight] = "explore"
    if pair.interval.relearned:
        kinds[wider] = "relearning"
    kinds[wider & (after("gamma") <= before("gamma"))] = "doubt"
    kinds[old_bid != bid] = "bid"
    of_draws = np.where(np.isin(pins, PACED), pins, kinds).tolist()
    add(of_draws, _MEAN, change[_MEAN] - (last - first))
    add(of_draws, _SPREAD, change[_SPREAD])
    add([pin or "min_share" for pin in pins], _FLOOR, change[_FLOOR])
    add([pin or "max_share" for pin in pins], _CAP, change[_CAP])
    chosen = {"allocation.explore", "model.method"} & pair.interval.changed_settings.keys()
    add("settings" if chosen else "explore", _EVEN, change[_EVEN])
    return shifts


def _by_arm(
    pair: Comparison, arm: str, shifts: dict[str, Floats], start: Floats, in_logs: bool
) -> Iterator[tuple[Cause, Floats]]:
    """The arm's own causes and its rivals' weightiest stand alone; the others go by kind."""
    own, place = pair.arms.index(arm), np.arange(len(pair.arms))
    stake = np.maximum(pair.before("thompson_share"), pair.after("thompson_share")) + 0.001
    spread = np.exp(start[_SPREAD])
    sizes = {
        kind: stake * (np.abs(shift[_MEAN]) / spread + np.abs(shift[_SPREAD]))
        + np.abs(shift[_FLOOR:]).sum(axis=0)
        for kind, shift in sorted(shifts.items())
    }
    rivals = [size[place != own] for kind, size in sizes.items() if kind not in _SLOT_WIDE]
    bar = np.sort(np.concatenate([[0.0] * (_NAMED_RIVALS + 1), *rivals]))[-_NAMED_RIVALS - 1]
    found = []
    for kind, size in sizes.items():
        moved = size > 1e-9
        alone = moved & ((size > bar) | (place == own)) & (kind not in _SLOT_WIDE)
        groups: list[Ints] = [*np.flatnonzero(alone)[:, None], np.flatnonzero(moved & ~alone)]
        for group in filter(len, groups):
            names = tuple(pair.arms[at] for at in group[np.argsort(-size[group], kind="stable")])
            cause = Cause(kind, () if kind in _SLOT_WIDE else names)
            found.append((size[group].sum(), cause, shifts[kind] * np.isin(place, group)))
    found.sort(key=lambda each: -each[0])
    yield from [each[1:] for each in found] or [(Cause("other"), 0 * start)]


def _shares(trials: Sequence[_Trial], in_logs: bool) -> list[Floats]:
    """As [states, arms] for each trial. Every state is one slot of a single allocation."""
    centre, spread, floor, cap, even = np.concatenate(
        [trial.inputs.transpose(1, 0, 2)[:, trial.live] for trial in trials], axis=1
    )
    sizes = np.concatenate([trial.live.sum(axis=1) for trial in trials])
    slot = np.arange(len(sizes)).repeat(sizes)
    mean = np.exp(centre) if in_logs else centre
    draws = with_moments(mean, np.exp(spread + centre * in_logs), np.full(len(slot), in_logs * 1.0))
    cap = np.round(cap, 12).clip(0, 1)  # sums of shifts leave dust
    allocation = allocate(
        draws,
        slot,
        explore=even[sizes.cumsum() - 1].clip(0, 1),
        min_share=np.round(floor, 12).clip(0, cap),
        max_share=cap,
    )
    ends = np.cumsum([trial.live.sum() for trial in trials])[:-1]
    found = [np.zeros(trial.live.shape) for trial in trials]
    for shares, trial, part in zip(found, trials, np.split(allocation.share, ends), strict=True):
        shares[trial.live] = part
    return found


def _parts(pair: Comparison, trial: _Trial, share: Floats) -> dict[Cause, float]:
    between = share[2:-2].reshape(len(trial.orders), len(trial.causes) - 1)
    added = np.diff(between, axis=1, prepend=share[1], append=share[-2])
    effects = np.bincount(trial.orders.ravel(), added.ravel()) / len(trial.orders)
    parts = dict(zip(trial.causes, effects.tolist(), strict=True))
    for kind, side, which, effect in (
        ("left", pair.before, trial.live[0] & ~trial.live[1], share[1] - share[0]),
        ("joined", pair.after, trial.live[-1] & ~trial.live[1], share[-1] - share[-2]),
    ):
        if which.any():
            order = np.argsort(-side("share"), kind="stable")
            parts[Cause(kind, tuple(pair.arms[at] for at in order if which[at]))] = float(effect)
    return parts


def _curb(pair: Comparison, arm: str) -> Cause | None:
    """The arm's own comes first, and the later run's before the earlier's."""
    found = [
        (name != arm, side is pair.before, -side.rows[name]["share"], Cause(bound, (name,)))
        for side in (pair.after, pair.before)
        for name, bound in zip(pair.arms, _bounds(side), strict=True)
        if bound in _CURBS
    ]
    return min(found)[-1] if found else None


def _reconciled(parts: dict[Cause, float], change: float, curb: Cause | None) -> dict[Cause, float]:
    """Makes the parts add up to the change that was published."""
    gap, size = change - sum(parts.values()), sum(map(abs, parts.values()))
    if abs(gap) >= size or abs(gap) > _ROUNDING + (0 if curb else 0.1 * size):
        cause = curb or Cause("other")
        return parts | {cause: parts.get(cause, 0) + gap}
    return {cause: part + gap * abs(part) / size for cause, part in parts.items()}
