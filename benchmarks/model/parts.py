"""The default model with one part switched off."""

from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from estimator.model.exploring import MOST_EXPLORE
from estimator.model.online import OnlineModel
from estimator.settings.model import ModelSettings
from estimator.simulation.bandit import Bandit

NONE = 1e-9


class Altered(OnlineModel):
    """Learns as usual, and then forgets a part of what it learned or believed."""

    def __init__(self, world, dynamics=None, parameters=None, beliefs=None):
        super().__init__(ModelSettings(), world.period, world.slot, world.arm)
        self._alter_dynamics, self._alter_beliefs = dynamics, beliefs
        self._alter_parameters = parameters or {}
        self._unaltered = None

    def _learn(self, sample, window):
        if self._unaltered:
            self.parameters = structs.replace(self.parameters, dynamics=self._unaltered)
        super()._learn(sample, window)
        self._unaltered = learned = self.parameters.dynamics
        changes = self._alter_dynamics(learned) if self._alter_dynamics else {}
        self.parameters = structs.replace(
            self.parameters, dynamics=structs.replace(learned, **changes), **self._alter_parameters
        )

    def beliefs(self, live):
        beliefs = super().beliefs(live)
        return replace(beliefs, **self._alter_beliefs(beliefs)) if self._alter_beliefs else beliefs


def _bandit(world, **alterations):
    bandit = Bandit(world, ModelSettings())
    bandit.model = Altered(world, **alterations)
    return bandit


def _unpooled(learned):
    variance = learned.arm_variance + learned.pair_variance
    shared = learned.arm_variance / variance
    return {
        "arm_variance": NONE,
        "pair_variance": variance,
        "pair_drift": shared * learned.arm_drift + (1 - shared) * learned.pair_drift,
        "pair_jumps": shared * learned.arm_jumps + (1 - shared) * learned.pair_jumps,
    }


def _jumps_as_drift(learned):
    return {
        "arm_drift": learned.arm_drift + learned.arm_jumps,
        "pair_drift": learned.pair_drift + learned.pair_jumps,
        "arm_jumps": NONE,
        "pair_jumps": NONE,
    }


# Each takes a world, and gives a policy that lacks the named part.
WITHOUT = {
    "pooling across slots": partial(_bandit, dynamics=_unpooled),
    "four memories (one learned discount)": partial(_bandit, parameters={"tracked": False}),
    "jumps (all change is drift)": partial(_bandit, dynamics=_jumps_as_drift),
    "common swings": partial(
        _bandit, dynamics=lambda _: {"slot_swing": NONE, "shared_swing": NONE}
    ),
    "overdispersion": partial(_bandit, dynamics=lambda _: {"overdispersion": NONE}),
    "sharpened draws": partial(_bandit, beliefs=lambda beliefs: {"sampled": beliefs.posterior}),
    "a learned even spread (2%)": partial(
        _bandit, beliefs=lambda beliefs: {"explore": np.full_like(beliefs.explore, MOST_EXPLORE)}
    ),
}
