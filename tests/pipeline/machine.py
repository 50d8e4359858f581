"""A source that changes at random, beside a plain record of every event that should count."""

import os
import random
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from itertools import count as numbers
from itertools import pairwise, product
from typing import NamedTuple

import pytest

from estimator.errors import EstimatorError, HeldError
from estimator.pipeline import (
    RUN,
    Reread,
    advance,
    perform,
    prune_history,
    publish,
    reconcile,
    roll_up,
)
from estimator.storage import Database
from tests.pipeline import reference
from tests.pipeline.reference import HOUR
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


class Row(NamedTuple):
    time: datetime
    slot: str
    arm: str
    views: int
    clicks: int
    id: str


def impressions(rows, window):
    """One row for each view that no other of its id shortly precedes."""
    by_id = defaultdict(list)
    for row in rows:
        by_id[row.slot, row.arm, row.id].append(row)
    for same in by_id.values():
        viewed = sorted({row.time for row in same if row.views})
        for before, time in pairwise([None, *viewed]):
            if before is None or time - before > window:
                clicked = any(row.clicks and abs(row.time - time) <= window for row in same)
                yield time, same[0].slot, same[0].arm, 1, int(clicked)


def hour_number(row):
    return (row.time - hour(0)) // HOUR


class Machine:
    """`truth` has every event that ever happened, by number, whatever became of the source.

    A file is a list of such numbers, and a table holds those of all the files. Two producers
    share every cell. Their rows are "reports" by the hour, single events timed in "seconds" or
    "microseconds", or "impressions" with ids.
    """

    def __init__(self, project, seed, *, table, style, method):
        self.project, self.random = project, random.Random(seed)
        self.table, self.style, self.method = table, style, method
        self.impression = style == "impressions"
        self.names = (f"events/{number:04}.csv" for number in numbers())
        self.truth, self.producer, self.files, self.log = [], [], {}, []
        self.sealed = set()  # hours that have lost rows, and so take no corrections
        self.newest, self.as_of, self.clock = 0, hour(0), numbers(1_700_000_000)
        self.discount, self.may_purge = 0.9, seed % 3
        self.configure(project)
        for _ in range(2):
            self.new_rows()

    def configure(self, project):
        source = dict(TABLE, look_back="6h") if self.table else {}
        if self.impression:
            source |= {"impression": "id", "click_window": "3h"}
        model = {"method": self.method, "discount": self.discount}
        project.configure(source, model=model, checks={"click_feed": False})

    def happen(self, producer, rows):
        self.truth += rows
        self.producer += [producer] * len(rows)
        return list(range(len(self.truth) - len(rows), len(self.truth)))

    def make(self, producer, hours):
        chance, rows = self.random, []
        for at, slot, arm in product(hours, "xy", "abc"):
            if self.style == "reports":
                sizes = chance.randint(200, 5000), chance.randint(0, 90)
                rows.append(Row(hour(at), slot, arm, *sizes, ""))
                continue
            for _ in range(chance.randint(2, 7)):
                second = chance.uniform(0, 3599)
                time = hour(at) + timedelta(
                    seconds=int(second) if self.style == "seconds" else second
                )
                clicked = int(chance.random() < 0.2)
                rows.append(Row(time, slot, arm, 1, clicked, f"id{len(self.truth) + len(rows)}"))
        return self.happen(producer, sorted(rows))

    def put(self, files):
        """Write each file with the rows as they now are, or delete it if it is None."""
        for name, held in files.items():
            if held is None:
                del self.files[name]
            else:
                self.files[name] = held
            if self.table:
                continue
            if held is None:
                (self.project.folder / name).unlink()
            else:
                path = self.project.write(name, [self.truth[number] for number in held], HEADER)
                os.utime(path, (written := next(self.clock), written))
        if self.table:
            self.project.sql("DROP TABLE IF EXISTS events")
            self.project.load([self.truth[n] for n in self.present()], columns=TABLE_COLUMNS)

    def present(self):
        return sorted({number for held in self.files.values() for number in held})

    def is_open(self, at):
        reach = 8 if self.impression else 0
        return not any(abs(at - sealed) <= reach for sealed in self.sealed)

    def changeable(self):
        return [n for n in self.present() if self.is_open(hour_number(self.truth[n]))]

    def some_file(self):
        return self.random.choice([name for name, held in self.files.items() if held] or [None])

    def lose(self, files):
        """Rows leave the source, once they have been counted."""
        self.sync()
        for name, held in files.items():
            gone = set(self.files.get(name, ())) - set(held or ())
            self.sealed |= {hour_number(self.truth[number]) for number in gone}
        self.put(files)

    # What happens to the source.

    def next_hours(self):
        first = self.newest + self.random.choice([0, 0, 0, 3])
        self.newest = first + self.random.randint(1, 3)
        return range(first, self.newest)

    def new_rows(self):
        hours = self.next_hours()
        self.put({next(self.names): self.make(producer, hours) for producer in ("eu", "us")})

    def late_rows(self):
        """Of a producer of their own. A new file adds even to an hour that has lost rows."""
        at = self.random.randrange(self.newest)
        if self.is_open(at):
            name = self.random.choice([next(self.names), list(self.files)[-1]])
        elif self.table or self.impression:
            return
        else:
            name = next(self.names)
        if self.style == "reports":
            name = next(self.names)
        self.put({name: self.files.get(name, []) + self.make(len(self.truth), [at])})

    def late_clicks(self):
        views = [self.truth[n] for n in self.changeable() if self.truth[n].views]
        if self.impression and views:
            delay = timedelta(seconds=self.random.uniform(0, 14_000))
            chosen = self.random.sample(views, min(len(views), 4))
            # Without purges, some are views again, on either side of the window.
            again = int(not self.may_purge and self.random.random() < 0.5)
            rows = [row._replace(time=row.time + delay, views=again, clicks=1) for row in chosen]
            self.put({next(self.names): self.happen("clicks", rows)})

    def corrected_row(self, among):
        number = self.random.choice(among)
        row = self.truth[number]
        if self.style == "reports":
            self.truth[number] = row._replace(views=row.views + 3, clicks=row.clicks // 2)
        elif row.views:
            self.truth[number] = row._replace(clicks=1 - row.clicks)
        return number

    def correct(self):
        if among := self.changeable():
            number = self.corrected_row(among)
            self.put({name: held for name, held in self.files.items() if number in held})

    def export_again(self):
        """A correction under a new name. The older file stays, or not."""
        name = self.some_file()
        if name and (among := sorted(set(self.files[name]) & set(self.changeable()))):
            if not self.impression:
                self.corrected_row(among)
            self.put({next(self.names): self.files[name]})
            if self.random.random() < 0.5:
                self.put({name: None})

    def overlap(self):
        """A producer exports its last few hours, and some new ones."""
        producer = self.random.choice(["eu", "us"])
        since = hour(self.newest - self.random.choice([1, 1.5, 2, 3.5]))
        held = [n for n in self.present() if self.producer[n] == producer]
        held = [n for n in held if self.truth[n].time >= since]
        self.put({next(self.names): held + self.make(producer, self.next_hours())})

    def overwrite(self):
        """One name holds each new batch in turn, perhaps with the end of the one before."""
        if self.may_purge:
            name = "events/latest.csv"
            tail = self.files.get(name, [])[
                -self.random.choice([6, 12] if self.style == "reports" else [12, 20]) :
            ]
            held = (tail if self.random.random() < 0.5 else []) + self.make("eu", self.next_hours())
            self.lose({name: held})

    def write_slowly(self):
        """A run meets a file that is half written, or a table that is half loaded."""
        self.sync()
        before, name = self.project.counts(), self.some_file()
        whole = dict(self.files) if self.table else {name: self.files[name]} if name else {}
        kept = self.random.choice([0, 0.3, 0.6])
        if self.table:
            order = self.random.choice([lambda n: self.truth[n], lambda n: self.truth[n].arm])
            loaded = set(sorted(self.present(), key=order)[: int(kept * len(self.present()))])
            self.put({name: [n for n in held if n in loaded] for name, held in whole.items()})
        else:
            self.put({name: held[: int(kept * len(held))] for name, held in whole.items()})
        self.run_only()
        self.sync()
        during = self.project.counts()
        if not self.impression:
            assert all(cell[0] <= before[key][0] for key, cell in during.items() if key in before)
        views = [sum(cell[0] for cell in counts.values()) for counts in (before, during)]
        assert views[1] >= 0.95 * views[0]
        self.put(whole)
        self.sync()

    def rename(self):
        if old := self.some_file():
            self.put({next(self.names): self.files[old], old: None})

    def compact(self):
        olds = self.random.sample(list(self.files), min(len(self.files), 3))
        held = sorted({number for name in olds for number in self.files[name]})
        self.random.shuffle(held)
        pieces = self.random.randint(1, 3)
        # Reports are split by arm, and events anyhow.
        dealt = {n: ord(self.truth[n].arm) if self.style == "reports" else n for n in held}
        for piece in range(pieces):
            self.put({next(self.names): [n for n in held if dealt[n] % pieces == piece]})
            if self.random.random() < 0.2:
                self.run_only()
        for name in olds:
            if self.random.random() < 0.4:
                self.run_only()
            self.put({name: None})
        self.sync()

    def purge(self):
        """The oldest rows go, or all but the clicked ones, or one arm's, or one file."""
        cut = hour(self.random.uniform(0, self.newest - 2))
        kinds = [lambda row: True, lambda row: row.clicks != 1, lambda row: row.arm == "a"]
        goes = self.random.choice(kinds)
        if not self.may_purge or len(self.files) < 4:
            return
        if not self.table and self.random.random() < 0.5:
            self.lose({self.random.choice(list(self.files)): None})
            return
        gone = {n for n in self.present() if self.truth[n].time < cut and goes(self.truth[n])}
        # A sliver would be a correction, so each file loses much of an hour or none of it.
        groups = [self.present()] if self.table else self.files.values()
        views = Counter()
        for row in self.truth:
            views[hour_number(row)] += row.views
        for held in groups:
            lost = Counter()
            for number in gone.intersection(held):
                lost[hour_number(self.truth[number])] += self.truth[number].views
            slight = {at for at in lost if lost[at] <= max(0.1 * views[at], 1)}
            gone -= {n for n in held if hour_number(self.truth[n]) in slight}
        if not self.impression or goes is kinds[0]:
            self.lose(
                {
                    name: sorted(set(held) - gone)
                    for name, held in self.files.items()
                    if gone & set(held)
                }
            )

    def reload(self):
        """Every row is back, in one file."""
        if self.sealed:
            self.put(dict.fromkeys(self.files) | {next(self.names): list(range(len(self.truth)))})
            self.sync()
            assert self.project.sql("SELECT period FROM bandit.parts WHERE purged") == []
            self.sealed = set()

    # What the user does.

    def perform(self, steps, **options):
        with suppress(HeldError):
            perform(self.project.settings, steps, **options)

    def change_discount(self):
        self.discount = self.random.choice([1.0, 0.97, 0.5])
        self.configure(self.project)

    def run_only(self):
        self.perform(RUN)

    def sync(self):
        self.perform([reconcile])

    def run_until(self):
        until = hour(self.random.randint(self.newest - 8, self.newest + 3))
        self.as_of = max(self.as_of, until)
        self.perform(RUN, until=until)

    def some_steps(self):
        self.perform(self.random.choices([roll_up, advance, publish, prune_history], k=2))

    def restate(self):
        since = self.random.choice([None, hour(self.random.randint(0, self.newest))])
        self.perform([lambda job: roll_up(job, Reread(since)), publish])

    def fail(self):
        with failing_after(self.random.randint(1, 80)), suppress(EstimatorError):
            self.project.run()

    def step(self):
        actions = [self.new_rows, self.late_rows, self.late_clicks, self.correct, self.purge]
        actions += [self.write_slowly, self.purge, self.reload, self.change_discount]
        actions += [self.run_until, self.some_steps, self.restate, self.run_only, self.fail]
        actions += [self.check_counts] * 2
        if not self.table:
            actions += [self.rename, self.compact, self.export_again, self.overlap, self.overwrite]
        action = self.random.choice(actions)
        self.log.append(action.__name__)
        action()

    def events(self):
        if self.impression:
            return list(impressions(self.truth, timedelta(hours=3)))
        return [row[:5] for row in self.truth]

    def check_counts(self):
        self.sync()
        assert self.project.counts() == reference.count(self.events())

    def check(self):
        """New rows end any hold, so this must publish."""
        self.sync()
        self.newest = max(self.newest, *(hour_number(row) + 1 for row in self.truth))
        self.new_rows()
        perform(self.project.settings, [reconcile, publish])
        ((as_of,),) = set(self.project.rows("posterior", "as_of"))
        assert as_of >= max(self.as_of, hour(self.newest))
        self.as_of = as_of
        reference.assert_sums(self.project, reference.count(self.events(), as_of))
        reference.assert_tiled(
            self.project.rows("allocation", "slot", "position", "share_from", "share_to")
        )

    def assert_equals_a_rebuild(self, folder):
        clean = Project(folder)
        clean.write("events/all.csv", self.truth, HEADER)
        self.table = False
        self.configure(clean)
        clean.run(until=self.as_of)
        assert clean.counts() == self.project.counts()
        for column in ("alpha", "gamma"):
            assert self.project.posterior(column) == pytest.approx(
                clean.posterior(column), rel=1e-9
            )
