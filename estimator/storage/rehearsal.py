"""Doing a run's work without keeping it, to see what it sends and what it would publish."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple


class Sent(NamedTuple):
    name: str  # of its file under `sql/`
    dialect: str
    text: str


@dataclass
class Rehearsal:
    sent: list[Sent] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # of the file behind each rendered text

    def record(self, dialect: str, text: str) -> None:
        if name := self.names.get(text):
            self.sent.append(Sent(name, dialect, str(text)))


# Not an argument, since a run opens its sources' connections wherever it needs them.
_current: ContextVar[Rehearsal | None] = ContextVar("rehearsal", default=None)


def current_rehearsal() -> Rehearsal | None:
    return _current.get()


@contextmanager
def rehearsing() -> Iterator[Rehearsal]:
    """Inside, each `writing` is one transaction that is rolled back, and no file is published."""
    rehearsal = Rehearsal()
    token = _current.set(rehearsal)
    try:
        yield rehearsal
    finally:
        _current.reset(token)
