"""Taking paused, ended and unlisted arms out of the live allocation, whatever else has failed."""

from estimator.errors import EstimatorError
from estimator.pipeline.commit import Basis, go_live
from estimator.pipeline.export import export_parquet
from estimator.pipeline.job import Job
from estimator.pipeline.runs import WITHDRAWAL, end_unpublished, ensure_run, find_run, open_run
from estimator.storage.state import read_state


def withdraw(job: Job) -> None:
    """Reads the list and the live run, and nothing else. No arm is added, and none lasts longer."""
    database = job.database
    state = read_state(database)
    if not job.settings.arms or (live := find_run(database, state.live_run)) is None:
        return
    import numpy as np

    from estimator.pipeline.arms import list_arms, live_at
    from estimator.pipeline.pairs import gather_pairs
    from estimator.pipeline.reissue import Reissue
    from estimator.sources import read_arms

    try:
        if (arms := list_arms(job)).digest == live.arms_digest:
            return
        listed = arms.rows
    except EstimatorError:  # one bad row must not keep another's arm live
        rows = read_arms(database, job.settings, lenient=True)
        listed = live_at(job.settings, rows, job.started_at)
    again = Reissue(database, live.run_id)
    pairs = gather_pairs(again.rows.select(["slot", "arm"]), listed=listed)
    place = pairs.locate(again.rows)
    again.stays = pairs.live[place]
    again.ends_at = np.fmin(again.ends_at, pairs.listed_numbers("ends_at")[place])
    if not len(again.changed_slots()):
        return
    message = f"Published run {live.run_id} again, without the arms that the list has withdrawn."
    with database.transaction():
        if open_run(database):
            end_unpublished(job, "held", "A withdrawal of arms came first.")
        run = ensure_run(job)
        conflicts = again.write(run.run_id, draw_again=True)
        again.copy("delivery_rows", run.run_id)
        basis = Basis(live.as_of, None, live.parameters, live.settings_digest, WITHDRAWAL)
        go_live(job, state, run, basis, live.history_rows, message, listed=listed)
    job.summary.notes += [message, *conflicts]
    export_parquet(job)
