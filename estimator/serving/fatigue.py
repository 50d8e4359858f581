"""Replaces arms that one user has tired of."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import exp

from estimator.limits import MAX_REPEAT
from estimator.serving.picking import Lineup


@dataclass(frozen=True)
class Fatigue:
    rate: float
    worth: Mapping[str, float]  # bid × the expected reward of a first view
    floored: Collection[str]  # arms with a min_share, which never lose traffic here
    capped: Collection[str]  # arms with a max_share, which never gain any

    def applied(
        self, weights: Mapping[Lineup, float], arms: Collection[str], repeats: Mapping[str, int]
    ) -> dict[Lineup, float]:
        """The weights of lineups, after each tired arm has made way for a better one of `arms`.

        A Thompson draw that put an arm in r-th place held it to be the r-th best, so that is the
        worth which its repeats wear down. An arm never seen therefore never moves down.
        """
        left = {arm: exp(-self.rate * min(max(repeats.get(arm, 0), 0), MAX_REPEAT)) for arm in arms}
        by_place = sorted((self.worth[arm] for arm in arms), reverse=True)
        offers = sorted((-self.worth[a] * left[a], a) for a in arms if a not in self.capped)
        result: dict[Lineup, float] = {}
        for lineup, weight in weights.items():
            page = list(lineup)
            for place in range(len(page)):
                arm = page[place]
                if arm is None or left[arm] == 1 or arm in self.floored:
                    continue
                taken = page[:place] + [other for other in page[place:] if self._limited(other)]
                loss, rival = next((offer for offer in offers if offer[1] not in taken), (0, arm))
                if -loss <= by_place[min(place, len(by_place) - 1)] * left[arm]:
                    continue
                if rival not in page:
                    page[place] = rival
                elif arm not in self.capped:
                    page[page.index(rival)], page[place] = arm, rival
            result[tuple(page)] = result.get(tuple(page), 0) + weight
        return result

    def _limited(self, arm: str | None) -> bool:
        return arm in self.floored or arm in self.capped
