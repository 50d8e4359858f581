"""What the steps of one reading of outcomes share."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from estimator.rollup.impressions import widened
from estimator.rollup.ledger import spans
from estimator.rollup.reading import Reading, Request
from estimator.rollup.tallies import shape_of
from estimator.settings import Settings
from estimator.settings.durations import parse_duration
from estimator.sources.tables import EARLIEST, LATEST
from estimator.storage import Database, Sql
from estimator.storage.state import State

CLOCK_SKEW = 600  # seconds by which an outcome may seem to precede its view


@dataclass(frozen=True)
class Work:
    database: Database
    settings: Settings
    request: Request
    state: State
    before: int  # the outcomes of earlier periods count
    reading: Reading

    @cached_property
    def shape(self) -> dict[str, object]:
        return shape_of(self.settings)

    def window(self, section: str) -> float:
        """In seconds."""
        return parse_duration(self.settings.outcome_sections[section].window, "").total_seconds()

    def reach(self, section: str) -> int:
        """How many periods after its view an outcome may come."""
        return self.settings.periods_in(self.settings.outcome_sections[section].window) + 1

    @property
    def lead(self) -> int:
        """How many periods before its view it may."""
        return self.settings.periods_in(f"{CLOCK_SKEW}s")

    def fill(self, table: Sql, engine: Database, query: Sql, columns: str = "") -> None:
        """Add to a table of the bandit's database the result of a query in any."""
        if engine is self.database:
            engine.execute(Sql(f"INSERT INTO {table} {columns} {query}"))
        else:
            self.database.copy_from(engine, query, table)

    def place_ticks(self, table: Sql, *columns: str) -> list[int]:
        """Fill `tick_periods` for some columns of times, since engines know no time zone."""
        database, calendar = self.database, self.settings.calendar
        limits = {"earliest": EARLIEST.timestamp(), "latest": LATEST.timestamp()}
        found = database.rows(
            "outcomes/ticks", table=table, columns=columns, shape=self.shape, **limits
        )
        periods = {row.tick: calendar.period_of_tick(row.tick) for row in found}
        rows = [
            {"tick": tick, "period": period}
            | {"starts": calendar.start(period).timestamp()}
            | {"ends": calendar.start(period + 1).timestamp()}
            for tick, period in periods.items()
        ]
        database.delete(Sql("tick_periods"))
        database.insert_rows(Sql("tick_periods"), rows)
        return sorted(set(periods.values()))

    def revisit(self, section: str) -> None:
        then = self.state.outcomes_before
        first, end = sorted((self.before, self.before if then is None else then))
        self.database.execute(
            "outcomes/revisit",
            section=section,
            before=self.before,
            passed=[(first, end - 1)],
            revision=self.state.revision,
            by_id=self.settings.outcome_sections[section].id is not None,
            reach=self.reach(section),
            after_views=spans(around(self.reading.renewed, self.lead, self.reach(section))),
        )


def around(periods: Collection[int], earlier: int, later: int) -> set[int]:
    """The periods from `earlier` before any of these to `later` after it."""
    half = (earlier + later + 1) // 2
    return widened({period + later - half for period in periods}, half)
