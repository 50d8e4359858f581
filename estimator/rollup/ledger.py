"""The ledger: what each file, or the table, held in each period when it was last read."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from msgspec import Struct, structs
from sqlalchemy import func

from estimator.rollup.samples import Sample
from estimator.storage import Database, Sql

CHECKSUM_MODULUS = 2**31 - 1
_TIMELESS = -(2**62)  # stands for a NULL period, so that engines can join on equality

PartKey = tuple[str, int | None]


@dataclass(eq=False)
class Part:
    """One file's rows in one period. A table's file is ""; rows with no time have no period.

    The migrations explain each field. The checksum rests on the engine's own hash, which may
    change, so equal checksums spare work and unequal ones prove nothing.
    """

    file: str
    period: int | None
    rows_read: int
    checksum: int
    first_event: float
    last_event: float
    views: float | None
    clicks: float | None
    most_views: float | None = None
    written: float | None = None
    purged: bool = False
    repeated: bool = False
    heirs: frozenset[str] = frozenset()
    copiers: frozenset[str] = frozenset()  # those heirs that correct none of its rows
    sample: str | None = None

    @property
    def key(self) -> PartKey:
        return self.file, self.period

    @property
    def content(self) -> tuple[int, int]:
        return self.rows_read, self.checksum

    @property
    def shape(self) -> tuple[int, float, float]:
        """To the second, since a copy in another format may have lost the fractions."""
        return self.rows_read, self.first_event // 1, self.last_event // 1

    @cached_property
    def sampled(self) -> Sample:
        return Sample(self.sample)

    def spans(self, second: float) -> bool:
        return self.first_event // 1 <= second <= self.last_event

    def overlaps(self, other: "Part") -> bool:
        return self.spans(other.first_event) or other.spans(self.first_event)

    def alike(self, other: "Part") -> bool:
        """Whether they hold the same rows, as far as can be told."""
        if self.content == other.content:
            return True
        if (self.shape, self.views, self.clicks) != (other.shape, other.views, other.clicks):
            return False
        return not (self.sample and other.sample) or self.sampled.outline == other.sampled.outline

    def __add__(self, other: "Part") -> "Part":
        known = self.views is not None and other.views is not None
        return replace(
            self,
            rows_read=self.rows_read + other.rows_read,
            checksum=(self.checksum + other.checksum) % CHECKSUM_MODULUS,
            first_event=min(self.first_event, other.first_event),
            last_event=max(self.last_event, other.last_event),
            views=(self.views or 0) + (other.views or 0) if known else None,
            clicks=(self.clicks or 0) + (other.clicks or 0),
            sample=None,
        )

    def as_row(self) -> dict[str, object]:
        row = {name: getattr(self, name) for name in self.__dataclass_fields__}
        del row["copiers"]
        heirs = {file: file not in self.copiers for file in sorted(self.heirs)}
        return row | {"heirs": json.dumps(heirs) if heirs else None}


class Rejection(Struct, frozen=True):
    file: str
    period: int | None
    reason: str
    rows_rejected: int
    views: float
    rows_without_views: int
    example: str


def read_parts(
    database: Database,
    *,
    files: Collection[str] | None = None,
    periods: Collection[int] | None = None,
    since: int | None = None,
) -> list[Part]:
    """Those that some files now hold, those of some periods, those from a period on, or all."""
    table = database.core("parts", *(name for name in Part.__annotations__ if name != "copiers"))
    query, column, parts = table.select(), table.c, []
    if files is not None:
        query = query.where(column.file.in_(files), ~column.purged)
    if periods is not None:
        query = query.where(column.period.in_(periods))
    if since is not None:
        query = query.where((column.period >= since) | column.period.is_(None))
    for row in database.rows(query):
        parts.append(part := Part(**row._asdict()))
        part.first_event, part.last_event = row.first_event or 0.0, row.last_event or 0.0
        part.repeated = bool(row.repeated)
        heirs = json.loads(row.heirs) if row.heirs else {}
        part.heirs = frozenset(heirs)
        part.copiers = frozenset(file for file in heirs if not heirs[file])
    return parts


def by_period(parts: Iterable[Part]) -> defaultdict[int, list[Part]]:
    grouped = defaultdict(list)
    for part in parts:
        if part.period is not None:
            grouped[part.period].append(part)
    return grouped


def extents(parts: Iterable[Part]) -> dict[str, tuple[float, float]]:
    """Each file's first and last event."""
    found: dict[str, tuple[float, float]] = {}
    for part in parts:
        if part.period is not None:
            first, last = found.get(part.file, (part.first_event, part.last_event))
            found[part.file] = min(first, part.first_event), max(last, part.last_event)
    return found


def record_parts(database: Database, before: Iterable[Part], after: Iterable[Part]) -> None:
    rows = [defaultdict[PartKey, list[dict[str, object]]](list) for _ in range(2)]
    for parts, keyed in zip((before, after), rows, strict=True):
        for part in parts:
            keyed[part.key].append(part.as_row())
    old, new = rows
    stale = [key for key in old if old[key] != new.get(key)]
    added = [row for key in new if new[key] != old.get(key) for row in new[key]]
    _replace(database, "parts", stale, added)


def record_rejections(
    database: Database, stale: Collection[PartKey], rejections: list[Rejection]
) -> None:
    _replace(database, "rejections", stale, [structs.asdict(row) for row in rejections])


def _replace(
    database: Database, table: str, stale: Collection[PartKey], rows: list[dict[str, object]]
) -> None:
    if stale:
        listed, stored = Sql("stale_parts"), database.core(table, "file", "period")
        database.execute(Sql(f"CREATE TEMPORARY TABLE {listed} (file TEXT, period BIGINT)"))
        keys = [{"file": file, "period": _TIMELESS if at is None else at} for file, at in stale]
        database.insert_rows(listed, keys)
        key = database.core(listed, "file", "period").c
        period = func.coalesce(stored.c.period, _TIMELESS)
        database.execute(stored.delete().where(stored.c.file == key.file, period == key.period))
        database.drop(listed)
    database.insert_rows(database.table(table), rows)


def spans(numbers: Collection[int], most: int = 20) -> list[tuple[int, int]]:
    """Closed ranges that cover the numbers. Past `most` ranges, the narrowest gaps are bridged."""
    ordered = sorted(numbers)
    gaps = [at for at in range(1, len(ordered)) if ordered[at] > ordered[at - 1] + 1]
    cuts = sorted(sorted(gaps, key=lambda at: ordered[at - 1] - ordered[at])[: most - 1])
    edges = zip([0, *cuts], [*cuts, len(ordered)], strict=True)
    return [(ordered[start], ordered[end - 1]) for start, end in edges if ordered]
