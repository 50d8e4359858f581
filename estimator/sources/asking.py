"""Asking a query for stretches of time, through its `:since` and `:until`.

The bounds err on the wide side, and rows outside the stretch are dropped afterwards. So `<=`,
BETWEEN, a filter on partitions alone and times in another zone all count each row once.
"""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from estimator.errors import SettingsError
from estimator.periods import Calendar, instant
from estimator.sources.binding import bind
from estimator.sources.fields import Rows, Wanted
from estimator.sources.queries import Query
from estimator.sources.tables import BEGINNING, Span, end_of_time, open_query, query_of, table_rows
from estimator.sources.zones import offsets
from estimator.storage import Database, Sql
from estimator.storage.warehouse import warehouse_of
from estimator.wording import moment

# The events of some rows that lie in the spans, and perhaps those that have no time.
Select = Callable[[Rows, Sequence[Span], bool], Sql]


class _Answer(NamedTuple):
    """Has every row from `start` up to `end`."""

    start: datetime
    end: datetime
    rows: Rows
    is_empty: bool


def select_spans(
    database: Database,
    wanted: Wanted,
    calendar: Calendar,
    spans: Sequence[Span],
    timeless: bool,
    select: Select,
) -> Sql:
    query = query_of(database, wanted.location, wanted.section, wanted.fields)
    if not (query and query.parameters):
        return select(table_rows(database, wanted), spans, timeless)
    known: dict[Wanted, _Asker] = database.connection.info.setdefault(__name__, {})
    if wanted not in known:
        known[wanted] = _Asker(database, wanted, calendar, query)
    asker, now = known[wanted], datetime.now(UTC)
    # The future is not worth a scan of its own.
    closed = [(start or BEGINNING, end or asker.last) for start, end in spans if end or not start]
    closed += [(start, asker.last) for start, end in spans if start and not end and start < now]
    answers = [(asker.answer(batch, select), batch) for batch in asker.batches(closed)]
    # A row with no time may be in any answer or none, so only a whole reading reports it.
    selects = [
        select(answer.rows, batch, timeless and batch[0][0] == BEGINNING)
        for answer, batch in [each for each in answers if not each[0].is_empty] or answers[:1]
    ] or [select(asker.answer([(BEGINNING, BEGINNING)], select).rows, [], False)]
    pieces = (f"SELECT * FROM (\n{each}\n) AS answer" for each in selects)
    return Sql("\nUNION ALL\n".join(pieces)) if selects[1:] else selects[0]


class _Asker:
    def __init__(self, database: Database, wanted: Wanted, calendar: Calendar, query: Query):
        self._database, self._wanted = database, wanted
        self._calendar, self._query = calendar, query
        self._warehouse = warehouse_of(database)
        self._answers: list[_Answer] = []
        self.last = end_of_time()
        # The query may compare the bounds with times in UTC, or with those on its zone's clocks.
        zones = {wanted.zone} if wanted.needs_hours else {wanted.zone, wanted.day_zone}
        shifts = [timedelta(), *(timedelta(seconds=o.seconds) for z in zones for o in offsets(z))]
        self._east = max(shifts)
        # Likewise its buckets may follow either clock, and the last must be whole.
        bucket = calendar.length * (query.is_grouped and any(shifts))
        # SQLite compares times as text, whose spelling matters from the hour on.
        slack = timedelta(days=bool(self._warehouse and self._warehouse.backend == "sqlite"))
        self._before = query.shortfall[0] - min(shifts) + slack
        self._after = query.shortfall[1] + max(self._east, bucket) + slack

    def batches(
        self, spans: Sequence[tuple[datetime, datetime]]
    ) -> list[list[tuple[datetime, datetime]]]:
        """Spans whose bounds would meet share a query."""
        batches: list[list[tuple[datetime, datetime]]] = []
        is_open = len(set(self._query.parameters)) < 2
        for start, end in sorted(span for span in spans if span[0] < span[1]):
            if batches and (is_open or start - self._before <= batches[-1][-1][1] + self._after):
                batches[-1].append((start, end))
            else:
                batches.append([(start, end)])
        return batches

    def answer(self, batch: Sequence[tuple[datetime, datetime]], select: Select) -> _Answer:
        start, end = batch[0][0], max(end for _, end in batch)
        # A warehouse's rows are here already. Another engine would run the wider query again.
        for answer in self._answers if self._warehouse else ():
            if answer.start <= start and end <= answer.end:
                return answer
        since = max(start - self._before, BEGINNING).astimezone(UTC)
        statement = self._query.between(since, max(end + self._after, since).astimezone(UTC))
        relation, is_empty = open_query(self._database, self._wanted, statement)
        rows = bind(self._database, relation, self._wanted)
        if not is_empty and (self._warehouse or not self._answers):
            self._refuse_cut_buckets(rows, since, select)
        self._answers.append(_Answer(start, end, rows, is_empty))
        return self._answers[-1]

    def _refuse_cut_buckets(self, rows: Rows, since: datetime, select: Select) -> None:
        """A sum that depends on the bounds would change with each run, and seem to lose rows."""
        query, section, calendar = self._query, self._wanted.section, self._calendar
        if not (query.is_grouped and "since" in query.parameters and "views" in rows.fields):
            return
        first = calendar.start(calendar.period_at(since - self._east))
        if since == BEGINNING:  # only `:since AS time` puts rows there
            first = BEGINNING + timedelta(days=1)
        events = select(rows, [(None, first)], False)
        for row in self._database.rows(Sql(f"SELECT seconds FROM ({events}) AS events LIMIT 1")):
            asked, given = (moment(at, calendar.zone) for at in (since, instant(row.seconds)))
            raise SettingsError(
                f"With :since at {asked}, {section}.query gave a sum for {given}, which may be "
                "only a part of one. Group by the rows' own time, cut to a period or less in the "
                "bandit's timezone, and compare that same column with :since and :until."
            )
