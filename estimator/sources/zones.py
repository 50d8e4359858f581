"""A time zone as a short table.

AT TIME ZONE takes longer than a whole roll-up, and engines differ on an hour that a clock change
repeats.
"""

from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

_FIRST = int(datetime(1995, 1, 1, tzinfo=UTC).timestamp())
_LAST = int(datetime(2050, 1, 1, tzinfo=UTC).timestamp())
_STEP = 7 * 86_400


class Offset(NamedTuple):
    since: int  # seconds on the wall clock
    seconds: int


@cache
def offsets(name: str) -> tuple[Offset, ...]:
    """A wall time that a clock change repeats or skips takes the offset from before the change."""
    zone = ZoneInfo(name)

    def at(moment: int) -> int:
        offset = datetime.fromtimestamp(moment, zone).utcoffset()
        return int(offset.total_seconds()) if offset else 0

    table = [Offset(_FIRST, at(_FIRST))]
    if zone.utcoffset(None) is not None:  # a fixed offset
        return tuple(table)
    for moment in range(_FIRST, _LAST, _STEP):
        before, after = table[-1].seconds, at(moment)
        if after != before:
            low, high = moment - _STEP, moment
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if at(middle) == before else (low, middle)
            table.append(Offset(high + max(before, after), after))
    return tuple(table)
