"""The pipeline's steps, in order. The database, not the caller, decides what is due.

Each step is one transaction under the bandit's lock, so any of them may be retried, repeated or
run beside another: `perform(settings, [roll_up, advance, publish])` is a whole run, and the DAG
performs the same steps one to a task.
"""

from collections.abc import Callable, Sequence
from datetime import datetime

from estimator.errors import HeldError, UnavailableError
from estimator.pipeline import refusals
from estimator.pipeline.advance import advance
from estimator.pipeline.count import Reread, reconcile, roll_up
from estimator.pipeline.job import Job, Progress, Summary
from estimator.pipeline.prune import prune_history
from estimator.pipeline.publish import draw_shard, price_campaigns, publish
from estimator.pipeline.refusals import load_for_a_run
from estimator.pipeline.withdrawal import withdraw
from estimator.settings import Settings
from estimator.storage import retrying, writing
from estimator.storage.urls import describe, state_url

__all__ = [
    "RUN",
    "Job",
    "Reread",
    "Step",
    "Summary",
    "advance",
    "draw_shard",
    "load_for_a_run",
    "perform",
    "price_campaigns",
    "prune_history",
    "publish",
    "reconcile",
    "roll_up",
    "withdraw",
]

Step = Callable[[Job], object]

RUN: Sequence[Step] = (roll_up, advance, publish)


def perform(
    settings: Settings,
    steps: Sequence[Step],
    *,
    until: datetime | None = None,
    progress: Progress = lambda step: None,
    summary: Summary | None = None,
    shared: bool = False,
    record_failure: bool = True,
) -> Summary:
    """Pass a `summary` to read it even if a step raises. `shared` is for `draw_shard`."""
    summary = summary or Summary()

    summary.database = f"{describe(state_url(settings))}, schema {settings.schema}"
    outage: UnavailableError | None = None  # met after the bandit's database had answered
    records = record_failure and not shared

    def attempt() -> None:
        nonlocal outage
        outage = None
        with writing(settings, shared=shared) as database:
            job = Job(database, settings, until, progress, summary)
            try:
                for step in steps:
                    step(job)
            except HeldError:
                raise
            except UnavailableError as error:
                outage = error
                raise
            except Exception as error:
                if records:
                    refusals.record_failure(job, error)
                raise

    try:
        retrying(attempt)
    finally:
        if outage and records:
            refusals.record_refusal(settings, outage, summary)
    return summary
