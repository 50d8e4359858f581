"""Thompson sampling among some of a slot's arms, for its top position.

An arm that would pass one of its limits *rests* on it. The other eligible arms are *free*, and
share what is left by Thompson sampling.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from math import fsum
from operator import and_, itemgetter
from random import getrandbits
from typing import NamedTuple

import numpy as np
from xxhash import xxh64_intdigest

from estimator.serving.draws import DRAWS
from estimator.serving.picking import SLACK, UNIT, Arms
from estimator.serving.terms import Names, Terms

Resting = tuple[tuple[str, float], ...]

_WINS, _ONE = 2 * DRAWS, 1 << 50
_FEW = 16  # arms, whose wins are quicker counted one by one


class Contest:
    """Thompson sampling among the arms that do not rest, whether eligible or not.

    A free arm keeps its share of this contest, which is exact, and so keeps its keys. The draws
    only decide who inherits the traffic of the arms that are not free.
    """

    def __init__(self, terms: Terms, resting: Names) -> None:
        self._draws = draws = terms.draws
        arms = [arm for arm in draws.arms if arm not in resting]
        winners = draws.winners([draws.index[arm] for arm in arms])
        counts = np.bincount(winners, minlength=len(draws.arms)).tolist()
        self._winners, self._wins = winners.data, dict(zip(draws.arms, counts, strict=True))
        self._even = terms.explore / len(arms)
        bound = {row.arm for row in terms.top if row.bound_by not in (None, "explore")}
        if resting == bound and (bound or not any(terms.limits[1:])):
            weights = {arm: terms.shares[0][arm] for arm in arms}  # the run's own contest
        else:
            won = {arm: self._wins[arm] / DRAWS for arm in arms}
            exact = {row.arm: row.thompson_share for row in terms.top}
            if not resting and abs(fsum(exact.values()) - 1) < SLACK:
                won = exact
            weights = {arm: (1 - terms.explore) * won[arm] + self._even for arm in arms}
        total = fsum(weights.values())
        self.shares = {a: weights[a] / total if total else 1 / len(arms) for a in arms}
        # Wins and share in one whole number, so that one exact sum serves for both.
        self._tallies = {a: self._wins[a] + _WINS * round(self.shares[a] * _ONE) for a in arms}

    def settle(self, free: Names, arm: str | None, seed: int | None) -> tuple[str, float]:
        """`arm` if it is free, or else the free arm that inherits; with its share among those."""
        if len(free) == 1:
            return next(iter(free)), 1.0
        of_free = itemgetter(*free)
        even, drawn, lost = estate = self._estate(len(free), sum(of_free(self._tallies)))
        if arm is None or arm not in free:
            seed = getrandbits(64) if seed is None else xxh64_intdigest(b"\0", seed)
            if seed * UNIT * (even + drawn) < even:
                arm = sorted(free)[seed % len(free)]
            else:
                arms, winners = self._draws.arms, self._winners
                while lost and arms[winners[seed % DRAWS]] in free:
                    seed = xxh64_intdigest(b"\0", seed)
                (arm,) = self._draws.best(seed % DRAWS, free, 1)
        wins = reduce(and_, of_free(self._draws.beats[arm])).bit_count()
        return arm, self._share(arm, wins, len(free), estate)

    def shares_among(self, free: Names, arms: Sequence[str]) -> dict[str, float]:
        if len(free) == 1:
            return dict.fromkeys(arms, 1.0)
        of_free, draws = itemgetter(*free), self._draws
        estate = self._estate(len(free), sum(of_free(self._tallies)))
        if len(arms) < _FEW:
            wins = {arm: reduce(and_, of_free(draws.beats[arm])).bit_count() for arm in arms}
        else:
            counts = draws.shares(list(of_free(draws.index)), 1)[0] * DRAWS
            wins = dict(zip(free, counts.tolist(), strict=True))
        return {arm: self._share(arm, wins[arm], len(free), estate) for arm in arms}

    def _estate(self, free: int, tally: int) -> tuple[float, float, int]:
        """The traffic to inherit evenly and by draws, and the draws that no free arm won.

        Where those draws are too few to speak for that traffic, they are 0, and all draws decide.
        """
        freed = 1 - tally // _WINS / _ONE
        even, lost = self._even * (len(self.shares) - free), DRAWS - tally % _WINS
        if freed <= even:
            return max(freed, 0.0), 0.0, lost
        return even, freed - even, lost if 2 * lost > (freed - even) * DRAWS else 0

    def _share(self, arm: str, wins: int, free: int, estate: tuple[float, float, int]) -> float:
        even, drawn, lost = estate
        part = (wins - self._wins[arm]) / lost if lost else wins / DRAWS
        share = self.shares[arm] + even / free + drawn * part
        return share if share < 1 else 1.0


class _Split(NamedTuple):
    first: Arms  # the resting arms at their limits, and the contest's arms within `left`
    resting: Collection[str]
    left: float
    contest: Contest | None  # None if every eligible arm rests, and `left` stays unfilled


class TopChoices:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._contests = terms.memo(self._contest)
        self._splits = terms.memo(self._split)
        self._limited = terms.memo(self._within_limits)
        limits = terms.limits[0]
        self._pinned = frozenset(arm for arm in limits if limits[arm].is_pin)
        self._ranged = frozenset(limits) - self._pinned
        self._pinnings = terms.memo(self._pinning)
        self._plain = None if limits else self._splits[(), True]

    def pick(self, arms: Names, seed: int | None) -> tuple[str | None, float]:
        if self._plain:
            free, (first, resting, left, contest) = arms, self._plain
        elif self._ranged.isdisjoint(arms) and (free := arms - self._pinned):
            first, resting, left, contest = self._pinnings[arms & self._pinned]
        else:
            free, (first, resting, left, contest) = self._limited[arms]
        arm = first.pick(seed)
        if not contest or arm in resting:
            return arm, first.shares[arm]
        arm, share = contest.settle(free, arm, seed)
        return arm, left * share

    def shares(self, arms: Names) -> Mapping[str | None, float]:
        free, (first, resting, left, contest) = self._limited[arms]
        if not contest:
            return first.shares
        shares: dict[str | None, float] = {arm: first.shares.get(arm, 0) for arm in resting}
        among = contest.shares_among(free, sorted(free))
        return shares | {arm: left * share for arm, share in among.items()}

    def _pinning(self, pinned: Names) -> _Split:
        limits = self._terms.limits[0]
        return self._splits[tuple((arm, limits[arm].high) for arm in sorted(pinned)), True]

    def _within_limits(self, arms: Names) -> tuple[Names, _Split]:
        for restrain in True, False:  # a restraint gives way before traffic is left unfilled
            ranges = self._terms.ranges(0, arms, restrain=restrain)
            resting = {arm: high for arm, (low, high) in ranges.items() if high - low < SLACK}
            while (free := arms.difference(resting)) and len(resting) < len(ranges):
                if not (passed := self._passed(ranges, resting, free)):
                    break
                resting |= passed
            if free or fsum(resting.values()) > 1 - SLACK:
                break
        return free, self._splits[tuple(sorted(resting.items())), bool(free)]

    def _passed(
        self, ranges: Mapping[str, tuple[float, float]], resting: Mapping[str, float], free: Names
    ) -> dict[str, float]:
        """The caps that are passed, or else the floors: whichever are passed by more in all.

        Resting on those leaves an amount that the other arms can take.
        """
        contest, left = self._contests[frozenset(resting)], 1 - fsum(resting.values())
        caps, floors, excess = {}, {}, 0.0
        near = [arm for arm, (low, high) in ranges.items() if arm in free and (low or high < left)]
        for arm, share in contest.shares_among(free, near).items():
            (low, high), share = ranges[arm], left * share
            if share > high:
                caps[arm], excess = high, excess + share - high
            elif share < low:
                floors[arm], excess = low, excess + share - low
        return caps if excess > 0 else floors or caps

    def _contest(self, resting: Names) -> Contest:
        return Contest(self._terms, resting)

    def _split(self, key: tuple[Resting, bool]) -> _Split:
        resting, any_free = dict(key[0]), key[1]
        left = max(1 - fsum(resting.values()), 0)
        contest = self._contests[frozenset(resting)] if any_free else None
        others: Mapping[str | None, float] = {None: left}
        if contest:
            others = {arm: left * share for arm, share in contest.shares.items()}
        return _Split(Arms({**others, **resting}), resting, left, contest)  # type: ignore[dict-item]
