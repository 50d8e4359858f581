"""A section's files as they are now, against those that were last read."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager

from sqlalchemy import func, select

from estimator.rollup import impressions
from estimator.rollup.reading import Request
from estimator.settings import Settings
from estimator.settings.source import is_url
from estimator.sources import SourceFile, file_events, list_files
from estimator.storage import Database, Sql
from estimator.storage.state import read_state

WHOLE_LISTING_EVERY = 24  # runs
_ALWAYS_LISTED = 1000  # files, which take one request
_ENOUGH_TO_SHOW_ORDER = 20
_MARGIN = 100


class Inventory:
    def __init__(
        self, database: Database, settings: Settings, request: Request, section: str = "source"
    ) -> None:
        self._database, self._settings, self._section = database, settings, section
        self._table = "files" if section == "source" else "outcome_files"
        self._owner = {} if section == "source" else {"section": section}
        stored = database.core(self._table, "file", "stamp", "periods", *self._owner)
        owned = (stored.c[column] == value for column, value in self._owner.items())
        rows = database.rows(stored.select().where(*owned))
        self.known = {row.file: row.stamp for row in rows}
        # Of each file of a Delta or Iceberg table, the periods that it holds.
        self.periods = {row.file: set(json.loads(row.periods)) for row in rows if row.periods}
        self.present: dict[str, SourceFile] = {}
        self._list(self._trusted_up_to(request))
        if section == "source":
            database.connection.info[__name__] = self

    def _list(self, after: str | None) -> None:
        location = self._settings.outcome_sections.get(self._section) or self._settings.source
        found = list_files(location.path or "", self._settings.root, self.known, after)
        earlier, self._after = self.present, after
        self.present = {file.name: file for file in found}
        # These may have been fetched.
        self.present |= {f.name: f for f in earlier.values() if _same(f, self.present.get(f.name))}
        self.is_table = found[0].in_table if found else "" in self.known
        self.missing = self.known.keys() - self.present.keys() - ({""} if self.is_table else set())
        self.changed = {
            file.name
            for file in found
            if self.known.get(file.name, "").partition("@")[0] != file.stamp.partition("@")[0]
        }

    def make_sure_of(self, names: Iterable[str]) -> bool:
        """List everything if any of the files was taken on trust. Whether that brings news."""
        if not (self._after and any(name <= self._after for name in names)):
            return False
        before = self.present
        self._list(None)
        return before != self.present

    @property
    def is_partial(self) -> bool:
        return self._after is not None

    def holding(self, periods: Collection[int]) -> list[str]:
        """The files of a table that have rows in any of the periods."""
        return [name for name in self.present if not self.periods[name].isdisjoint(periods)]

    def events(self, engine: Database, names: Iterable[str]) -> AbstractContextManager[Sql]:
        files = [self.present[name] for name in names]
        return file_events(engine, self._settings, files, section=self._section)

    def record(self, read: Collection[str], periods: Mapping[str, set[int]] | None = None) -> None:
        """After reading some files, and for those of a table the `periods` that they hold."""
        self.periods |= periods or {}
        stamps = {name: file.stamp for name, file in self.present.items()}
        stamps |= {"": ""} if self.is_table else {}
        new = [name for name in stamps if name in read or self.known.get(name) != stamps[name]]
        owner = {column: [value] for column, value in self._owner.items()}
        self._database.delete(self._table, file=sorted(self.missing.union(new)), **owner)
        rows = [{"file": name, "stamp": stamps[name], **self._owner} for name in new]
        for row in rows if self.is_table else ():
            row["periods"] = json.dumps(sorted(self.periods.get(row["file"], ())))
        self._database.insert_rows(self._database.table(self._table), rows)

    def _trusted_up_to(self, request: Request) -> str | None:
        """Where the names in a bucket sort by time, those before the look-back seldom change."""
        database, settings, names = self._database, self._settings, sorted(self.known)
        if len(names) <= _ALWAYS_LISTED or not is_url(names[0]):
            return None
        if request.reread or request.judge_again or request.thorough:
            return None
        if read_state(database).revision % WHOLE_LISTING_EVERY == 0:
            return None
        ledger = "parts" if self._section == "source" else "outcome_rows"
        rows = database.core(ledger, "file", "period", *self._owner).c
        due = [rows.period < request.horizon, *(rows[c] == v for c, v in self._owner.items())]
        (newest,) = database.row(select(func.max(rows.period)).where(*due))
        reach = settings.periods_in(settings.source.look_back) + 2 * impressions.reach(settings)
        query = select(rows.file).where(*due, rows.period >= (newest or 0) - reach).distinct()
        recent = {row.file for row in database.rows(query)} & self.known.keys()
        if len(recent) < _ENOUGH_TO_SHOW_ORDER or 2 * (at := names.index(min(recent))) < len(names):
            return None
        return str(names[at - _MARGIN])


def _same(file: SourceFile, other: SourceFile | None) -> bool:
    return other is not None and file.stamp == other.stamp


def files_of_views(database: Database, periods: Collection[int]) -> list[SourceFile]:
    """The files of [source] that have rows in the periods, as this run has found them."""
    inventory: Inventory = database.connection.info[__name__]
    if inventory.is_table:
        return [inventory.present[name] for name in inventory.holding(set(periods))]
    parts = database.core("parts", "file", "period", "purged").c
    query = select(parts.file).where(parts.period.in_(sorted(periods)), ~parts.purged).distinct()
    names = sorted(row.file for row in database.rows(query))
    inventory.make_sure_of(names)
    return [inventory.present[name] for name in names if name in inventory.present]
