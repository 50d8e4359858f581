from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from estimator.periods import Calendar

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
CHANGES = [
    ("UTC", "2024-02-28"),
    ("Asia/Kathmandu", "2024-01-01"),
    ("America/New_York", "2024-03-09"),
    ("America/New_York", "2024-11-02"),
    ("Australia/Lord_Howe", "2024-04-05"),  # by half an hour
    ("America/Havana", "2024-03-09"),  # midnight is skipped
    ("America/Havana", "2024-11-02"),  # midnight comes twice
    ("America/Santiago", "2024-04-05"),  # the day before comes back
]


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@pytest.mark.parametrize("minutes", [15, 45, 60, 120, 360, 1440])
def test_periods_tile_time_and_each_day_starts_one(zone, day, minutes):
    calendar = Calendar(timedelta(minutes=minutes), ZoneInfo(zone))
    start = datetime.fromisoformat(day).replace(tzinfo=UTC)
    newest_date = start.astimezone(calendar.zone).date()
    for step in range(3 * 96):
        moment = start + step * timedelta(minutes=15)
        period = calendar.period_at(moment)
        assert calendar.start(period) <= moment < calendar.start(period + 1)
        if (date := moment.astimezone(calendar.zone).date()) > newest_date:
            newest_date = date
            assert calendar.start(period) == moment


@pytest.mark.parametrize(("day", "hours"), [("2024-03-10", 23), ("2024-11-03", 25)])
def test_a_day_with_a_clock_change_is_one_period(day, hours):
    calendar = Calendar(DAY, ZoneInfo("America/New_York"))
    period = calendar.period_at(calendar.localise(datetime.fromisoformat(day)))
    assert calendar.start(period + 1) - calendar.start(period) == hours * HOUR
