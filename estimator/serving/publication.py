"""One run's rows, and which slot answers for a name."""

from collections.abc import Hashable, Mapping
from functools import cached_property

import pyarrow as pa

from estimator.keys import fallbacks_of
from estimator.serving.drawing import KeptDraws
from estimator.serving.fatigue import Fatigue
from estimator.serving.names import respelled
from estimator.serving.rows import Rows
from estimator.serving.slot import Slot

_UNSEEN_NAMES = 20_000  # for which the stand-in is remembered
_LONGEST_NAME = 1_000


class Publication:
    """Never changes, but for caches that any thread may fill, so readers need no lock."""

    def __init__(self, version: Hashable, tables: Mapping[str, pa.Table]) -> None:
        self.version, allocation = version, tables["allocation"]
        self.run_id: int = allocation["run_id"][0].as_py() if allocation else 0
        self.rows = {name: Rows(table) for name, table in tables.items() if table}
        self.slots, self.fallbacks = (
            (self.rows[name].spans if name in self.rows else {}).keys()
            for name in ("allocation", "fallback_allocation")
        )
        self._kept = KeptDraws()
        self._slots: dict[str, Slot] = {}
        self._stand_ins: dict[str, Slot | None] = {}
        self._fatigue: dict[str, Fatigue] = {}

    def slot(self, name: str) -> Slot | None:
        """The slot of that name, or else the fallback for the longest known start of it."""
        if slot := self._slots.get(name) or self._stand_ins.get(name):
            return slot
        known = self._known(name) or next(filter(None, map(self._known, fallbacks_of(name))), None)
        if known is None:
            return None
        slot = self._slots[known] = self._slots.get(known) or self.read(known)
        if known != name and len(name) < _LONGEST_NAME:
            if len(self._stand_ins) >= _UNSEEN_NAMES:
                self._stand_ins.clear()
            self._stand_ins[name] = slot
        return slot

    def prepare(self, earlier: "Publication") -> None:
        """Makes the draws that requests have been using, so that none has to wait for them."""
        for old in list(earlier._slots.values()):
            if old.has_draws and (slot := self.slot(old.name)) and slot.allowed(()) is not None:
                _ = slot.terms

    def read(self, name: str) -> Slot:
        kind = "" if name in self.slots else "fallback_"
        return Slot(
            name, self.rows[f"{kind}allocation"], self.rows.get(f"{kind}slates"), self._kept
        )

    def fatigue(self, slot: Slot) -> Fatigue | None:
        if slot.name not in self._fatigue and "posterior" in self.rows and slot.name in self.slots:
            columns = ("arm", "mean", "bid", "min_share", "max_share", "fatigue_rate")
            if rows := self.rows["posterior"].of(slot.name, *columns):
                caps = self.rows["allocation"].of(slot.name, "arm", "max_share")  # budgets' too
                caps += [(row[0], row[4]) for row in rows]
                self._fatigue[slot.name] = Fatigue(
                    rate=rows[0][5] or 0.0,
                    worth={arm: mean * (1 if bid is None else bid) for arm, mean, bid, *_ in rows},
                    floored={row[0] for row in rows if row[3]},
                    capped={arm for arm, cap in caps if cap is not None and cap < 1},
                )
        return self._fatigue.get(slot.name)

    def _known(self, name: str) -> str | None:
        if name in self.slots or name in self.fallbacks:
            return name
        name = respelled(name)
        return name if name in self.slots or name in self.fallbacks else self._respelled.get(name)

    @cached_property
    def _respelled(self) -> dict[str, str]:
        names = sorted([*self.slots, *self.fallbacks])
        return {plain: name for name in names if (plain := respelled(name)) != name}
