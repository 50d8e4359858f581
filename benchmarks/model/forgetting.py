"""How well forgetting follows one arm's CTR: this model, River's ADWIN and the best discount.

    python -m benchmarks.model.forgetting

Every method sees the same views of ten arms in one slot, ADWIN one view at a time, and predicts
each arm's CTR in the next period. The error is the root mean square, as a part of the true CTR.
"""

import numpy as np
from river.drift import ADWIN

from estimator.model.factors import Layout
from estimator.model.learning import Learner
from estimator.model.online import OnlineModel
from estimator.settings.model import ModelSettings
from estimator.simulation.worlds import WORLDS, Size

SEEDS = (200, 201, 202)
SIZE = Size(slots=1, arms=10)
VIEWS = (100, 1000)  # for each arm, in each period
CONFIDENCES = (0.002, 0.1, 0.9)  # ADWIN's delta; the first is River's default
DISCOUNTS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 1.0)
WARM_UP = 24


def learned(world, clicked):
    model = OnlineModel(Learner(ModelSettings(), world.period), Layout(world.slot, world.arm))
    for period in clicked:
        model.observe(world.arm, np.full(len(period), period.shape[1] + 0.0), period.sum(1) + 0.0)
        yield model.beliefs(world.live[0]).coming.mean()


def adwin(confidence, clicked):
    windows = [ADWIN(delta=confidence) for _ in clicked[0]]
    for period in clicked:
        for window, views in zip(windows, period.tolist(), strict=True):
            for click in views:
                window.update(click)
        yield [window.estimation for window in windows]


def discounted(discount, clicked):
    alpha = gamma = 0
    for period in clicked:
        alpha, gamma = discount * alpha + period.sum(1), discount * gamma + period.shape[1]
        yield alpha / gamma


def squared_errors(name, views, seed):
    """Of the model, of each ADWIN and of each discount."""
    rng = np.random.default_rng(seed)
    world = WORLDS[name](rng, SIZE)
    clicked = rng.random((*world.ctr.shape, views)) < world.ctr[:, :, None]
    methods = [
        learned(world, clicked),
        *(adwin(confidence, clicked) for confidence in CONFIDENCES),
        *(discounted(discount, clicked) for discount in DISCOUNTS),
    ]
    predictions = np.array([list(method) for method in methods])[:, WARM_UP:-1]
    return np.mean((predictions / world.ctr[WARM_UP + 1 :] - 1) ** 2, axis=(1, 2))


def main():
    print("| World | Views a period | Learned | ADWIN, default | ADWIN, best | Best discount |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in ("stationary", "drift", "abrupt"):
        for views in VIEWS:
            errors = np.sqrt(np.mean([squared_errors(name, views, seed) for seed in SEEDS], axis=0))
            ours, windows, fixed = np.split(errors, [1, 1 + len(CONFIDENCES)])
            figures = " | ".join(f"{x:.1%}" for x in (*ours, windows[0], min(windows), min(fixed)))
            print(f"| {name} | {views:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
