"""What the model has learned. It is stored as JSON with each run."""

from typing import NamedTuple

from msgspec import Struct

# Beside `alpha` and `gamma`, clicks and effective views are summed with these memories, in periods.
# A memory of n periods is the discount 1 − 1/n.
MEMORIES = (1, 6, 40, 1000)


class Dynamics(Struct, frozen=True):
    """How click rates differ and move. The defaults are the first guess, before any data.

    Variances are of log CTR, and rates are per period.
    """

    arm_variance: float = 0.05  # between arms, in all slots alike
    pair_variance: float = 0.05  # of how well an arm suits one slot
    arm_drift: float = 2e-4  # the rates at which those two wander
    pair_drift: float = 2e-4
    arm_jumps: float = 2e-4  # and at which they change at a stroke
    pair_jumps: float = 2e-4
    overdispersion: float = 1e-3  # the variance of one arm's luck in one period
    slot_swing: float = 2e-4  # the variance of one period's step in a slot's level
    shared_swing: float = 2e-4  # and in the level of all slots


class Window(NamedTuple):
    """The periods that the model last learned from, and their totals at that time."""

    first: int
    last: int
    periods: int
    views: float
    clicks: float


class Parameters(Struct, frozen=True, kw_only=True):
    discount: float = 0.5 ** (1 / 256)
    dynamics: Dynamics = Dynamics()
    tracked: bool = False  # whether the sums by memory are kept
    position_factors: tuple[float, ...] = (1.0, 1.0)  # by position; 0 is an unknown one
    fatigue_rate: float | None = None
    period_factor: float = 1.0  # of the newest period
    periods: int = 0  # that held data
    learned_from: Window | None = None
    settings: str = ""  # the `[model]` section under which all this was learned

    @property
    def weights(self) -> tuple[object, ...]:
        """All that the sums depend on. When this changes, they are summed afresh."""
        return self.discount, self.tracked, self.position_factors, self.fatigue_rate

    def span(self, discount: float) -> float:
        """How many periods' worth of counts a sum with this discount holds."""
        periods = min(max(self.periods, 1), MEMORIES[-1])
        return periods if discount == 1 else (1 - discount**periods) / (1 - discount)
