"""Small shops in a closed loop, and their shares over time."""

from types import SimpleNamespace

import numpy as np

from estimator.simulation.loop import play
from estimator.simulation.shops import WINDOW, Shop, Shopkeeper, Till
from estimator.simulation.worlds import World
from tests.model.feeding import codes


def after(hours):
    return (np.arange(WINDOW) >= hours).astype(float)


def shop_of(rates, periods, delays=None, traffic=5000, ctr=None):
    """One slot."""
    rate = np.tile(rates, (periods, 1))
    world = World(*codes(1, len(rates)), rate, rate > 0, np.full((periods, 1), float(traffic)))
    delays = np.broadcast_to(after(0) if delays is None else delays, (len(rates), WINDOW))
    return Shop(world, delays, None if ctr is None else np.tile(ctr, (periods, 1)))


def sales_of(shop, seed=0, **options):
    """Shares and surprises are [periods, pairs]."""

    class Watched(Shopkeeper):
        def shares(self, live):
            shares.append(super().shares(live))
            surprises.append(self.bandit.beliefs.columns["surprise"])
            return shares[-1]

    shares, surprises, rng = [], [], np.random.default_rng(seed)
    play(shop.world, Till(shop, seller := Watched(shop, **options), rng), rng)
    return SimpleNamespace(
        shares=np.array(shares)[..., 0], surprises=np.array(surprises), seller=seller
    )
