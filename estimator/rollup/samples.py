"""A few rows of a part, picked by their times so that any file with the same rows picks alike.

Samples outlive their files, so they rest on arithmetic and MD5 alone. Changing the order of
seconds or of rows, here and in sql/rollup/sample.sql, needs a migration that drops them.
"""

from collections.abc import Sequence

import msgspec

SAMPLE_ROWS = 128
RANKS = 2**16

Row = tuple[int, int, int]  # the time in milliseconds, a digest of the ids, and the views
# A row, how often it occurs, its clicks, and whether its second has rows that were left out.
_Entry = tuple[int, int, int, int, float, int]
_Stored = tuple[int, list[_Entry]]  # every second that ranks below the number is listed


def _rank(second: int) -> int:
    """Quarter-hours come first, since reports have no other times. The rest spread evenly."""
    return second * 40503 % RANKS + (RANKS if second % 900 else 0)


def pack(ticks: Sequence[str], below: int = RANKS) -> str:
    """One part's sample, from what the statement picked in each of its ticks."""
    entries = msgspec.json.decode(f"[{','.join(ticks)}]", type=list[_Entry])
    bound = RANKS + below
    if len(entries) >= SAMPLE_ROWS:
        ranks = sorted(_rank(entry[0] // 1000) for entry in entries)
        bound = ranks[SAMPLE_ROWS - 1] + 1
        entries = [entry for entry in entries if _rank(entry[0] // 1000) < bound]
    return msgspec.json.encode((bound, entries)).decode()


class Sample:
    def __init__(self, text: str | None) -> None:
        self._bound, entries = msgspec.json.decode(text or "[0,[]]", type=_Stored)
        self.rows = {entry[:3]: entry[3:5] for entry in entries}
        self.moments: dict[tuple[int, int], list[Row]] = {}
        for row in self.rows:
            self.moments.setdefault(row[:2], []).append(row)
        self.times = {entry[0] for entry in entries}
        self._last = {
            time // 1000: (ids, time, views) for time, ids, views, _, _, more in entries if more
        }

    @property
    def outline(self) -> set[tuple[object, ...]]:
        """The rows, without the fractions of their seconds."""
        return {(row[0] // 1000, *row[1:], clicks) for row, (_, clicks) in self.rows.items()}

    def count(self, row: Row) -> int:
        """The rows with its time and ids, whatever their figures."""
        return sum(self.rows[other][0] for other in self.moments.get(row[:2], ()))

    def knows(self, row: Row) -> bool:
        """Whether the row would be in the sample if the part held it."""
        time, ids, views = row
        last = self._last.get(time // 1000)
        return _rank(time // 1000) < self._bound and (not last or (ids, time, views) <= last)
