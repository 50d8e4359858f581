"""The default model with one part switched off, in a world where that part should matter."""

from dataclasses import dataclass, replace
from functools import partial

from msgspec import structs

from benchmarks.arena.scenarios import SEEDS, Scenario
from benchmarks.arena.standings import played, print_table, product_results, ratio
from estimator.model.learned import Learned
from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit

PARTS_SEEDS = SEEDS[:10]


@dataclass(frozen=True)
class Without(Learned):
    """Learns as usual, and then does not use a part of what it learned."""

    part: str = ""

    def step(self, state, counts, parameters):
        return super().step(state, counts, self._lacking(parameters))

    def predict(self, state, arms, parameters):
        beliefs = super().predict(state, arms, self._lacking(parameters))
        return (
            replace(beliefs, sampled=beliefs.posterior) if self.part == "tuned draws" else beliefs
        )

    def _lacking(self, parameters):
        def unpooled(parts):
            return parts | {"pair": parts["pair"] + parts["arm"], "arm": 0.0}

        changes = {
            "pooling across slots": {
                "variances": unpooled(parameters.variances),
                "drifts": unpooled(parameters.drifts),
            },
            "drift": {"drifts": dict.fromkeys(parameters.drifts, 0.0)},
            "ageing": {"ageing": ()},
        }
        return structs.replace(parameters, **changes.get(self.part, {}))


def _bandit(world, part):
    bandit = Bandit(world, ModelSettings())
    bandit.model.learner.model = Without(ModelSettings(), world.period, part=part)
    return bandit


def print_parts() -> None:
    def row(part: str, world: str) -> list[str]:
        lacking = played(Scenario(world), partial(_bandit, part=part), PARTS_SEEDS)
        return [part, world, ratio(lacking, product_results(Scenario(world))[: len(lacking)])]

    cases = [
        ("pooling across slots", "stationary"),
        ("tuned draws", "stationary"),
        ("tuned draws", "drift"),
        ("drift", "drift"),
        ("ageing", "articles"),
    ]
    rows = (row(*case) for case in cases)
    print_table("Regret without a part, over regret with it", ["Without", "World", "Ratio"], rows)
