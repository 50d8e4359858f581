"""Is the bandit earning anything? Lift over an even split, with its window and its caveats."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import TYPE_CHECKING, Any

from estimator.analysis.lift import PRECISION, Lift, estimate_lift
from estimator.analysis.sums import newest_within, slot_sums
from estimator.pipeline.daily_sums import SUMS, unkept_periods
from estimator.settings import Settings
from estimator.storage import Database
from estimator.wording import change, counted, moment, percent, roughly, some

if TYPE_CHECKING:
    import pyarrow as pa

Sums = Mapping[str, Any]

_NOT_SERVED = "These logs were not served by this bandit"
_MORE_EXPLORE = (
    "To prove the lift sooner, set allocation.explore = 0.02, which costs about 2% of the gain."
)
_TRY_REPLAY = (
    "If they hold each view's probability, `estimator evaluate --propensity COLUMN` estimates "
    "what it would have earned."
)


@dataclass(frozen=True)
class Evaluation:
    """The answer for some slots together, and the means to get it for each of them."""

    lift: Lift | None  # None where no period was served by this bandit
    summary: str
    notes: list[str]
    _slots: Sequence[Sums]
    _settings: Settings

    def row(self) -> dict[str, Any]:
        return _row(self._slots, self._settings)

    def slot_rows(self) -> list[dict[str, Any]]:
        return [{"slot": sums["slot"], **_row([sums], self._settings)} for sums in self._slots]

    def to_arrow(self, *, by_slot: bool = False) -> pa.Table:
        import pyarrow as pa

        return pa.Table.from_pylist(self.slot_rows() if by_slot else [self.row()])

    def of_slot(self, slot: str) -> Evaluation:
        return _evaluation([sums for sums in self._slots if sums["slot"] == slot], self._settings)

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.notes])


def evaluate_in(
    db: Database,
    settings: Settings,
    start: datetime | None = None,
    until: datetime | None = None,
    *,
    history_rows: int | None = None,
) -> Evaluation:
    """With `history_rows`, read no more of the history than that, and skip its older periods."""
    periods = unkept_periods(db)
    read = periods if history_rows is None else newest_within(periods, history_rows)
    found = _evaluation(slot_sums(db, settings, read, start, until).to_pylist(), settings)
    if skipped := len(periods) - len(read):
        found.notes.append(
            f"To be quick, this skips {counted(skipped, 'period')} before "
            f"{moment(read[0].period_start, settings.calendar.zone)}. "
            "`estimator evaluate` reads them all."
        )
    return found


def _positions_are_unknown(settings: Settings) -> bool:
    return settings.allocation.positions > 1 and not settings.source.position


def _served(slots: Sequence[Sums]) -> list[Sums]:
    return [sums for sums in slots if not sums["ignored"]]


def _lift(served: Sequence[Sums], settings: Settings) -> Lift | None:
    if not served or _positions_are_unknown(settings):
        return None
    total = {name: sum(sums[name] for sums in served) for name in SUMS}
    return estimate_lift(total, counts_clicks=not settings.sums_rewards)


def _off_plan_views(slots: Sequence[Sums]) -> int:
    return round(sum(sums["off_plan_views"] + sums["ignored"] * sums["views"] for sums in slots))


def _row(slots: Sequence[Sums], settings: Settings) -> dict[str, Any]:
    served = _served(slots)
    lift = _lift(served, settings)
    return {
        **{field.name: getattr(lift, field.name, None) for field in fields(Lift)},
        "verdict": lift.verdict if lift else "positions_unknown" if served else "not_served",
        "window_start": min((sums["first_start"] for sums in served), default=None),
        "window_end": max((sums["last_end"] for sums in served), default=None),
        "periods": round(max((sums["periods"] for sums in served), default=0)),
        "off_plan_views": _off_plan_views(slots),
    }


def _evaluation(slots: Sequence[Sums], settings: Settings) -> Evaluation:
    served = _served(slots)
    lift = _lift(served, settings)
    if lift:
        summary, notes = _summary(lift, settings), _notes(slots, settings)
        if lift.believed_lift is not None:
            summary += (
                " Losing arms get too few views for a closer figure; the model's own beliefs put "
                f"the lift at about {lift.believed_lift:+,.0%}."
            )
            notes.append(_MORE_EXPLORE)
    elif served:
        summary = "Lift is unknown: the counts do not say at which position each view was."
        notes = ['Map position = "<column>" in [source], and run `estimator rebuild`.']
    elif slots:
        summary = f"{_NOT_SERVED}: their views do not follow the shares that it published."
        notes = [_TRY_REPLAY]
    else:
        summary = f"{_NOT_SERVED}: no period with views has passed under one of its publications."
        notes = [_TRY_REPLAY]
    return Evaluation(lift, summary, notes, slots, settings)


def _summary(lift: Lift, settings: Settings) -> str:
    rewards = settings.sums_rewards
    if lift.verdict == "too_little_data":
        held = "" if rewards else f" and {counted(lift.reward, 'click')}"
        return (
            f"Too little data to tell: {counted(lift.views, 'view')}{held}. At these shares and "
            f"rates, it takes about {roughly(lift.views_needed or 0)} views to know "
            f"the lift to within {PRECISION:.0%}."
        )
    amount = "{:+,.6g}" if rewards else "{:+,.0f}"
    gain = f"{amount.format(lift.gain)} {'in reward' if rewards else 'clicks'}"
    if lift.lift is None or lift.lift_low is None:
        interval = f"{amount.format(lift.gain_low)} to {amount.format(lift.gain_high)}"
        figures = f"{gain} (95% interval {interval})"
    else:
        high = "or more" if lift.lift_high is None else f"to {change(lift.lift_high)}"
        figures = f"{change(lift.lift)} (95% interval {change(lift.lift_low)} {high}), or {gain}"
    opening = {"lift": "Lift over", "loss": "Loss against", "no_difference": "No clear lift over"}
    return f"{opening[lift.verdict]} an even split: {figures}."


def _notes(slots: Sequence[Sums], settings: Settings) -> list[str]:
    served, row, zone = _served(slots), _row(slots, settings), settings.calendar.zone
    notes = [
        f"Window: {moment(row['window_start'], zone)} to {moment(row['window_end'], zone)}, "
        f"{counted(row['periods'], 'period')}, {counted(row['views'], 'view')}."
    ]
    if row["off_plan_views"]:
        strayed = [sums["slot"] for sums in slots if sums["ignored"] or sums["off_plan_views"]]
        notes.append(
            f"Left out: {counted(row['off_plan_views'], 'view')} that were not served by this "
            f"bandit, since they do not follow its shares (in {some(strayed)})."
        )
    if any(sums["simulated_views"] for sums in served):
        notes.append(
            "Periods before the first publication's time, as in a simulation, are matched to "
            "publications by as_of."
        )
    unreached = sum(sums["unreached_views"] for sums in served) / max(row["views"], 1)
    if unreached > 0.001:
        notes.append(
            f"An even split would send {percent(unreached)} of views to arms that had no share. "
            "They count as average arms, which understates the lift if they are worse."
        )
    return notes
