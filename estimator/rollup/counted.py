"""What the table `periods` says of the counts."""

from sqlalchemy import TableClause, func, select

from estimator.storage import Database


def _periods(database: Database) -> TableClause:
    return database.core("periods", "period", "views", "clicks")


def oldest_period(database: Database) -> int | None:
    oldest: int | None = database.row(select(func.min(_periods(database).c.period)))[0]
    return oldest


def newest_period(database: Database, before: int) -> int | None:
    period = _periods(database).c.period
    newest: int | None = database.row(select(func.max(period)).where(period < before))[0]
    return newest


def newest_totals(
    database: Database, before: int, most: int, measure: str = "clicks"
) -> list[tuple[int, int, float]]:
    """Period, views and the measure, newest first."""
    periods = database.core("periods", "period", "views", measure)
    query = periods.select().where(periods.c.period < before).order_by(periods.c.period.desc())
    return [
        (row.period, row.views, getattr(row, measure) or 0.0)
        for row in database.rows(query.limit(most))
    ]


def views_by_period(database: Database, first: int, last: int) -> dict[int, int]:
    periods = _periods(database)
    query = periods.select().where(periods.c.period.between(first, last))
    return {row.period: row.views for row in database.rows(query)}


def has_a_view(database: Database) -> bool:
    periods = _periods(database)
    return bool(database.rows(periods.select().where(periods.c.views > 0).limit(1)))
