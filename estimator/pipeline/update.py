"""The update: learn the parameters when due, and apply the closed periods to `evidence`."""

from math import log

import msgspec

from estimator.model import Parameters
from estimator.pipeline.job import Job
from estimator.storage.state import State

# Products of two such numbers stay clear of underflow.
NEGLIGIBLE = 1e-150


def update_evidence(job: Job, state: State, *, may_learn: bool) -> Parameters:
    """Bring `evidence` up to `state.closed_before`, inside the caller's transaction.

    `may_learn` is false while a check fails, so that bad periods teach the model nothing.
    """
    database, settings, closed_before = job.database, job.settings, state.closed_before
    assert closed_before is not None
    discount = settings.model.fixed_discount(settings.calendar.length) or 0.99
    parameters = Parameters(discount=discount)
    stored = state.parameters and msgspec.json.decode(state.parameters, type=Parameters)
    afresh = state.recompute or stored != parameters
    ages = min(log(NEGLIGIBLE) / log(discount), 2**40) if discount < 1 else 2**40
    database.execute(
        "update/apply",
        discount=discount,
        applied_before=None if afresh else state.applied_before,
        closed_before=closed_before,
        oldest_that_matters=closed_before - 1 - int(ages),
        negligible=NEGLIGIBLE,
        takes_rewards=settings.model.takes_rewards,
    )
    database.execute("storage/swap", name="evidence")
    database.execute("storage/clear", table=database.table("amendments"))
    return parameters
