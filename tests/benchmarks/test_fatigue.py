import numpy as np

from benchmarks.arena.fatigue import client_choice
from estimator.serving.fatigue import Fatigue


def test_the_fatigue_world_chooses_as_the_client_does():
    rng = np.random.default_rng(0)
    arms, worth = list("abcdef"), rng.lognormal(0, 0.3, 6)
    drawn, repeats = rng.integers(6, size=500), rng.geometric(0.4, (500, 6)) - 1
    client = Fatigue(0.15, dict(zip(arms, worth, strict=True)), floored=(), capped=())
    for first, seen, chosen in zip(
        drawn, repeats, client_choice(drawn, repeats, worth, 0.15), strict=True
    ):
        pages = client.applied({(arms[first],): 1.0}, arms, dict(zip(arms, seen, strict=True)))
        assert pages == {(arms[chosen],): 1.0}
