"""Lengths of time as the settings spell them: "15m", "1h", "3d"."""

import re
from datetime import timedelta

from estimator.errors import SettingsError

_UNIT_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}
_LONGEST = timedelta(days=365_000)  # counted back from any event, it stays within the calendar
_SPELLING = re.compile(
    r"(\d{1,6}(?:\.\d+)?)\s*(w|weeks?|d|days?|h|hours?|m|min|minutes?|s|seconds?)", re.IGNORECASE
)


def parse_duration(text: str, setting: str) -> timedelta:
    match = _SPELLING.fullmatch(text.strip())
    if not match:
        raise SettingsError(
            f'{setting} = "{text}" is not a length of time. Write it like "15m", "1h" or "3d".'
        )
    length = timedelta(seconds=float(match[1]) * _UNIT_SECONDS[match[2][0].lower()])
    if length > _LONGEST:
        raise SettingsError(f'{setting} = "{text}" is too long. Set at most "{_LONGEST.days}d".')
    return length
