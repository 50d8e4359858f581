"""The calendar: periods are half-open, counted from local midnight, and numbered in a row.

Engines never see a time zone here. They group events by *tick*, a fixed length of real time that
never straddles a period's edge, and this module says which period each tick is in.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from math import ceil, gcd
from zoneinfo import ZoneInfo

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def instant(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


@dataclass(frozen=True)
class Calendar:
    length: timedelta
    zone: ZoneInfo

    @cached_property
    def _seconds(self) -> int:
        return int(self.length.total_seconds())

    def _offset(self, seconds: float) -> int:
        offset = instant(seconds).astimezone(self.zone).utcoffset() or timedelta()
        return int(offset.total_seconds())

    @cached_property
    def _offsets(self) -> list[int]:
        """The zone's UTC offsets from 2000 to 2040, sampled twice a month."""
        return sorted({self._offset(day * 86_400) for day in range(10_957, 25_567, 15)})

    @cached_property
    def tick_seconds(self) -> int:
        return gcd(self._seconds, *(offset - self._offsets[0] for offset in self._offsets))

    @cached_property
    def tick_shift(self) -> int:
        """An event's tick is floor((epoch seconds + tick_shift) / tick_seconds)."""
        return self._offsets[0] % self.tick_seconds

    @property
    def ticks_are_periods(self) -> bool:
        """False where a clock change makes some periods longer or shorter."""
        return self.tick_seconds == self._seconds

    def _tick_start(self, tick: int) -> int:
        return tick * self.tick_seconds - self.tick_shift

    def _wall_period(self, tick: int) -> int:
        start = self._tick_start(tick)
        return (start + self._offset(start)) // self._seconds

    def period_of_tick(self, tick: int) -> int:
        if self.ticks_are_periods:
            return tick
        if not instant(self._tick_start(tick)).astimezone(self.zone).fold:
            return self._wall_period(tick)
        # The clock was put back. A period that has begun does not give way to an earlier one.
        return max(self._wall_period(tick), self.period_of_tick(tick - 1))

    def _tick_at(self, moment: datetime) -> int:
        return int((moment.timestamp() + self.tick_shift) // self.tick_seconds)

    def period_at(self, moment: datetime) -> int:
        return self.period_of_tick(self._tick_at(moment))

    def start(self, period: int) -> datetime:
        """When `period` begins, which is when the one before it ends."""
        if self.ticks_are_periods:
            return instant(self._tick_start(period))
        tick = (period * self._seconds - self._offsets[-1] + self.tick_shift) // self.tick_seconds
        while self.period_of_tick(tick) < period:
            tick += 1
        return instant(self._tick_start(tick))

    def ticks(self, first: int, last: int) -> tuple[int, int]:
        """The first and last tick of a range of periods."""
        start, end = (self._tick_at(self.start(period)) for period in (first, last + 1))
        return start, end - 1

    def localise(self, moment: datetime) -> datetime:
        """A time that names no zone is in the calendar's."""
        return moment if moment.tzinfo else moment.replace(tzinfo=self.zone)

    def periods_in(self, length: timedelta) -> int:
        return ceil(length / self.length)
