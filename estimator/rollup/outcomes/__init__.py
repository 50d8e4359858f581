"""Outcomes and clicks that are kept apart from the views, to the counts of their views.

`intake` stores their rows, `views` finds the views that they name, and `credits` sums the two into
`cells`. What is stored outlives the sources' rows, and alone decides the counts.
"""

from collections.abc import Callable, Collection

from sqlalchemy import func, select

from estimator.rollup.cells import total_periods
from estimator.rollup.layout import moves_events, section_of
from estimator.rollup.outcomes.credits import credit
from estimator.rollup.outcomes.intake import take_in
from estimator.rollup.outcomes.views import find_views
from estimator.rollup.outcomes.work import Work
from estimator.rollup.reading import Reading, Request
from estimator.settings import Settings
from estimator.storage import Database, Sql
from estimator.storage.state import change_state, read_state

__all__ = ["count_outcomes", "forget_outcomes", "oldest_outcomes"]

_SCRATCH = "outcomes_read, files_read, views_found, tick_periods, outcome_changes"


def count_outcomes(
    database: Database,
    settings: Settings,
    request: Request,
    views: Reading | None,
    trusted_before: int | None,
    progress: Callable[[str], None],
) -> Reading | None:
    """Adds to the reading of the `views`. None means that nothing has changed."""
    state = read_state(database)
    if not settings.outcome_sections or state.layout is None:
        return views
    before = max(request.horizon, state.closed_before or request.horizon)
    work = Work(database, settings, request, state, before, views or Reading())
    database.execute("outcomes/scratch")
    arrived = [take_in(work, name, trusted_before, progress) for name in settings.outcome_sections]
    for name in settings.outcome_sections:
        work.revisit(name)
    has_changes = bool(database.rows(Sql("SELECT 1 FROM outcome_changes LIMIT 1")))
    if views or has_changes:
        progress("Finding the views of new outcomes")
        database.analyze(Sql("outcome_changes"), "impression", "why", "section", "digest")
        find_views(work)
        changed = set().union(*[credit(work, name) for name in settings.outcome_sections])
        if changed:
            total_periods(database, settings.calendar, changed)
        if state.applied_before is not None:
            work.reading.restated |= {period for period in changed if period < state.applied_before}
    for table in _SCRATCH.split(", "):
        database.drop(Sql(table))
    change_state(database, state, outcomes_before=before)
    return work.reading if views or has_changes or any(arrived) else None


def forget_outcomes(database: Database, sections: Collection[str]) -> None:
    for table in ("outcome_rows", "outcome_files"):
        database.delete(table, section=sorted(sections))


def oldest_outcomes(
    database: Database, settings: Settings, changed: Collection[str]
) -> dict[str, float]:
    """The time of each section's oldest row, unless the `changed` settings read times otherwise."""
    moved = {section_of(key) for key in changed if moves_events(key)}
    rows = database.core("outcome_rows", "section", "seconds").c
    query = select(rows.section, func.min(rows.seconds).label("oldest")).where(
        rows.section.in_(settings.outcome_sections.keys() - moved), rows.seconds.is_not(None)
    )
    return {row.section: row.oldest for row in database.rows(query.group_by(rows.section))}
