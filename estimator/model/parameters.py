"""What the model has learned. It is stored as JSON with each run."""

from typing import NamedTuple

from msgspec import Struct


class Window(NamedTuple):
    """The periods that the model last learned from, and their totals at that time."""

    first: int
    last: int
    periods: int
    views: float
    clicks: float


class Delays(Struct, frozen=True):
    typical: tuple[float, ...] = ()  # the share of a period's outcomes that is in, by its age
    own: dict[str, tuple[float, ...]] = {}  # for the arms that differ, how: see `delays.curves_of`


class Early(Struct, frozen=True):
    """What clicks say of outcomes."""

    clicks: "Parameters"  # of their own model
    power: float = 0.0  # of CTR, in the prior of the outcome rate
    reach: tuple[float, float] = (0.0, 0.0)  # the furthest log CTRs that outcomes have tested
    unexplained: float = 1.0  # the part of the variance between arms that CTR leaves


class Parameters(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Variances are of log CTR, under each factor's name and "pair"."""

    discount: float | None = None  # where each pair has its own, their mean in the last period
    variances: dict[str, float] = {}
    drifts: dict[str, float] = {}  # what one period adds to them
    luck: float = 0.0  # the variance that is new in each period, and gone in the next
    lasting: float = 0.0  # the part of surprises that last
    extremes: tuple[float, float] = (0.0, 0.0)  # the furthest lasting log CTRs from a typical arm's
    turnover: float = 0.0  # new arms in a period, for each arm there is
    ageing: tuple[float, ...] = ()  # log CTR at the ages in `trends.AGES`
    cycle: tuple[float, ...] = ()  # the sines and cosines of log CTR through the day or the week
    maturity: tuple[float, ...] = ()  # with the next, the `delays` in force
    own_delays: dict[str, tuple[float, ...]] = {}
    heard_before: int | None = None  # where outcomes end, if the views end elsewhere
    order_spread: float = 0.0  # the variance of log order value
    values: dict[str, float] = {}  # variances of the log of its mean
    early: Early | None = None
    position_factors: tuple[float, ...] = (1.0, 1.0)  # by position; 0 is an unknown one
    fatigue_rate: float | None = None
    learned_from: Window | None = None
    settings: str = ""  # the settings under which all this was learned

    @property
    def delays(self) -> Delays:
        return Delays(self.maturity, self.own_delays)
