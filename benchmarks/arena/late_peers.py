"""Thompson sampling on late purchases, in the three usual ways. Each pair has its own Gamma."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from benchmarks.arena.peers import Thompson
from estimator.arrays import Floats, Ints
from estimator.model.distributions import Gamma
from estimator.simulation.shops import WINDOW, Orders, Shop

FAMILIES = {
    "naive": ("naive",),
    "waiting": ("wait 1", "wait 6", "wait 24", "wait 72", f"wait {WINDOW}"),
    "corrected": ("exponential", "true curve"),
}
_RATES, _PRIOR_ORDERS = (1.0, 0.995), (1.0, 2.0, 4.0, 16.0)


@dataclass(frozen=True)
class Tuning:
    rule: str
    rate: float  # the discount, by the age of the view
    prior_orders: float
    cap: float = np.inf  # on an order's value, in mean orders

    def __str__(self) -> str:
        cap = f", cap {self.cap:g}" if self.cap < np.inf else ""
        return f"{self.rule}, {self.rate:g}, prior {self.prior_orders:g}{cap}"


def tunings_of(family: str, *, values: bool) -> list[Tuning]:
    caps = (5.0, np.inf) if values else (np.inf,)
    return [Tuning(*each) for each in product(FAMILIES[family], _RATES, _PRIOR_ORDERS, caps)]


class LateThompson(Thompson):
    """The rules:

    naive        Views count at once, and purchases when they come.
    wait N       A period counts once it is N old, with the purchases that came by then.
    exponential  Views count for the share of purchases due, by an exponential curve for each arm,
                 fitted by EM. This is delay-corrected Thompson sampling (arXiv:2202.00846).
    true curve   The same, but told the mean of the arms' true curves, which no real one is.
    """

    def __init__(self, shop: Shop, tuning: Tuning) -> None:
        super().__init__(world := shop.world)
        self._tuning, self._arm, self._now = tuning, world.arm, 0
        value = np.ones(len(world.arm)) if world.click_value is None else world.click_value
        self._unit = value.mean()
        self._prior = tuning.prior_orders * np.array([1, 1 / world.ctr[world.live].mean()])
        self._views, self._earned = np.zeros((2, *world.ctr.shape))
        self._wait = int(tuning.rule.split()[1]) if tuning.rule.startswith("wait") else 0
        self._mean_curve = shop.delays.mean(axis=0)
        arms = len(shop.delays)
        self._arm_views, self._arm_orders = np.zeros((2, len(world.ctr), arms))
        self._waited, self._mean_delay = np.zeros(arms), np.full(arms, 24.0)

    def posterior(self) -> Gamma:
        now, age = self._now, np.arange(self._now)[::-1]
        kept = self._tuning.rate**age * (age >= self._wait - 1)
        views = self._views[:now]
        if self._tuning.rule == "true curve":
            due = (kept * self._mean_curve.take(age, mode="clip")) @ views
        elif self._tuning.rule == "exponential":
            due = np.einsum("t,tp,tp->p", kept, views, self._fitted_curves(age)[:, self._arm])
        else:
            due = kept @ views
        return Gamma(self._prior[0] + kept @ self._earned[:now], self._prior[1] + due)

    def observe(self, pair: Ints, views: Floats, clicks: Floats, orders: Orders) -> None:  # type: ignore[override]
        now, arm = self._now, self._arm[orders.pair]
        self._views[now, pair] = views
        earned = np.minimum(orders.value / self._unit, self._tuning.cap)
        earned *= orders.age < (self._wait or WINDOW)
        np.add.at(self._earned, (now - orders.age, orders.pair), earned)
        np.add.at(self._arm_views[now], self._arm[pair], views)
        np.add.at(self._arm_orders, (now - orders.age, arm), 1)
        np.add.at(self._waited, arm, orders.age + 0.5)
        self._now += 1

    def _fitted_curves(self, age: Ints) -> Floats:
        """[periods, arms]: the share of the window's purchases that is in."""
        seen, views = self._arm_orders[: self._now].sum(axis=0), self._arm_views[: self._now]
        elapsed = np.minimum(age + 1, WINDOW)[:, None]
        usual = (self._waited.sum() + 24) / (seen.sum() + 1)  # an arm starts from all arms' mean
        for _ in range(3):
            out = np.exp(-elapsed / self._mean_delay)
            rate = (seen + self._prior[0]) / (((1 - out) * views).sum(axis=0) + self._prior[1])
            unseen = rate * views * out
            waited = self._waited + (unseen * (elapsed + self._mean_delay)).sum(axis=0)
            self._mean_delay = (waited + usual) / (seen + unseen.sum(axis=0) + 1)
        return np.asarray(
            np.expm1(-elapsed / self._mean_delay) / np.expm1(-WINDOW / self._mean_delay)
        )
