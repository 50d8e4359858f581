"""What an arm's estimate rests on besides its own counts, in sentences."""

from collections.abc import Iterator

from sqlalchemy import and_, or_

from estimator.analysis.standing import Standing
from estimator.keys import split_key
from estimator.pipeline.context import part_names
from estimator.settings import Settings
from estimator.storage import Database
from estimator.wording import change, counted, figure, percent

_ON_TIME, _MOST = 0.99, 0.9  # shares of outcomes
_NOTABLE = 0.05  # of an arm's revenue


def reasons(db: Database, settings: Settings, now: Standing, is_live: bool) -> list[str]:
    delays = _delays(db, now) if is_live else ()  # only the live run's are kept
    return [*_traits(db, settings, now), *_orders(now), *delays]


def _traits(db: Database, settings: Settings, now: Standing) -> Iterator[str]:
    names = part_names(settings.source.slot, "slot")
    parts = set(zip(names, split_key(now.belief["slot"]), strict=False))
    columns = ("factor", "value", "arm", "lift", "lift_low", "lift_high", "inherited")
    table = db.core("factor_rows", "run_id", *columns)
    rows = table.c
    here = [and_(rows.factor == name, rows.value == value) for name, value in parts]
    query = table.select().where(
        rows.run_id == now.run.run_id,
        or_(rows.arm == now.belief["arm"], rows.arm.is_(None)),
        or_(and_(rows.arm.is_not(None), or_(rows.inherited, rows.value.is_(None))), *here),
    )
    found = db.rows(query.order_by(rows.value.is_not(None), rows.factor, rows.arm.is_(None)))
    for row in found if len(found) > 1 else ():
        worth = (
            f"{change(row.lift - 1)} ({change(row.lift_low - 1)} to {change(row.lift_high - 1)})"
        )
        if row.value is None:
            yield f"In all, the arm is worth {worth} beside the average arm."
        elif row.inherited:
            yield f'Its {row.factor}, "{row.value}", is worth {worth} beside the average.'
        elif row.arm is None:
            yield f'For every arm, the {row.factor} "{row.value}" is worth {worth}.'
        else:
            yield f'This arm\'s fit to the {row.factor} "{row.value}" is worth {worth}.'


def _orders(now: Standing) -> Iterator[str]:
    belief = now.belief
    if value := belief["order_value"]:
        yield (
            f"An order is worth about {value:,.2f}, net of refunds, going by "
            f"{counted(belief['outcomes'], 'recent order')}. It expects orders from "
            f"{percent(belief['mean'] / value)} of views."
        )
        if (shared := belief["alpha"] - belief["capped_alpha"]) > _NOTABLE * abs(belief["alpha"]):
            yield (
                f"Of its recent revenue, {figure(shared)} came from orders too large to credit to "
                "one arm, and is shared among all."
            )
    if lift := belief["click_lift"]:
        yield (
            f"Its clicks suggest {lift:.2f} times the typical arm's outcomes. Its own outcomes "
            "overrule that as they come in."
        )


def _delays(db: Database, now: Standing) -> Iterator[str]:
    table = db.core("delays", "arm", "hours", "share")
    for own in (table.c.arm == now.belief["arm"], table.c.arm.is_(None)):
        if curve := db.rows(table.select().where(own).order_by(table.c.hours)):
            if curve[0].share < _ON_TIME:
                hours = next((row.hours for row in curve if row.share >= _MOST), curve[-1].hours)
                yield (
                    f"{curve[0].share:.0%} of its outcomes come in their view's own period, and "
                    f"{_MOST:.0%} within {figure(hours)} hours. A newer view counts only for the "
                    "share that is due."
                )
            return
