"""Why an arm was not live in a publication."""

import re

from estimator.pipeline.runs import ROLLED_BACK, WITHDRAWAL, Run
from estimator.settings import Settings
from estimator.storage import Database
from estimator.wording import moment


def why_idle(db: Database, settings: Settings, run: Run, slot: str, arm: str, be: str) -> str:
    """Ends the sentence "It ...". `be` is "is" or "was"."""
    table = db.core("idle_rows", "run_id", "slot", "start", "arm", "starts_at", "ends_at")
    query = table.select().filter_by(run_id=run.run_id, arm=arm)
    rows = db.rows(query.where((table.c.slot == slot) | table.c.slot.is_(None)))
    rows = [row for row in rows if row.slot or slot.startswith(row.start)]
    if rows:
        row, zone = max(rows, key=lambda row: len(row.slot or row.start)), settings.calendar.zone
        if row.ends_at:
            return f"ended at {moment(row.ends_at, zone)}"
        if row.starts_at:
            return f"{be} not to start until {moment(row.starts_at, zone)}"
        return f"{be} paused"
    if run.arms_digest == WITHDRAWAL or (run.message or "").startswith(ROLLED_BACK):
        source = int(re.findall(r"\d+", run.message)[0])
        beliefs = db.core("posterior_rows", "run_id", "slot", "arm", "live").select()
        if not db.rows(beliefs.filter_by(run_id=source, slot=slot, arm=arm, live=True)):
            return f"was not served by run {source}, which run {run.run_id} publishes again"
    if not settings.arms:
        return "went unseen for so long that it retired"
    if run.settings is None:  # published by a release that kept no reasons
        return "was paused, out of its dates or unlisted"
    return f"{be} unlisted"
