"""The `[arms]` list as it stands now."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from estimator.errors import EstimatorError
from estimator.keys import ANY, PART
from estimator.pipeline.check import Check, not_made
from estimator.pipeline.digests import digest
from estimator.pipeline.job import Job
from estimator.settings import Settings
from estimator.settings.source import key_parts
from estimator.sources import read_arms
from estimator.sources.arms import AMOUNTS, FEATURE, IGNORED
from estimator.sources.names import nearest, simplified

LIMIT_COLUMNS = ("bid", "min_share", "max_share")
_NAMES_COMPARED = 1000
_MOST_NOTES = 5


@dataclass(frozen=True)
class ArmsList:
    rows: pa.Table  # slot, or the `start` of many slots' names; arm, live, LIMIT_COLUMNS, features
    digest: str


def live_at(settings: Settings, listed: pa.Table, moment: datetime) -> pa.Table:
    """The rows of an `ArmsList`, from those that `read_arms` gives."""
    at = pa.scalar(moment, listed["starts_at"].type)
    started = pc.less_equal(listed["starts_at"], at).fill_null(True)
    not_ended = pc.greater(listed["ends_at"], at).fill_null(True)
    live = pc.and_(listed["active"], pc.and_(started, not_ended))
    features = [name for name in listed.column_names if name.startswith(FEATURE)]
    rows = listed.select(["arm", *LIMIT_COLUMNS, *features]).append_column("live", live)
    for name in ("starts_at", "ends_at"):  # as seconds since the epoch
        micros = listed[name].cast(pa.int64()).cast(pa.float64(), safe=False)
        rows = rows.append_column(name, pc.divide(micros, 1e6))
    if any(listed[name].null_count < listed.num_rows for name in AMOUNTS):
        rows = rows.append_column("campaign", pc.coalesce(listed["campaign"], listed["arm"]))
        for name in ("active", *AMOUNTS):
            rows = rows.append_column(name, listed[name])
    slot, start = _placements(listed["slot"], len(key_parts(settings.source.slot)))
    return rows.add_column(0, "slot", slot).append_column("start", start)


def _placements(slot: pa.ChunkedArray, parts: int) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Each row's one slot, or else how its slots' names start: `home` and `home|*|*` as `home|`."""
    if parts < 2:
        return slot, pc.if_else(slot.is_null(), "", None)
    start = pc.replace_substring_regex(
        pc.binary_join_element_wise(slot.cast(pa.string()).fill_null(ANY), "|", ""),
        rf"^((?:{PART}\|)*?)(?:\*\|)*$",
        r"\1",
    )
    is_start = pc.match_substring_regex(start, rf"^(?:{PART}\|){{0,{parts - 1}}}$")
    return pc.if_else(is_start, None, slot), pc.if_else(is_start, start, None)


def list_arms(job: Job) -> ArmsList:
    listed = read_arms(job.database, job.settings)
    if ignored := listed.schema.metadata[IGNORED].decode():
        note = f"These columns of the list of arms are ignored: {ignored}."
        if note not in job.summary.notes:
            job.summary.notes.append(note)
    rows = live_at(job.settings, listed, job.started_at)
    _refuse_synonyms(rows)
    text = pa.BufferOutputStream()
    csv.write_csv(rows.sort_by([(key, "ascending") for key in ("slot", "start", "arm")]), text)
    return ArmsList(rows, digest(memoryview(text.getvalue())))


def _refuse_synonyms(rows: pa.Table) -> None:
    """`home` and `home|*` are the same slots."""
    shared = rows.filter(rows["start"].is_valid())
    distinct = shared.group_by(shared.column_names).aggregate([])
    counted = distinct.group_by(["start", "arm"]).aggregate([([], "count_all")])
    for row in counted.filter(pc.field("count_all") > 1).slice(0, 1).to_pylist():
        raise EstimatorError(
            f'The list has arm "{row["arm"][:60]}" for the slots "{row["start"][:60]}{ANY}" more '
            "than once, with different values. Keep one row."
        )


def listing_check(job: Job, listed: pa.Table) -> Check:
    arms, slots = (
        job.database.arrow(job.database.core("evidence", key).select().distinct())[key]
        for key in ("arm", "slot")
    )
    if not len(arms):
        return not_made("listed_arms", "the source has no events to compare the list with")
    found = _unmatched(listed, "arm", arms) + _unmatched(listed, "slot", slots)
    doubts = " ".join(found + _unmatched_starts(listed, slots))
    return Check("listed_arms", not doubts, doubts or "The list's names agree with the source's.")


def _unmatched_starts(listed: pa.Table, slots: pa.ChunkedArray) -> list[str]:
    if not (starts := sorted(filter(None, pc.unique(listed["start"]).to_pylist()))):
        return []
    names = sorted(slots.to_pylist())
    return [
        f'No slot with events starts with "{start}". Unless it is new, spell it as the source does.'
        for start in starts
        if names and not names[bisect_left(names, start, hi=len(names) - 1)].startswith(start)
    ][:_MOST_NOTES]


def _unmatched(listed: pa.Table, key: str, seen: pa.ChunkedArray) -> list[str]:
    """A list may name new arms, so a name with no events is doubted only where it looks wrong."""
    seen = seen.cast(pa.string())
    names = pc.unique(listed[key]).drop_null().cast(pa.string())
    unseen = names.filter(pc.invert(pc.is_in(names, seen))).sort().to_pylist()
    if not unseen or not len(seen):
        return []
    unlisted = seen.filter(pc.invert(pc.is_in(seen, names))).sort().to_pylist()
    if len(unseen) == len(names) and not listed[key].null_count:
        near = nearest(unseen[0], unlisted[:_NAMES_COMPARED], cutoff=0) or unlisted[0]
        return [
            f"No listed {key} has any events: every view belongs to an unlisted {key}. The list "
            f'has "{unseen[0]}", and the source "{near}". Unless all are new, correct the list.'
        ]
    loosely = {simplified(name).lstrip("0"): name for name in unlisted}
    return [
        f'The listed {key} "{name}" has no events, but the unlisted "{near}" has. If they are the '
        "same, spell it as the source does."
        for name in unseen
        if (near := loosely.get(simplified(name).lstrip("0")))
    ][:_MOST_NOTES]
