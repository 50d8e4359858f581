"""What a roll-up is asked for, what it finds in the source, and what it reports."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from estimator.rollup.ledger import Part, PartKey, Rejection
from estimator.rollup.tallies import Survey
from estimator.storage import Sql


@dataclass(frozen=True)
class Request:
    horizon: int  # the periods before this one are finished, and within any --until
    future: int  # from this period on, no clock or zone can explain a row's time
    reread: bool = False  # read again what seems unchanged,
    since: int | None = None  # from this period on, or else all of it
    force: bool = False  # give up the counts of rows that the source no longer holds
    judge_again: bool = False  # which of the files repeat each other
    closes_empty: bool = False  # the periods up to the horizon become due, with rows or without
    thorough: bool = False  # take no file on trust

    def rereads(self, period: int) -> bool:
        return self.reread and (self.since is None or period >= self.since)

    def gives_up(self, period: int) -> bool:
        return (self.force and self.rereads(period)) or period >= self.future


@dataclass
class Findings:
    """What a look at the source has turned up."""

    survey: Survey  # of what was read; with its tallies, unless `impression` is mapped
    stale: list[Part]  # the ledger's parts for what was read, or is gone
    files: Collection[str]  # that were read, or are gone
    present: Collection[str]  # every file that is there
    seen: Collection[Part]  # all the parts that the look came across, changed or not
    # Opens the events of some parts, and names the files that they are numbered by.
    events: Callable[[Collection[PartKey]], AbstractContextManager[tuple[Sql, list[str]]]]


@dataclass
class Reading:
    rows_read: int = 0
    rejections: list[Rejection] = field(default_factory=list)
    waiting_clicks: int = 0
    future: list[Part] = field(default_factory=list)
    repeats: dict[str, str] = field(default_factory=dict)  # an older file, and a newer
    kept: set[int] = field(default_factory=set)  # not lowered, though rows are missing
    restated: set[int] = field(default_factory=set)  # applied already, and now changed
    half_loaded: int | None = None
    changed: set[int] = field(default_factory=set)  # whose cells were written
    renewed: set[int] = field(default_factory=set)  # whose rows may be others than before
    arrivals: set[int] = field(default_factory=set)  # in which changed outcomes had come
    notes: list[str] = field(default_factory=list)
