"""The ledger: what each file, or the table, held in each period when it was last read."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct, field, structs

from estimator.storage import Database, Sql

CHECKSUM_MODULUS = 2**31 - 1
_TIMELESS = -(2**62)  # stands for a NULL period, so that engines can join on equality


class Part(Struct, frozen=True):
    """One file's rows in one period. A table's file is ""; rows with no time have no period."""

    file: str
    period: int | None
    rows_read: int
    checksum: int
    first_event: float | None
    last_event: float | None
    purged: bool = False

    @property
    def key(self) -> tuple[str, int | None]:
        return self.file, self.period

    @property
    def span(self) -> tuple[float, float]:
        return self.first_event or 0.0, self.last_event or 0.0

    def same_rows(self, other: "Part | None") -> bool:
        return other is not None and (self.rows_read, self.checksum) == (
            other.rows_read,
            other.checksum,
        )

    def __add__(self, other: "Part") -> "Part":
        return structs.replace(
            self,
            rows_read=self.rows_read + other.rows_read,
            checksum=(self.checksum + other.checksum) % CHECKSUM_MODULUS,
            first_event=None if self.first_event is None else min(self.span[0], other.span[0]),
            last_event=None if self.last_event is None else max(self.span[1], other.span[1]),
        )


class Rejection(Struct, frozen=True):
    file: str
    period: int | None
    reason: str
    rows_rejected: int
    views: float
    rows_without_views: int
    example: str


class LedgerChange(Struct):
    stale: list[Part] = field(default_factory=list)  # to forget, with their rejections
    parts: list[Part] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)


def read_parts(database: Database, **which: object) -> list[Part]:
    return [Part(**row._asdict()) for row in database.rows("ledger/parts", **which)]


def by_period(parts: Iterable[Part]) -> defaultdict[int, list[Part]]:
    grouped = defaultdict(list)
    for part in parts:
        if part.period is not None:
            grouped[part.period].append(part)
    return grouped


def record(database: Database, change: LedgerChange) -> None:
    if change.stale:
        database.execute("ledger/create_stale_parts")
        keys = [{"file": part.file, "period": part.period} for part in change.stale]
        database.insert_rows(Sql("stale_parts"), keys)
        for table in ("parts", "rejections"):
            database.execute("ledger/forget_parts", table=database.table(table), timeless=_TIMELESS)
        database.execute("storage/drop", table=Sql("stale_parts"))
    for table, rows in (("parts", change.parts), ("rejections", change.rejections)):
        database.insert_rows(database.table(table), [structs.asdict(row) for row in rows])


def spans(numbers: Collection[int], most: int = 20) -> list[tuple[int, int]]:
    """Closed ranges that cover the numbers. Past `most` ranges, the narrowest gaps are bridged."""
    ordered = sorted(numbers)
    gaps = [at for at in range(1, len(ordered)) if ordered[at] > ordered[at - 1] + 1]
    cuts = sorted(sorted(gaps, key=lambda at: ordered[at - 1] - ordered[at])[: most - 1])
    edges = zip([0, *cuts], [*cuts, len(ordered)], strict=True)
    return [(ordered[start], ordered[end - 1]) for start, end in edges if ordered]
