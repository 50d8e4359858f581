"""A source that changes at random, beside a plain record of every event that should count."""

import random
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import count as numbers

import pytest

from estimator.errors import EstimatorError
from estimator.pipeline import Reread, advance, perform, prune_history, publish, reconcile, roll_up
from estimator.storage import Database
from tests.pipeline import reference
from tests.project import COLUMNS, TABLE, Project, hour

TABLE_COLUMNS = "ts TIMESTAMPTZ, slot TEXT, arm TEXT, views BIGINT, clicks BIGINT, id TEXT"
HEADER = (*COLUMNS, "id")


@contextmanager
def failing_after(statements):
    """The statement of that number takes effect, and then the caller sees an error."""
    seen = []

    def wrapped(method):
        def call(database, *arguments, **values):
            result = method(database, *arguments, **values)
            seen.append(arguments[0])
            if len(seen) == statements:
                raise EstimatorError("Injected failure.")
            return result

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("result", "arrow", "insert"):
            patch.setattr(Database, name, wrapped(getattr(Database, name)))
        yield seen


class Machine:
    """Rows are (time, slot, arm, views, clicks, id), in batches; a file holds one batch."""

    def __init__(self, project, seed, *, table, impression, method):
        self.project, self.random = project, random.Random(seed)
        self.table, self.impression, self.method = table, impression, method
        self.names = (f"events/{number:04}.csv" for number in numbers())
        self.ids = (f"id{number}" for number in numbers())
        self.batches, self.purged, self.log = {}, [], []
        self.newest, self.as_of = 0, hour(0)
        self.oldest_open = 0  # nothing changes in or before the period of a purge
        self.discount, self.may_purge = 0.9, seed % 2
        self.configure(project)
        for _ in range(4):
            self.new_rows()

    def configure(self, project):
        source = dict(TABLE, look_back="6h") if self.table else {}
        if self.impression:
            source |= {"impression": "id", "click_window": "3h"}
        model = {"method": self.method, "discount": self.discount}
        project.configure(source, model=model, checks={"click_feed": False})

    def make(self, first, last):
        rows = []
        for _ in range(self.random.randint(3, 9)):
            moment = hour(first) + timedelta(seconds=self.random.uniform(0, 3600 * (last - first)))
            key = moment, self.random.choice("xy"), self.random.choice("abc")
            size = (self.random.randint(1, 50), self.random.randint(0, 5))
            rows.append((*key, *((1, 0) if self.impression else size), next(self.ids)))
        return rows

    def put(self, name, rows):
        self.batches[name] = rows
        self.save(name)

    def save(self, *names):
        if self.table:
            self.project.sql("DROP TABLE IF EXISTS events")
            self.project.load(self.present(), columns=TABLE_COLUMNS)
            return
        for name in names:
            if name in self.batches:
                self.project.write(name, self.batches[name], HEADER)
            else:
                (self.project.folder / name).unlink()

    def present(self):
        return [row for rows in self.batches.values() for row in rows]

    def changeable(self):
        """The spec takes a loss in the earliest period for a purge, so that period is spared."""
        earliest = reference.hour_of(min(row[0] for row in self.present())) + reference.HOUR
        since = max(
            earliest, hour(self.oldest_open + (5 if self.impression else 0) * bool(self.purged))
        )
        return [row for row in self.present() if row[0] >= since]

    # What happens to the source.

    def new_rows(self):
        first = self.newest + self.random.choice([0, 0, 0, 3])
        self.newest = first + self.random.randint(1, 3)
        self.put(next(self.names), self.make(first, self.newest))

    def late_rows(self):
        first = self.random.randint(min(self.oldest_open, self.newest), self.newest)
        self.newest = max(self.newest, first + 2)
        name = self.random.choice([next(self.names), *list(self.batches)[-2:]])
        self.put(
            name, self.batches.get(name, []) + self.make(max(first, self.oldest_open), first + 2)
        )

    def late_clicks(self):
        views = [row for row in self.changeable() if row[3]]
        delay = timedelta(seconds=self.random.uniform(0, 7000))
        chosen = self.random.sample(views, min(len(views), 4))
        if chosen:
            self.put(
                next(self.names), [(row[0] + delay, *row[1:3], 0, 1, row[5]) for row in chosen]
            )

    def redeliver(self):
        if self.impression and (rows := self.changeable()):
            self.put(next(self.names), self.random.sample(rows, min(len(rows), 3)))

    def correct(self):
        if not (rows := self.changeable()):
            return
        row = self.random.choice(rows)
        name = next(name for name, batch in self.batches.items() if row in batch)
        fixes = [[], [(*row[:2], "d", *row[3:])], [(*row[:4], int(not row[4]), row[5])]]
        kept = [other for other in self.batches[name] if other != row]
        self.put(name, kept + self.random.choice(fixes))

    def rename(self):
        self.sync()
        old, new = self.random.choice(list(self.batches)), next(self.names)
        self.batches[new] = self.batches.pop(old)
        self.save(old, new)

    def compact(self):
        self.sync()
        olds = self.random.sample(list(self.batches), min(len(self.batches), 3))
        rows = [row for name in olds for row in self.batches[name]]
        self.random.shuffle(rows)
        halves = self.random.choice([[rows], [rows[::2], rows[1::2]]])
        for half in halves:
            self.put(next(self.names), half)
        for name in olds:
            if self.random.random() < 0.4:
                self.run_only()
            del self.batches[name]
            self.save(name)
        self.sync()

    def purge(self):
        """Tables lose all before a moment, and folders their oldest file."""
        if not self.may_purge or len(self.batches) < 4:
            return
        self.check()
        if self.table:
            times = sorted(row[0] for row in self.present())
            cut = times[self.random.randint(1, len(times) // 3)]
            lost = [row for row in self.present() if row[0] < cut]
            self.batches = {
                name: [row for row in rows if row[0] >= cut] for name, rows in self.batches.items()
            }
            name = None
        else:
            name = min(self.batches, key=lambda name: max(self.batches[name], default=(hour(0),)))
            lost = self.batches.pop(name)
            cut = max(lost, default=(hour(0),))[0]
        self.purged += lost
        self.oldest_open = max(self.oldest_open, (cut - hour(0)) // reference.HOUR + 2)
        self.newest = max(self.newest, self.oldest_open)
        self.save(name)
        self.check()

    # What the user does.

    def change_discount(self):
        self.discount = self.random.choice([1.0, 0.97, 0.5, None])
        self.configure(self.project)

    def run_only(self):
        self.project.run()

    def sync(self):
        perform(self.project.settings, [reconcile])

    def run_until(self):
        until = hour(self.random.randint(self.newest - 8, self.newest + 3))
        self.as_of = max(self.as_of, until)
        self.project.run(until=until)

    def some_steps(self):
        steps = [roll_up, advance, publish, prune_history]
        perform(self.project.settings, self.random.choices(steps, k=2))

    def restate(self):
        since = self.random.choice([None, hour(self.random.randint(0, self.newest))])
        perform(self.project.settings, [lambda job: roll_up(job, Reread(since)), publish])

    def fail(self):
        with failing_after(self.random.randint(1, 80)), suppress(EstimatorError):
            self.project.run()

    def step(self):
        actions = [self.new_rows, self.late_rows, self.late_clicks, self.correct] * 2
        actions += [self.redeliver, self.purge, self.change_discount, self.run_until]
        actions += [self.some_steps, self.restate, self.run_only, self.fail, self.fail, self.check]
        actions += [] if self.table else [self.rename, self.compact, self.compact]
        action = self.random.choice(actions)
        self.log.append(action.__name__)
        action()

    def events(self):
        rows = self.purged + self.present()
        return reference.impressions_as_rows(rows) if self.impression else [r[:5] for r in rows]

    def check(self):
        perform(self.project.settings, [reconcile, publish])
        ((as_of,),) = set(self.project.rows("posterior", "as_of"))
        newest = reference.hour_of(max(row[0] for row in self.events()))
        assert as_of >= max(self.as_of, newest + reference.HOUR)
        self.as_of = as_of
        reference.assert_sums(self.project, reference.count(self.events(), as_of))
        reference.assert_tiled(
            self.project.rows("allocation", "slot", "position", "share_from", "share_to")
        )

    def assert_equals_a_rebuild(self, folder):
        clean = Project(folder)
        clean.write("events/all.csv", self.purged + self.present(), HEADER)
        ((self.discount,),) = set(self.project.rows("posterior", "discount"))
        self.table = False
        self.configure(clean)
        clean.run(until=self.as_of)
        assert clean.counts() == self.project.counts()
        for column in ("alpha", "gamma"):
            assert self.project.posterior(column) == pytest.approx(
                clean.posterior(column), rel=1e-9
            )
