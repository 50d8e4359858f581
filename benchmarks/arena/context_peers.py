"""Contextual bandits from other packages, given each part of a slot and its cross with the arm."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from bayesianbandits import BayesianGLM, EmpiricalBayesGLM, StabilizedForgetting
from vowpalwabbit import Workspace

from estimator.arrays import Bools, Floats
from estimator.simulation.loop import Batch
from estimator.simulation.worlds import World

DRAWS = 200  # of the weights, a period. Regret is linear in the shares, so their noise is no bias


@dataclass(frozen=True)
class GLMTuning:
    precision: float  # of the prior; 0 lets the package learn it
    rate: float

    def __call__(self, world: World) -> "GLM":
        return GLM(world, self)


class GLM:
    """Thompson sampling on bayesianbandits' Poisson regression, told the world's average CTR."""

    def __init__(self, world: World, tuning: GLMTuning) -> None:
        parts = [codes[world.slot] for codes in world.traits.slot.values()]
        arms = world.arm.max() + 1
        keys = [0 * world.arm, world.arm, *parts, *(part * arms + world.arm for part in parts)]
        self._design = np.hstack([np.eye(key.max() + 1)[key] for key in keys])
        self._arms, self._ctr = arms, world.ctr.mean()
        self._rule, self._fitted = StabilizedForgetting(tuning.rate), False
        kind = BayesianGLM if tuning.precision else EmpiricalBayesGLM
        self._model = kind(alpha=tuning.precision or 25.0, link="log", random_state=0)
        self._rng = np.random.default_rng(0)

    def shares(self, live: Bools) -> Floats:
        if not self._fitted:
            return np.full((len(live), 1), 1 / self._arms)
        root = np.linalg.cholesky(self._model.cov_inv_)
        noise = np.linalg.solve(root.T, self._rng.normal(size=(len(root), DRAWS)))
        scores = self._design @ (self._model.coef_[:, None] + noise)
        scores = scores.reshape(-1, self._arms, DRAWS)
        return (scores == scores.max(axis=1, keepdims=True)).mean(axis=2).reshape(-1, 1)

    def observe(self, batch: Batch) -> None:
        if self._fitted:
            self._model.decay(self._rule)
        due = batch.views * self._ctr
        self._model.partial_fit(self._design[batch.pair], batch.clicks / due, sample_weight=due)
        self._fitted = True


@dataclass(frozen=True)
class WabbitTuning:
    learning_rate: float
    gamma_scale: float

    def __call__(self, world: World) -> "Wabbit":
        return Wabbit(world, self)


class Wabbit:
    """Vowpal Wabbit's SquareCB, which learns from every view, in a random order.

    Its own reader takes a period's examples from a file, many times faster than Python passes them.
    It learns only from the action shown, so a logged example names no other.
    """

    def __init__(self, world: World, tuning: WabbitTuning) -> None:
        self._tuning, self._rng = tuning, np.random.default_rng(0)
        self._arms = world.arm.max() + 1
        contexts = [
            "shared |c " + " ".join(f"{k}={v[slot]}" for k, v in world.traits.slot.items()) + "\n"
            for slot in range(world.slot.max() + 1)
        ]
        actions = "".join(f"|a arm={arm}\n" for arm in range(self._arms))
        self._questions = "".join(f"{context}{actions}\n" for context in contexts)
        pairs = list(zip(world.slot, world.arm, strict=True))
        self._examples = np.array(
            [f"{contexts[s]}0:{cost}:1 |a arm={a}\n\n" for cost in (0, -1) for s, a in pairs],
            dtype=object,
        )
        self._folder = TemporaryDirectory()
        self._shares = np.full((len(world.slot), 1), 1 / self._arms)

    def shares(self, live: Bools) -> Floats:
        return self._shares

    def observe(self, batch: Batch) -> None:
        rows = np.append(batch.pair, batch.pair + len(self._shares))
        rows = rows.repeat(np.append(batch.views - batch.clicks, batch.clicks).astype(int))
        data, model, answers = (Path(self._folder.name, x) for x in ("data", "model", "answers"))
        data.write_text("".join(self._examples[self._rng.permutation(rows)]))
        tuning = self._tuning
        options = f"--cb_explore_adf --squarecb -b 16 --quiet -d {data}"
        if not model.exists():  # which keeps them
            options += f" -q ca --gamma_scale {tuning.gamma_scale} --gamma_exponent 0.5"
        learning = f"-l {tuning.learning_rate} -f {model}"
        Workspace(f"{options} {learning}" + f" -i {model}" * model.exists()).finish()
        data.write_text(self._questions)
        Workspace(f"--quiet -d {data} -t -i {model} -p {answers}").finish()
        for slot, line in enumerate(answers.read_text().split()):
            for action in line.split(","):
                arm, share = action.split(":")
                self._shares[slot * self._arms + int(arm)] = float(share)
