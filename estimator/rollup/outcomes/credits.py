"""Summing the outcomes that have a view into `cells` and `outcome_ages`."""

from sqlalchemy import func, select

from estimator.rollup.outcomes.intake import rows_of
from estimator.rollup.outcomes.work import Work
from estimator.settings.durations import parse_duration
from estimator.storage import Sql

_CELL = ("period", "slot", "arm", "position", "repeat", "holdout")
_AGE = ("period", "slot", "arm", "age")
_CREDITED = Sql("credited")


def credit(work: Work, section: str) -> set[int]:
    """Returns the periods whose cells changed."""
    database, settings, reading = work.database, work.settings, work.reading
    rows, reach = settings.outcome_sections[section], work.reach(section)
    recounted = reading.changed | reading.renewed
    changes = database.core(Sql("outcome_changes"), "section", "period").c
    extent = select(func.min(changes.period), func.max(changes.period))
    oldest, newest = list(database.row(extent.where(changes.section == section)))
    ends = [*recounted, *([] if oldest is None else [oldest - reach, newest + work.lead])]
    if not ends:
        return set()
    span = {"first": min(ends), "last": max(ends)}
    database.execute(
        "outcomes/credit",
        section=section,
        rows=rows,
        recounted=sorted(recounted),
        before=work.before,
        reach=reach + work.lead,
        window=work.window(section),
        click_window=parse_duration(settings.source.click_window, "").total_seconds(),
        **span,
    )
    is_goal = rows is settings.outcome_feed
    by_age = ["outcomes", "clicks", *(["log_values", "log_squares"] if rows.reward else [])]
    by_cell = [*by_age, *(["refunded", "spread"] if rows.reward else [])]
    by_cell = by_cell if is_goal else ["early_clicks"]
    credited = database.core(_CREDITED, "period", "age").c

    def compare(table: str, key: tuple[str, ...], measures: list[str]) -> None:
        values = {"key": key, "measures": measures, "by_impression": bool(rows.impression)}
        database.execute("outcomes/compare", table=database.table(table), **values, **span)
        database.analyze(_CREDITED, "period", "slot", "arm")

    compare("cells", _CELL, by_cell)
    if changed := {row.period for row in database.rows(select(credited.period).distinct())}:
        database.execute("outcomes/write_cells", measures=by_cell, periods=sorted(changed))
    database.drop(_CREDITED)
    if is_goal:
        compare("outcome_ages", _AGE, by_age)
        (first_arrival,) = database.row(select(func.min(credited.period + credited.age)))
        if first_arrival is not None:
            reading.arrivals.add(first_arrival)
            database.execute("outcomes/write_ages", measures=by_age, **span)
        database.drop(_CREDITED)
    else:
        reading.arrivals |= changed
    _report(work, section)
    for table in ("touched", "credits"):
        database.drop(Sql(table))
    return changed


def _report(work: Work, section: str) -> None:
    found = work.database.row("outcomes/unmatched", section=section)
    window = work.settings.outcome_sections[section].window
    if found.missing:
        work.reading.notes.append(
            f"Found no view for {rows_of(section, found.missing)} in the window of {window} (for "
            f"example {found.example}). Each counts if its view comes."
        )
    if found.shared:
        work.reading.notes.append(
            f"Shared {rows_of(section, found.shared)} among several views with the same "
            f"impression id. To name one view, map slot or arm under [{section}] too."
        )
