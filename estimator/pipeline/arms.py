"""The `[arms]` list as it stands now."""

from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from estimator.pipeline.digests import digest
from estimator.pipeline.job import Job
from estimator.sources import read_arms

LIMIT_COLUMNS = ("bid", "min_share", "max_share")


@dataclass(frozen=True)
class ArmsList:
    rows: pa.Table  # slot (null for every slot), arm, live and LIMIT_COLUMNS
    digest: str


def live_at(listed: pa.Table, moment: datetime) -> pa.Table:
    """The rows of an `ArmsList`, from those that `read_arms` gives."""
    at = pa.scalar(moment, listed["starts_at"].type)
    started = pc.less_equal(listed["starts_at"], at).fill_null(True)
    not_ended = pc.greater(listed["ends_at"], at).fill_null(True)
    live = pc.and_(listed["active"], pc.and_(started, not_ended))
    return listed.select(["slot", "arm", *LIMIT_COLUMNS]).append_column("live", live)


def list_arms(job: Job) -> ArmsList:
    rows = live_at(read_arms(job.database, job.settings), job.started_at)
    text = pa.BufferOutputStream()
    csv.write_csv(rows.sort_by([("slot", "ascending"), ("arm", "ascending")]), text)
    return ArmsList(rows, digest(memoryview(text.getvalue())))
