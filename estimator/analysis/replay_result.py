"""What these settings would have earned on another policy's logs, with its caveats."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from estimator.analysis.interval import Z
from estimator.analysis.lift import FEWEST_CLICKS, PRECISION
from estimator.analysis.logs import read_listed_arms, read_logs
from estimator.analysis.names import unknown
from estimator.analysis.off_policy import Decisions, Estimate, estimates, reward_variance
from estimator.analysis.replaying import replay_logs
from estimator.arrays import Bools
from estimator.errors import EstimatorError, SettingsError
from estimator.pipeline.arms import LIMIT_COLUMNS
from estimator.settings import Settings
from estimator.sources.arms import AMOUNTS
from estimator.wording import counted, moment, per_view, percent, roughly


@dataclass(frozen=True)
class Replay:
    estimates: list[Estimate]
    decisions: Decisions  # the logged views that were scored
    window: tuple[datetime, datetime]
    views_needed: int | None  # in all, where the data is too little
    summary: str
    notes: list[str]

    def rows(self) -> list[dict[str, Any]]:
        views = round(self.decisions.views.sum())
        shared = {
            "verdict": "too_little_data" if self.views_needed else "estimated",
            "views": views,
            "reward": float(self.decisions.rewards.sum()),
            "views_needed": self.views_needed,
            "window_start": self.window[0],
            "window_end": self.window[1],
        }
        sizes = views, *[self.decisions.effective_views] * (len(self.estimates) - 1)
        return [
            asdict(estimate) | {"effective_sample_size": float(size)} | shared
            for estimate, size in zip(self.estimates, sizes, strict=True)
        ]

    def to_arrow(self) -> pa.Table:
        return pa.Table.from_pylist(self.rows())

    def __repr__(self) -> str:
        return "\n".join([self.summary, *self.notes])


def replay_source(
    settings: Settings,
    propensity: str,
    slot: str | None,
    start: datetime | None,
    until: datetime | None,
) -> Replay:
    if settings.allocation.positions > 1 and not settings.source.position:
        raise SettingsError(
            'Replaying several positions needs position = "<column>" in [source]. Add it.'
        )
    logs, calendar = read_logs(settings, propensity), settings.calendar
    if until:
        logs = logs.filter(pc.field("period") < calendar.period_at(until))
    if not logs.num_rows:
        raise EstimatorError("The source has no usable row to replay. Check it and the window.")
    wanted = np.ones(logs.num_rows, dtype=bool)
    if slot is not None:
        wanted = np.asarray(pc.equal(logs["slot"], slot))
        if not wanted.any():
            raise unknown("slot", slot, pc.unique(logs["slot"]).sort().to_pylist())
    period = np.asarray(logs["period"])
    if start:
        first = calendar.period_at(start)
        wanted = wanted & (period >= first + (calendar.start(first) < start))
    _check_propensities(logs, propensity)

    listed = read_listed_arms(settings)
    replayed = replay_logs(settings, logs, listed)
    unknown_chance = wanted & np.isnan(replayed.propensity)
    undecided = wanted & ~unknown_chance & np.isnan(replayed.share)
    scored = wanted & ~unknown_chance & ~undecided & (replayed.views > 0)
    if not scored.any():
        raise EstimatorError(
            "There is nothing to score: a replay learns from a slot's first period, and scores "
            "the later ones. Give logs of more periods, or a wider window."
        )
    window = calendar.start(int(period[scored][0])), calendar.start(int(period[scored][-1]) + 1)
    left_out = {
        f"with no number in {propensity}": replayed.views[unknown_chance].sum(),
        "for which the bandit had no arm yet, or no such position": replayed.views[undecided].sum(),
    }
    found = _replay(_take(replayed, scored), window, left_out, settings)
    found.notes.extend(_list_notes(listed) if listed else [])
    return found


def _list_notes(listed: pa.Table) -> Iterator[str]:
    def given(names: Sequence[str]) -> str:
        return " and ".join(name for name in names if listed[name].null_count < listed.num_rows)

    if terms := given(LIMIT_COLUMNS):
        yield f"The policy on trial has today's {terms} from the list, all through the logs."
    if amounts := given(AMOUNTS):
        yield f"The replay does not pace, so it ignores {amounts}."


def _check_propensities(logs: pa.Table, column: str) -> None:
    given = np.asarray(logs["propensity"].drop_null(), dtype=np.float64)
    if wrong := given[~((given > 0) & (given <= 1))][:1].tolist():
        raise SettingsError(
            f"Column {column} holds {wrong[0]:g}, but the probability of a view that took place "
            "is above 0 and at most 1. Name the column that holds it."
        )
    if not len(given):
        raise SettingsError(f"Column {column} holds no number. Name the column of probabilities.")
    if pc.any(pc.and_(pc.equal(logs["views"], 0), pc.not_equal(logs["clicks"], 0))).as_py():
        raise SettingsError(
            "Some clicks stand apart from their views, so their probability is unknown. Map "
            'impression = "<column>" in [source] to tie them together.'
        )


def _take(decisions: Decisions, rows: Bools) -> Decisions:
    return Decisions(*(getattr(decisions, field.name)[rows] for field in fields(Decisions)))


def _views_needed(logged: Decisions, takes_rewards: bool) -> int | None:
    """Too little is fewer than FEWEST_CLICKS effective clicks; enough gives PRECISION."""
    views, effective = logged.views.sum(), max(logged.effective_views, 1)
    if takes_rewards:
        # A mean near 0 cannot be known to a tenth of itself, so a view's spread bounds the scale.
        mean_square = (logged.rewards.sum() / views) ** 2
        variance = reward_variance(logged)
        views_a_click = min(max(variance / mean_square, 1), 1000) if mean_square else 1000
    else:
        views_a_click = views / max(logged.rewards.sum(), 1)
    effective_clicks = effective / views_a_click
    if effective_clicks >= FEWEST_CLICKS:
        return None
    return ceil(float(views * (Z / PRECISION) ** 2 / effective_clicks))


def _replay(
    logged: Decisions,
    window: tuple[datetime, datetime],
    left_out: dict[str, float],
    settings: Settings,
) -> Replay:
    rewards, zone, views = settings.sums_rewards, settings.calendar.zone, logged.views.sum()
    found, needed = estimates(logged), _views_needed(logged, rewards)
    own, *_, robust = found
    if needed:
        held = "" if rewards else f" and {counted(logged.rewards.sum(), 'click')}"
        summary = (
            f"Too little data to tell: {counted(views, 'view')}{held}, with an effective sample "
            f"size of {logged.effective_views:,.0f}. It takes about {roughly(needed)} such views "
            f"to know what these settings earn to within {PRECISION:.0%}."
        )
    else:
        value, low, high, logs = (
            per_view(number, rewards)
            for number in (robust.value, robust.low, robust.high, own.value)
        )
        summary = (
            f"These settings would have earned {value} a view (doubly robust; 95% interval {low} "
            f"to {high}), where the logs earned {logs}."
        )
    notes = [f"Window: {moment(window[0], zone)} to {moment(window[1], zone)}."]
    notes += [f"Left out: {counted(n, 'view')} {why}." for why, n in left_out.items() if n]
    mean_weight = logged.views @ logged.weights / views
    if abs(mean_weight - 1) > 0.05 + 3 / np.sqrt(max(logged.effective_views, 1)):
        notes.append(
            f"The weights add up to {percent(mean_weight)} of the views, where 100% is expected. "
            "The probabilities are wrong, or the logs seldom show the arms that these settings "
            "prefer, so do not trust the estimates."
        )
    return Replay(found, logged, window, needed, summary, notes)
