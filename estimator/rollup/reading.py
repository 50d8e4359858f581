"""What a roll-up is asked for, and what it reports."""

from dataclasses import dataclass, field

from estimator.rollup.cells import Settled
from estimator.rollup.ledger import Rejection


@dataclass(frozen=True)
class Request:
    horizon: int  # the periods before this one are finished, and within any --until
    reread: bool = False  # read again what seems unchanged,
    since: int | None = None  # from this period on, or else all of it
    force: bool = False  # give up counts whose events were purged


@dataclass
class Reading:
    rows_read: int = 0
    rejections: list[Rejection] = field(default_factory=list)
    waiting_clicks: int = 0
    settled: Settled = field(default_factory=Settled)
