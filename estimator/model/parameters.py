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
    maturity: tuple[float, ...] = ()  # the part of a period's clicks that is in, by its age
    position_factors: tuple[float, ...] = (1.0, 1.0)  # by position; 0 is an unknown one
    fatigue_rate: float | None = None
    learned_from: Window | None = None
    settings: str = ""  # the settings under which all this was learned
