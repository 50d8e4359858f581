"""What a run needs to pace the list's budgets and goals, and what it keeps of its prices."""

from dataclasses import asdict, dataclass, fields
from datetime import datetime, time, timedelta
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import func, select

from estimator.allocation.accounts import PLANS_KEPT, Accounts, Plan
from estimator.allocation.flights import BUDGET, GOAL, Clock, Flights, Terms
from estimator.allocation.forecast import DAY
from estimator.allocation.limits import PACED
from estimator.allocation.pacing import Pacer
from estimator.allocation.prices import Offers, Prices
from estimator.arrays import Floats, Ints
from estimator.errors import EstimatorError
from estimator.limits import MAX_CAMPAIGNS
from estimator.periods import instant
from estimator.pipeline.charges import read_charges
from estimator.pipeline.history import read_run, write_run
from estimator.pipeline.job import Job
from estimator.pipeline.pairs import Pairs, codes, floats
from estimator.pipeline.traffic import forecast_traffic
from estimator.storage.state import State, read_state

_PRICES = [field.name for field in fields(Prices)]
_NEVER = 10 * 365 * DAY  # an end such as 9999-12-31 stands for none


@dataclass(frozen=True)
class Campaigns:
    """Those with a budget or a goal, in the order of their names."""

    listed: pa.Table
    names: pa.Array
    of_row: Ints  # the number of campaigns stands for none
    of_pair: Ints

    @classmethod
    def of(cls, pairs: Pairs) -> "Campaigns | None":
        if (listed := pairs.listed) is None or not len(names := paced_names(listed)):
            return None
        if len(names) > MAX_CAMPAIGNS:
            raise EstimatorError(
                f"The list has {len(names):,} campaigns with a budget or a goal, and the limit is "
                f"{MAX_CAMPAIGNS:,}. Remove those that have ended, or let arms share a campaign."
            )
        of_row = codes(listed["campaign"], names) % (len(names) + 1)
        return cls(listed, names, of_row, np.append(of_row, len(names))[pairs.row])

    def over_rows(self, how: np.ufunc, values: Floats) -> Floats:
        """With `np.fmin` or `np.fmax`. NaN where no row has a value."""
        result = np.full(len(self.names) + 1, np.nan)
        how.at(result, self.of_row, values)
        return result[:-1]


def paced_names(listed: pa.Table) -> pa.Array:
    given = [name for name in PACED if name in listed.column_names]
    paced = (listed["campaign"].filter(listed[name].is_valid()) for name in given)
    chunks = [chunk.cast(pa.string()) for column in paced for chunk in column.chunks]
    return pc.unique(pa.chunked_array(chunks, pa.string())).sort()


def pacing_time(job: Job, state: State) -> datetime:
    """`as_of`, or the wall clock once the bandit has been serving while its data came in."""
    runs = job.database.core("runs", "published_at").c
    (first,) = job.database.row(select(func.min(runs.published_at)))
    if (as_of := job.as_of(state.applied_before)) is None:
        return job.started_at
    # With nothing left to serve, no event comes to move `as_of` on to the next day.
    waited = first and state.seen_fresh and first + job.settings.calendar.length < job.started_at
    return job.started_at if waited or (first and first <= as_of) else as_of


def read_flights(
    job: Job,
    campaigns: Campaigns,
    pairs: Pairs,
    offers: Offers,
    maturity: tuple[float, ...],
    held_since: datetime | None,
) -> tuple[Flights, Floats]:
    """With when each campaign began. Clicks since `held_since` may all be missing."""
    calendar, state, listed = job.settings.calendar, read_state(job.database), campaigns.listed
    now, count = pacing_time(job, state), len(campaigns.names)
    before = state.applied_before or calendar.period_at(now)
    forecast = forecast_traffic(job, pairs, before)
    periods = max(calendar.periods_in(timedelta(days=2)), len(maturity))
    edges = np.array([calendar.start(before - age).timestamp() for age in range(periods, -1, -1)])
    requests = np.append(np.full(periods, np.nan), forecast.past)[-periods:]
    share_in = np.append(maturity, np.ones(periods))[:periods][::-1]
    if held_since:
        share_in = share_in * (edges[:-1] < held_since.timestamp())

    amount = np.array([campaigns.over_rows(np.fmax, floats(listed[name])) for name in PACED])
    whole = ~np.isnan(amount[[BUDGET, GOAL]]).all(axis=0)
    charges = read_charges(job, listed, campaigns.names, whole, edges, now.timestamp())
    ends, bids = floats(listed["ends_at"].fill_null(np.inf)), floats(listed["bid"].fill_null(1))
    running = campaigns.over_rows(np.fmax, np.where(listed["active"], ends, np.nan))
    end = np.where(np.isnan(running), campaigns.over_rows(np.fmax, ends), running)
    end[end > now.timestamp() + _NEVER] = np.inf
    terms = Terms(amount, charges.start, end, campaigns.over_rows(np.fmin, bids))

    plans = _earlier_plans(job, campaigns.names, instant(edges[-1]), now.timestamp())
    accounts = Accounts(edges, charges.recent, share_in, requests, plans)
    spend, arms = (np.bincount(offers.campaign, x, count + 1)[:-1] for x in (offers.spend, None))
    clock = _clock(job, now, plans)
    flights = accounts.flights(clock, forecast, terms, charges.totals, spend / np.maximum(arms, 1))
    return flights, np.where(np.isfinite(charges.start), charges.start, charges.first_use)


def _clock(job: Job, now: datetime, plans: list[Plan]) -> Clock:
    calendar = job.settings.calendar
    period, today = calendar.length.total_seconds(), now.astimezone(calendar.zone).date()
    gaps = np.diff(sorted({*(plan.since for plan in plans), now.timestamp()}))
    step = max(min(median([period, period, period, *gaps][-5:]), DAY), period)
    days = (datetime.combine(today + timedelta(days), time(), calendar.zone) for days in range(9))
    return Clock(now.timestamp(), step, np.array([day.timestamp() for day in days]))


def _earlier_plans(job: Job, names: pa.Array, as_of: datetime, now: float) -> list[Plan]:
    """The last few, and all that have been in force since `as_of`."""
    database = job.database
    runs = database.core("runs", "run_id", "status", "as_of").c
    published = select(runs.run_id).where(runs.status == "published")
    last = published.order_by(runs.run_id.desc()).limit(PLANS_KEPT)
    older = database.rows(last.where(runs.as_of < as_of))
    table = database.core("plans", "run_id", "campaign", "since", "until", "spend", "views")
    wanted = published.where(runs.run_id >= (older[-1].run_id if older else 0))
    rows = database.arrow(table.select().where(table.c.run_id.in_(wanted), table.c.since <= now))
    _, first, run = np.unique(rows["run_id"], return_index=True, return_inverse=True)
    values = np.full((len(first), 3, len(names) + 1), np.nan)
    for at, name in enumerate(("until", "spend", "views")):
        values[run, at, codes(rows["campaign"], names)] = floats(rows[name])
    since = floats(rows["since"])[first]
    return [Plan(start, x[0, :-1], x[1:, :-1]) for start, x in zip(since, values, strict=True)]


def store_plan(job: Job, run_id: int, campaigns: Campaigns, pacer: Pacer, *, renew: bool) -> Floats:
    """Gives the time at which each campaign stops. Unless it may `renew`, that is not put off."""
    database, plan = job.database, pacer.plan()
    ends_at = plan.until + job.started_at.timestamp() - plan.since
    if not renew:
        plans = database.core("plans", "run_id").c
        (last,) = database.row(select(func.max(plans.run_id)))
        earlier = read_run(database, "plans", last or 0, ["campaign", "ends_at"])
        limit = np.full(len(ends_at) + 1, np.inf)
        limit[codes(earlier["campaign"], campaigns.names)] = floats(earlier["ends_at"])
        ends_at = np.minimum(ends_at, limit[:-1])
    columns = asdict(pacer.prices) | {"campaign": campaigns.names, "ends_at": ends_at}
    columns["since"] = np.full(len(ends_at), plan.since)
    columns["until"] = ends_at - job.started_at.timestamp() + plan.since
    for name, values in zip(("spend", "views"), plan.per_request, strict=True):
        columns[name] = pa.array(values, from_pandas=True)
    write_run(database, "plans", run_id, pa.table(columns))
    return ends_at


def stored_plan(job: Job, run_id: int) -> tuple[Prices, Floats]:
    rows = read_run(job.database, "plans", run_id, ["campaign", "ends_at", *_PRICES])
    rows = rows.sort_by("campaign")
    return Prices(*(np.array(rows[name]) for name in _PRICES)), floats(rows["ends_at"])
