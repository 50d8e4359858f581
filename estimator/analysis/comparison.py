"""Which of some slots' sums count, and the lifts that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import timedelta
from functools import cached_property
from typing import Any

from estimator.analysis.lift import Lift, estimate_lift
from estimator.analysis.sums import RECENT_SUMS
from estimator.pipeline.daily_sums import SUMS
from estimator.settings import Settings

Sums = Mapping[str, Any]

MEASURES = {"reward": "", "bid": "bid_", "clicks": "click_"}  # with the prefix of their columns
_ADDED = (*SUMS, *(f"recent_{name}" for name in RECENT_SUMS))
_OF_EACH_MEASURE = ("verdict", "gain", "gain_low", "gain_high", "lift", "lift_low", "lift_high")


class Comparison:
    """With the holdout if there is one, and else with the even split that the shares imply."""

    def __init__(self, sums: Sequence[Sums], settings: Settings) -> None:
        self.sums, self.settings = sums, settings
        self.basis = "holdout" if any(each["basis"] == "holdout" for each in sums) else "shares"
        self.planned = self._of("shares", "reward")
        self.served = self._served("reward")

    @cached_property
    def measures(self) -> list[str]:
        """Those besides the reward."""
        return [name for name in list(MEASURES)[1:] if self._of(self.basis, name)]

    @cached_property
    def lifts(self) -> dict[str, Lift]:
        settings, lifts = self.settings, {}
        lacks_positions = settings.allocation.positions > 1 and not settings.source.position
        if self.basis == "shares" and lacks_positions:
            return {}
        for measure in "reward", *self.measures:
            if served := self._served(measure):
                periods = max(sums["recent_periods"] for sums in served)
                lifts[measure] = estimate_lift(
                    {name: sum(sums[name] for sums in served) for name in _ADDED},
                    periods * settings.calendar.length / timedelta(days=1),
                    counts_clicks=self.counts_events(measure),
                    signed=settings.model.takes_rewards and measure != "clicks",
                )
        return lifts

    def counts_events(self, measure: str) -> bool:
        return measure == "clicks" or (measure == "reward" and not self.settings.sums_rewards)

    @property
    def off_plan_views(self) -> int:
        views = (sums["off_plan_views"] + sums["ignored"] * sums["views"] for sums in self.planned)
        return round(sum(views))

    def row(self, measures: Sequence[str]) -> dict[str, Any]:
        served, lift = self.served, self.lifts.get("reward")
        return {
            **{field.name: getattr(lift, field.name, None) for field in fields(Lift)},
            "verdict": lift.verdict if lift else "positions_unknown" if served else "not_served",
            "basis": self.basis,
            "window_start": min((sums["first_start"] for sums in served), default=None),
            "window_end": max((sums["last_end"] for sums in served), default=None),
            "periods": round(max((sums["periods"] for sums in served), default=0)),
            "off_plan_views": self.off_plan_views,
        } | {
            MEASURES[measure] + name: getattr(self.lifts.get(measure), name, None)
            for measure in measures
            for name in _OF_EACH_MEASURE
        }

    def _of(self, basis: str, measure: str) -> list[Sums]:
        return [sums for sums in self.sums if (sums["basis"], sums["measure"]) == (basis, measure)]

    def _served(self, measure: str) -> list[Sums]:
        return [sums for sums in self._of(self.basis, measure) if not sums["ignored"]]
