"""Whether the serving layer follows the published allocation."""

from estimator.analysis.sums import newest_within
from estimator.pipeline.check import Check, not_made
from estimator.pipeline.daily_sums import unkept_periods
from estimator.settings import Settings
from estimator.storage import Database
from estimator.wording import counted, moment, percent, some

_RECENT_PERIODS = 6
_FEWEST_VIEWS = 20  # the test could hardly fail on fewer
_HISTORY_ROWS = 1_000_000  # a large bandit needs fewer periods, and `status` should be quick


def serving_check(
    db: Database, settings: Settings, *, live: bool = True
) -> tuple[Check, list[str]]:
    """Test the newest periods' views against the shares that were in force. Names the strays.

    A source that is not `live` may be history that these shares never served, so it cannot fail.
    """
    periods = newest_within(unkept_periods(db)[-_RECENT_PERIODS:], _HISTORY_ROWS)
    slots = db.rows("analysis/recent_serving", first=periods[0].period) if periods else []
    if not slots:
        return not_made("serving", "no period with views has passed under a publication yet"), []
    since = f"since {moment(periods[0].period_start, settings.calendar.zone)}"
    views = sum(row.views for row in slots)
    if views < _FEWEST_VIEWS:
        return not_made("serving", f"{counted(views, 'view')} {since} cannot tell"), []
    strayed = [row for row in slots if row.off_plan]
    if strayed:
        where = (
            f"in {counted(len(strayed), 'slot')} with "
            f"{percent(sum(row.views for row in strayed) / views)} of the traffic "
            f"({some([row.slot for row in strayed])})"
        )
    elif slots[0].off_plan_together:
        where = "over all slots together"
    else:
        detail = f"The {counted(views, 'view')} {since} agree with the allocation."
        return Check("serving", True, detail), []
    finding = f"Views {since} do not follow the allocation {where}"
    if not live:
        reason = "the source has no recent views, so this bandit may not have served them"
        return not_made("serving", f"{reason}. {finding}"), []
    detail = (
        f"{finding}. If this bandit should be serving, check the server, and see the "
        "served_vs_planned view."
    )
    return Check("serving", False, detail), [row.slot for row in strayed]
