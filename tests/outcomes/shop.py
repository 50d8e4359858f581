"""A site with views, orders and clicks apart, and what their counts should be, in plain Python."""

from collections import defaultdict
from datetime import timedelta
from math import log

import pytest

from tests.project import hour

COLUMNS = {
    "views": {"ts": "TIMESTAMPTZ", "request": "TEXT", "slot": "TEXT", "arm": "TEXT"},
    "orders": {"ts": "TIMESTAMPTZ", "request": "TEXT", "id": "TEXT", "amount": "FLOAT8"},
    "clicks": {"ts": "TIMESTAMPTZ", "request": "TEXT"},
}


class Shop:
    """Rows start with their time in hours. A batch is a file, or some rows of a table."""

    def __init__(self, project, form):
        self.project, self.form = project, form
        self.batches = {name: {} for name in COLUMNS}
        for name in COLUMNS:
            self._load(name)
        self.configure()

    def place(self, name):
        return {"path": f"{name}/*.csv"} if self.form == "files" else {"path": None, "table": name}

    def configure(self, source=None, clicks=False, checks=None, **outcomes):
        mapped = {"time": "ts", "impression": "request"}
        sections = {"outcomes": self.place("orders") | mapped | {"reward": "amount"} | outcomes}
        if clicks:
            sections["clicks"] = self.place("clicks") | mapped
        views = {"views": None, "clicks": None, "impression": "request", "look_back": "9d"}
        source = self.place("views") | views | (source or {})
        model = {"method": "textbook"}  # the quickest, since these tests are about counts
        if sections["outcomes"]["reward"]:
            model["family"] = "normal_unknown_variance"
        self.project.configure(source, model=model, checks=checks or {}, **sections)

    def put(self, name, batch, rows):
        """Add or replace a batch. None removes it."""
        self.batches[name].pop(batch, None)
        if rows is not None:
            self.batches[name][batch] = list(rows)
        if self.form == "table":
            self.project.sql(f"DELETE FROM {name}")
            self._load(name)
        elif rows is None:
            (self.project.folder / name / f"{batch}.csv").unlink()
        else:
            self.project.write(f"{name}/{batch}.csv", _timed(rows), COLUMNS[name])

    def rows(self, name):
        return [row for rows in self.batches[name].values() for row in rows]

    def _load(self, name):
        if self.form == "table":
            columns = ", ".join(f"{column} {kind}" for column, kind in COLUMNS[name].items())
            self.project.load(_timed(self.rows(name)), name, columns)

    def run(self, until=None):
        return self.project.run(until=None if until is None else hour(until))

    def earned(self):
        """`counts.clicks` by (hour, arm), where it is not 0."""
        counts = self.project.counts().items()
        return {(_hours(key[0]), key[2]): cell[1] for key, cell in counts if cell[1]}

    def stored(self):
        sums = "views, clicks, outcomes, log_values, log_squares, refunded, early_clicks, spread"
        cells = self.project.sql(f"SELECT period, slot, arm, {sums} FROM bandit.cells")
        ages = self.project.sql(
            "SELECT period, slot, arm, age, outcomes, clicks FROM bandit.outcome_ages"
        )
        first = self.project.settings.calendar.period_at(hour(0))
        return (
            {(row[0] - first, *row[1:3]): [x or 0 for x in row[3:]] for row in cells},
            {(row[0] - first, *row[1:4]): list(row[4:]) for row in ages},
        )

    def expected(self, window, until, by_id):
        """As `stored`, where each request has one view and ids repeat only in exact copies."""
        views = {request: (at, slot, arm) for at, request, slot, arm in self.rows("views")}
        cells, ages = defaultdict(lambda: [0] * 8), defaultdict(lambda: [0, 0])
        totals = defaultdict(float)
        for at, slot, arm in views.values():
            cells[int(at), slot, arm][0] += 1

        def matched(rows):
            for at, request, *rest in rows:
                if request in views and at < until and 0 <= at - views[request][0] <= window:
                    seen, slot, arm = views[request]
                    yield (int(seen), slot, arm), int(at) - int(seen), request, *rest

        orders = self.rows("orders")
        for cell, age, request, _, amount in matched(set(orders) if by_id else orders):
            logged = log(amount) if amount > 0 else 0
            terms = [0, amount, amount > 0, logged, logged**2, max(-amount, 0), 0, 0]
            cells[cell] = [sum(pair) for pair in zip(cells[cell], terms, strict=True)]
            ages[*cell, age][0] += amount > 0
            ages[*cell, age][1] += amount
            totals[cell, request] += amount
        for cell, *_ in matched(self.rows("clicks")):
            cells[cell][6] += 1
        for cell, sums in cells.items():
            squares = sum(total**2 for key, total in totals.items() if key[0] == cell)
            sums[7] = squares - sums[1] ** 2 / sums[0]
        return tuple(
            {key: pytest.approx(sums, abs=1e-6) for key, sums in table.items()}
            for table in (cells, ages)
        )


def _timed(rows):
    return [(hour(at) if isinstance(at, int | float) else at, *rest) for at, *rest in rows]


def _hours(moment):
    return (moment - hour(0)) / timedelta(hours=1)
