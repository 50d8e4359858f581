"""The rows of `delivery`: how each budget and goal stands."""

import numpy as np
import pyarrow as pa

from estimator.allocation.flights import GOAL, Flights
from estimator.allocation.limits import PACED
from estimator.allocation.pacing import Pacer, use_of
from estimator.arrays import Bools, Floats
from estimator.pipeline.allocations import instants
from estimator.pipeline.history import write_run
from estimator.pipeline.job import Job
from estimator.pipeline.pacing import Campaigns
from estimator.pipeline.pairs import Pairs, floats

_SHORT = 0.98  # of a goal


def write_delivery(
    job: Job,
    run_id: int,
    campaigns: Campaigns,
    pairs: Pairs,
    flights: Flights,
    pacer: Pacer,
    began: Floats,
    served_until: Floats,
) -> None:
    amount, now, prices = flights.terms.amount, flights.clock.now, pacer.prices
    (start, end), listed, wall = flights.windows, campaigns.listed, job.started_at.timestamp()
    live = campaigns.over_rows(np.fmax, floats(listed["live"])) > 0
    later = np.asarray(listed["active"]) & (floats(listed["starts_at"]) > wall)
    waiting = ~live & (campaigns.over_rows(np.fmax, later * 1.0) > 0)
    is_goal = np.arange(len(PACED))[:, None] == GOAL

    # Before its flight, a goal can at least be held against all the traffic in its slots.
    reach = _reach(job, campaigns, pairs, flights, later | np.asarray(listed["live"]))
    use = np.where(waiting[:, None], reach, pacer.use)
    coming = flights.between(use, np.maximum(start, now), end).clip(max=flights.unused.clip(min=0))
    known = (reach[1].any(axis=1) | ~(live | waiting)) & (is_goal | ~waiting)
    projected = np.where(known, flights.counted + flights.pending + coming, np.nan)

    first = np.where(np.isfinite(start), start, began)
    whole, so_far = (flights.between(reach, first, x) for x in (end, np.minimum(end, now)))
    paced = amount * np.divide(so_far, whole, where=whole > 0, out=np.where(end > now, np.nan, 1))

    pinned = prices.pinned | (prices.ceiling < 1)
    binding = (np.arange(len(PACED))[:, None] == prices.binding) & pinned & live
    short = is_goal & (projected < _SHORT * amount) & (live | waiting)
    states = {
        "spent": flights.left == 0,
        "short": short,
        "binding": binding,
        "free": live,
        "waiting": waiting,
        "ended": flights.terms.end <= wall,
    }
    state = np.select(
        [np.broadcast_to(x, amount.shape) for x in states.values()], list(states), "paused"
    )
    start, end = (np.where(start < end, x, np.nan) for x in (start, end))  # no day of it is today
    kind, campaign = given = np.nonzero(~np.isnan(amount))
    figures = {"amount": amount, "spent": flights.counted, "pending": flights.pending}
    figures |= {"paced": paced, "projected": projected, "price": binding * prices.price + 0.0}
    columns = {name: pa.array(values[given], from_pandas=True) for name, values in figures.items()}
    columns |= {"campaign": campaigns.names.take(campaign), "kind": pa.array(PACED).take(kind)}
    columns |= {"state": pa.array(state[given]), "starts_at": instants(start[given])}
    columns["ends_at"] = instants(end[given])
    early = live & ~flights.spent & (served_until < flights.terms.end)
    stops = np.where(early, served_until, np.nan)
    columns["served_until"] = instants(stops[campaign])
    write_run(job.database, "delivery_rows", run_id, pa.table(columns))


def _reach(job: Job, campaigns: Campaigns, pairs: Pairs, flights: Flights, rows: Bools) -> Floats:
    """Each campaign's use if these rows of the list had all that they may, at 1 a view."""
    which, slots = np.append(rows, False)[pairs.row], len(pairs.slot_names)
    places, at = np.unique((campaigns.of_pair * slots + pairs.slot)[which], return_inverse=True)
    most = np.bincount(at, np.nan_to_num(pairs.listed_numbers("max_share"), nan=1)[which])
    share = np.minimum(most, 1.0) * job.settings.allocation.positions
    return use_of(flights, places % slots, places // slots, np.ones(len(share)), share)
