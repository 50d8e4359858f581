"""The pipeline's steps, in order. The database, not the caller, decides what is due.

Each step is one transaction under the bandit's lock, so any of them may be retried, repeated or
run beside another: `perform(settings, [roll_up, advance, publish])` is a whole run, and the DAG
performs the same steps one to a task.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime

from estimator.errors import EstimatorError, HeldError, SettingsError, UnavailableError
from estimator.pipeline.advance import advance
from estimator.pipeline.count import Reread, reconcile, roll_up
from estimator.pipeline.job import Job, Progress, Summary
from estimator.pipeline.prune import prune_history
from estimator.pipeline.publish import draw_shard, publish
from estimator.pipeline.runs import end_unpublished
from estimator.settings import Settings
from estimator.storage import retrying, writing

__all__ = [
    "RUN",
    "Job",
    "Reread",
    "Step",
    "Summary",
    "advance",
    "draw_shard",
    "perform",
    "prune_history",
    "publish",
    "reconcile",
    "roll_up",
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

    def attempt() -> None:
        with writing(settings, shared=shared) as database:
            job = Job(database, settings, until, progress, summary)
            try:
                for step in steps:
                    step(job)
            except (HeldError, SettingsError, UnavailableError):
                raise
            except Exception as error:
                if record_failure and not shared:
                    with suppress(EstimatorError):
                        end_unpublished(job, "failed", str(error))
                raise

    retrying(attempt)
    return summary
