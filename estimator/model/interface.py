"""All that the pipeline, the arena, the backtest and the replay know of a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from estimator.arrays import Bools, Floats
from estimator.model.distributions import Distribution
from estimator.model.factors import Layout, Worth
from estimator.model.parameters import Parameters


class Counts(NamedTuple):
    """One period, with an entry for each pair."""

    period: int
    views: Floats
    effective_views: Floats  # weighted by position, fatigue and the part of the clicks that is in
    clicks: Floats
    spread: Floats
    more: Mapping[str, Floats] = {}  # where a bandit has them: orders, their values, early clicks


class Sample(NamedTuple):
    layout: Layout
    periods: Sequence[Counts]


@dataclass(frozen=True)
class State:
    """All that is remembered of the periods so far. A column that is absent is all 0.

    A model keeps `alpha`, `gamma`, `effective_gamma`, the `period` as of which they stand, and any
    further columns that it likes.
    """

    layout: Layout
    columns: Mapping[str, Floats] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Floats:
        return self.columns[name] if name in self.columns else np.zeros(len(self.layout))

    def __or__(self, changes: Mapping[str, Floats]) -> "State":
        return State(self.layout, {**self.columns, **changes})


class Arms(NamedTuple):
    """The period to be served, and the pairs that may be."""

    period: int
    live: Bools


@dataclass(frozen=True)
class Beliefs:
    posterior: Distribution  # of lasting rates: it gives `prob_best`
    coming: Distribution  # of the coming period's, luck included: it gives `mean` and its interval
    sampled: Distribution  # gives `share`; the same object as `posterior` unless it is sharpened
    explore: Floats  # per slot; used where the settings leave `explore` out
    columns: Mapping[str, Floats]  # for the table `posterior`
    untracked: Bools | None = None  # pairs whose clicks have stopped; their slots keep their shares
    doubted: Floats | None = None  # for how many periods a pair's surprise has lacked a control
    trial: Floats | None = None  # the share beyond which a pair gets only what `posterior` gives it
    worths: Callable[[], Sequence[Worth]] = tuple  # for people to read, so worked out on request


class Model(Protocol):
    def fit(self, sample: Sample | None, previous: Parameters) -> Parameters:
        """Learn what the settings leave open. With no sample, give the first guess."""

    def step(self, state: State, counts: Counts, parameters: Parameters) -> State:
        """Take in a later period, by way of `recur`."""

    def predict(self, state: State, arms: Arms, parameters: Parameters) -> Beliefs:
        """What to expect of a later period."""


def recur(state: State, discount: Floats, weight: Floats, clicks: Floats, views: Floats) -> State:
    """The recurrence, as sql/update/recurrence.sql applies it."""
    return state | {
        "alpha": discount * state["alpha"] + weight * clicks,
        "gamma": discount * state["gamma"] + weight * views,
        "discount": discount,
        "weight": weight,
        "counted_views": views,
    }


def fading(state: State, period: int, discount: float) -> Floats:
    """A shared discount, over the periods since each pair's sums stood."""
    new = (state["gamma"] == 0) & (state["alpha"] == 0)
    return np.power(discount, np.where(new, 1, np.maximum(period - state["period"], 0)))
