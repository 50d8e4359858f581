"""The records in the database that the model learns from, and what it learned, in words."""

from dataclasses import dataclass
from datetime import timedelta
from math import exp, log

import numpy as np
import pyarrow as pa
from sqlalchemy import func, select

from estimator.arrays import Ints
from estimator.model.delays import Seen, immature, learn_delays
from estimator.model.learning import BEGINNING, WINDOWS_KEPT, Goal, Learner, Sampled, Totals
from estimator.model.parameters import Delays, Parameters
from estimator.model.sample import SAMPLED_SLOTS, Cells, window_length
from estimator.model.trends import AGES
from estimator.pipeline import delays
from estimator.pipeline.arms import list_arms
from estimator.pipeline.context import traits_of
from estimator.pipeline.job import Job
from estimator.pipeline.pairs import codes, features_of, floats, names_in
from estimator.rollup.counted import newest_totals
from estimator.settings import Settings
from estimator.storage import Database
from estimator.wording import duration

_TELLING_CLICKS = 100  # with fewer, the parameters are little but the first guess


def learner_for(settings: Settings) -> Learner:
    feed = settings.outcome_feed
    # A window that is cut in seconds can reach into one more period.
    window = settings.periods_in(feed.window) + 1 if feed else None
    return Learner(
        settings.model,
        settings.calendar.length,
        positions=settings.source.position is not None,
        repeats=settings.source.repeat is not None,
        watch_tracking=settings.checks.click_feed,
        traits=settings.arms.feature_names if settings.arms else (),
        goal=Goal(window, settings.sums_rewards, settings.has_early_clicks),
    )


def read_totals(database: Database, closed_before: int, most: int) -> Totals:
    rows = newest_totals(database, closed_before, most)
    period, views, clicks = np.array(rows[::-1], float).reshape(-1, 3).T
    return Totals(closed_before, period.astype(np.int64), views, clicks)


def read_sample(
    database: Database,
    settings: Settings,
    first: int,
    last: int,
    slot: str | None = None,
    listed: pa.Table | None = None,
    *,
    by_arrival: bool = False,
) -> Sampled:
    rows = database.arrow(
        "update/cells",
        **dict.fromkeys(("first", "oldest", "counted_from"), first),
        last=last,
        viewed=(),
        slot=slot,
        most=SAMPLED_SLOTS,
        measures=learner_for(settings).measures,
        by_arrival=by_arrival,
    )
    slots, arms = names_in(rows["slot"]), names_in(rows["arm"])
    cells = cells_of(rows, codes(rows["slot"], slots), codes(rows["arm"], arms))
    traits = traits_of(settings, slots, arms, features_of(listed, arms))
    return Sampled(cells, traits, arms, first)


def cells_of(rows: pa.Table, slot: Ints, arm: Ints) -> Cells:
    period, position, repeat = (
        np.asarray(rows[name], dtype=np.int64) for name in ("period", "position", "repeat")
    )
    more = {name: floats(rows[name]) for name in rows.column_names[5:]}
    views, clicks, spread = map(more.pop, ("views", "clicks", "spread"))
    return Cells(period, slot, arm, position, repeat, views, clicks, spread, more)


@dataclass(frozen=True)
class StoredRecords:
    job: Job
    learner: Learner
    totals: Totals
    changed_from: int  # the first period whose counts are new, or have changed
    may_be_late: bool  # whether a report's counts have changed, or lately did

    def newest_outcome(self) -> int | None:
        first = self.totals.closed_before - WINDOWS_KEPT * (self.learner.goal.window or 0)
        return delays.newest_arrival(self.job.database, first)

    def delays(self, heard_before: int) -> tuple[Delays, Seen | None]:
        """Records this run's sightings, and publishes the result."""
        database, now, seen = self.job.database, self.totals.closed_before, None
        if window := self.learner.goal.window:
            seen = delays.read_ages(database, window, now, heard_before)
        else:
            rewards = "outcomes" in self.learner.measures
            delays.note_sightings(database, self.changed_from, now, rewards=rewards)
            seen = delays.read_sightings(database, now) if self.may_be_late else None
        learned = learn_delays(seen) if seen else Delays()
        delays.write_delays(database, learned, self.learner.period)
        return learned, seen

    def sample(self) -> Sampled:
        database, settings = self.job.database, self.job.settings
        periods, cells = self.totals.period.tolist(), database.core("cells", "period")
        (newest,) = database.row(select(func.count()).where(cells.c.period == periods[-1]))
        length = window_length(settings.calendar.length, newest)
        first = periods[-length] if length <= len(periods) else BEGINNING
        listed = list_arms(self.job).rows if settings.arms and settings.arms.feature_names else None
        by_arrival = self.learner.by_arrival
        return read_sample(
            database, settings, first, periods[-1], listed=listed, by_arrival=by_arrival
        )


def lessons(settings: Settings, parameters: Parameters) -> list[str]:
    length = settings.calendar.length
    if not settings.model.pools:
        if settings.model.fixed_discount(length) is not None or parameters.discount is None:
            return []
        half_life = duration(log(0.5) / log(parameters.discount) * length)
        return [f"Learned half-life: {half_life} (discount {parameters.discount:.4f})."]
    if not parameters.learned_from or parameters.learned_from.clicks < _TELLING_CLICKS:
        return []
    apart, moving = (
        sum(value for name, value in by_factor.items() if name.startswith(("pair", "arm")))
        for by_factor in (parameters.variances, parameters.drifts)
    )
    daily = moving * (timedelta(days=1) / length)
    found = [f"arms differ by about {apart**0.5:.0%}", f"move by {daily**0.5:.1%} a day"]
    if parameters.ageing:
        at = min(len(parameters.ageing) - 1, 3)
        age = duration(AGES[at] * length)
        found.append(f"have {exp(parameters.ageing[at]):.0%} of their first CTR after {age}")
    text = f"Learned that {', '.join(found[:-1])} and {found[-1]}."
    if immature(parameters.delays):
        what = "outcomes" if settings.outcomes or settings.sums_rewards else "clicks"
        text += f" {parameters.maturity[0]:.0%} of a period's {what} are in when it is first read."
    if parameters.early:
        text += f" Outcomes go with CTR to the power {parameters.early.power:g}."
    return [text]
