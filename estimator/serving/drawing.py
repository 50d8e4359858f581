"""Draws for choosing among some of a slot's arms: made on demand, and dropped to bound memory."""

from abc import ABC, abstractmethod
from collections import deque
from functools import cached_property
from weakref import ref

from estimator.serving.eligible import TopChoices
from estimator.serving.eligible_slates import SlateChoices
from estimator.serving.terms import Row, Terms

DRAWS_BYTES = 256 << 20  # for all the slots of a publication


class Drawing(ABC):
    _kept: "KeptDraws"

    @abstractmethod
    def _published(self) -> list[Row]: ...

    @cached_property
    def terms(self) -> Terms:
        terms = Terms(self._published())
        self._kept.add(self, terms.bytes)
        return terms

    @cached_property
    def top_choices(self) -> TopChoices:
        return TopChoices(self.terms)

    @cached_property
    def slate_choices(self) -> SlateChoices:
        return SlateChoices(self.terms)

    @property
    def has_draws(self) -> bool:
        return "terms" in vars(self)

    def forget_draws(self) -> None:
        for name in ("terms", "top_choices", "slate_choices"):
            vars(self).pop(name, None)


class KeptDraws:
    """Bounds the memory of all slots' draws. The oldest go first, and can be made again."""

    def __init__(self) -> None:
        self._entries: deque[tuple[ref[Drawing], int]] = deque()
        self._bytes = 0

    def add(self, slot: Drawing, size: int) -> None:
        self._entries.append((ref(slot), size))
        self._bytes += size
        while self._bytes > DRAWS_BYTES and len(self._entries) > 1:
            oldest, size = self._entries.popleft()
            self._bytes -= size
            if held := oldest():
                held.forget_draws()
