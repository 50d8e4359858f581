"""The update: learn the parameters when due, and apply the closed periods to `evidence`."""

import msgspec

from estimator.model.learning import Learner
from estimator.model.parameters import MEMORIES, Parameters
from estimator.pipeline.job import Job
from estimator.pipeline.learn import learn_parameters
from estimator.storage import Database
from estimator.storage.state import State

# Products of two such numbers stay clear of underflow.
NEGLIGIBLE = 1e-150


def update_evidence(job: Job, state: State, *, may_learn: bool) -> Parameters:
    """Bring `evidence` up to `state.closed_before`, inside the caller's transaction.

    `may_learn` is false while a check fails, so that bad periods teach the model nothing.
    """
    database, settings = job.database, job.settings
    mapped = settings.source.position is not None, settings.source.repeat is not None
    learner = Learner(settings.model, settings.calendar.length, *mapped)
    earlier = None
    if state.parameters and state.applied_before is not None:
        earlier = msgspec.json.decode(state.parameters, type=Parameters)
    parameters, restarted = learn_parameters(job, state, learner, earlier, may_learn=may_learn)

    afresh = restarted or state.recompute or not earlier or earlier.weights != parameters.weights
    afresh = afresh or state.restated_from is not None
    if afresh:
        _write_position_factors(database, parameters if learner.positions else None)
    database.execute(
        "update/apply",
        discount=parameters.discount,
        memories=MEMORIES if parameters.tracked else (),
        last_position=len(parameters.position_factors) - 1 if learner.positions else None,
        fatigue_rate=parameters.fatigue_rate,
        applied_before=None if afresh else state.applied_before,
        closed_before=state.closed_before,
        negligible=NEGLIGIBLE,
        takes_rewards=settings.model.takes_rewards,
    )
    database.execute("storage/swap", name="evidence")
    return parameters


def _write_position_factors(database: Database, parameters: Parameters | None) -> None:
    table, factors = database.table("position_factors"), parameters and parameters.position_factors
    database.execute("ledger/delete_all", table=table)
    rows = [{"position": at, "factor": factor} for at, factor in enumerate(factors or ())]
    database.insert_rows(table, rows)
