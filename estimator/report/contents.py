"""All that the report shows, read in one go so that the database is soon free again."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from estimator.analysis.evaluation import Evaluation, evaluate_in
from estimator.analysis.health import Health, health_of
from estimator.analysis.names import require_slots
from estimator.report.details import read_details
from estimator.report.slots import Index, read_index
from estimator.report.timeline import read_window
from estimator.settings import Settings
from estimator.storage import Database

_CAMPAIGNS = 200
_VALUES_OF_A_TRAIT = 30
_LIFT_ROWS = 3_000_000  # of history, so that a very large bandit's report stays quick


@dataclass(frozen=True)
class Contents:
    health: Health
    evaluation: Evaluation
    window: range  # the periods that views and clicks are summed over
    index: Index
    details: list[dict[str, Any]]  # of the index's charted slots
    delivery: Sequence[Any]  # the most urgent first
    traits: Sequence[Any]


def read_contents(
    db: Database, settings: Settings, named: Sequence[str], top: int | None
) -> Contents:
    if named:
        require_slots(db, named)
    health = health_of(db, settings)
    evaluation = evaluate_in(db, settings, history_rows=_LIFT_ROWS)
    if db.dialect == "postgresql":
        db.execute("storage/hash_joins")
    window = read_window(db, settings)
    index = read_index(db, window, health, evaluation, named, top)
    return Contents(
        health,
        evaluation,
        window,
        index,
        read_details(db, settings, window, index.charted),
        db.rows("pacing/concerns", run_id=health.live_run, now=datetime.now(UTC), most=_CAMPAIGNS),
        db.rows("report/traits", most=_VALUES_OF_A_TRAIT),
    )
