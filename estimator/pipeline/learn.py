"""The records in the database that the model learns from, and what it learned, in words."""

from dataclasses import dataclass
from datetime import timedelta
from math import exp, log

import numpy as np
import pyarrow as pa
from sqlalchemy import func, select

from estimator.model.learning import BEGINNING, Learner
from estimator.model.maturity import OLDEST_AGE, SIGHTINGS_KEPT, Totals
from estimator.model.parameters import Parameters
from estimator.model.sample import SAMPLED_SLOTS, Cells, window_length
from estimator.model.traits import Traits
from estimator.model.trends import AGES
from estimator.pipeline.arms import list_arms
from estimator.pipeline.context import traits_of
from estimator.pipeline.job import Job
from estimator.pipeline.pairs import codes, features_of, names_in
from estimator.rollup.counted import newest_totals
from estimator.settings import Settings
from estimator.settings.durations import format_duration
from estimator.storage import Database

_TELLING_CLICKS = 100  # with fewer, the parameters are little but the first guess


def learner_for(settings: Settings) -> Learner:
    return Learner(
        settings.model,
        settings.calendar.length,
        positions=settings.source.position is not None,
        repeats=settings.source.repeat is not None,
        watch_tracking=settings.checks.click_feed,
        traits=settings.arms.features if settings.arms else (),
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
) -> tuple[Cells, Traits]:
    rows = database.arrow("update/sample", first=first, last=last, slot=slot, most=SAMPLED_SLOTS)
    slots, arms = names_in(rows["slot"]), names_in(rows["arm"])
    for at, (key, names) in enumerate({"slot": slots, "arm": arms}.items(), 1):
        rows = rows.set_column(at, key, [codes(rows[key], names)])
    return cells_of(rows), traits_of(settings, slots, arms, features_of(listed, arms))


def cells_of(rows: pa.Table) -> Cells:
    keys, counts = Cells._fields[:5], Cells._fields[5:]
    return Cells._make(
        [np.asarray(rows[name], dtype=np.int64) for name in keys]
        + [np.asarray(rows[name], dtype=np.float64) for name in counts]
    )


@dataclass(frozen=True)
class StoredRecords:
    job: Job
    totals: Totals

    def sightings(self) -> list[Totals]:
        """Records this run's too."""
        database, now = self.job.database, self.totals.newest(OLDEST_AGE)
        table = database.core("sightings", "closed_before", "period", "views", "clicks")
        rows = database.arrow(
            select(table).where(table.c.closed_before < now.closed_before).order_by(*table.c)
        )
        run, *columns = (np.asarray(column) for column in rows.columns)
        runs, starts = np.unique(run, return_index=True)
        pieces = zip(runs.tolist(), *(np.split(x, starts[1:]) for x in columns), strict=False)
        kept = [*map(Totals._make, pieces), now][-SIGHTINGS_KEPT:]
        still_true = table.c.closed_before.between(kept[0].closed_before, now.closed_before - 1)
        database.execute(table.delete().where(~still_true))
        new = now._asdict() | {"closed_before": np.full(len(now.period), now.closed_before)}
        database.insert(database.table("sightings"), pa.table(new))
        return kept

    def sample(self) -> tuple[Cells, Traits, int]:
        database, settings = self.job.database, self.job.settings
        periods, cells = self.totals.period.tolist(), database.core("cells", "period")
        (newest,) = database.row(select(func.count()).where(cells.c.period == periods[-1]))
        length = window_length(settings.calendar.length, newest)
        first = periods[-length] if length <= len(periods) else BEGINNING
        listed = list_arms(self.job).rows if settings.arms and settings.arms.features else None
        return *read_sample(database, settings, first, periods[-1], listed=listed), first


def lessons(settings: Settings, parameters: Parameters) -> list[str]:
    length = settings.calendar.length
    if not settings.model.pools:
        if settings.model.fixed_discount(length) is not None or parameters.discount is None:
            return []
        half_life = format_duration(log(0.5) / log(parameters.discount) * length)
        return [f"Learned half-life: {half_life} (discount {parameters.discount:.4f})."]
    if not parameters.learned_from or parameters.learned_from.clicks < _TELLING_CLICKS:
        return []
    apart, moving = (x["pair"] + x["arm"] for x in (parameters.variances, parameters.drifts))
    daily = moving * (timedelta(days=1) / length)
    found = [f"arms differ by about {apart**0.5:.0%}", f"move by {daily**0.5:.1%} a day"]
    if parameters.ageing:
        at = min(len(parameters.ageing) - 1, 3)
        age = format_duration(AGES[at] * length)
        found.append(f"have {exp(parameters.ageing[at]):.0%} of their first CTR after {age}")
    text = f"Learned that {', '.join(found[:-1])} and {found[-1]}."
    if parameters.maturity:
        text += f" {parameters.maturity[0]:.0%} of a period's clicks are in when it is first read."
    return [text]
