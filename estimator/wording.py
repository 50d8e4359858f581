"""Numbers, times and names as they read in a sentence."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from typing import Any

_VERDICTS = {
    "burst": "That burst is set aside, unless it recurs.",
    "doubted": "That is set aside until the other arms show whether they moved too.",
    "silent": "Its click tracking looks broken, so that is set aside.",
    "changed": "That is taken for a lasting change.",
}

# Each unit's seconds, and how many of it there must be before it is used.
_UNITS = (
    ("year", 31_557_600, 2),
    ("month", 2_629_800, 3),
    ("day", 86_400, 2),
    ("hour", 3_600, 1),
    ("minute", 60, 1),
)


def moment(time: datetime, zone: tzinfo) -> str:
    return time.astimezone(zone).strftime("%Y-%m-%d %H:%M %Z")


def duration(length: timedelta) -> str:
    seconds = max(length.total_seconds(), 0)
    for unit, size, fewest in _UNITS:
        if (number := seconds / size) >= fewest:
            number = round(2 * number) / 2 if number < 10 and size > 60 else round(number)
            return f"{number:,g} {unit}{'' if number == 1 else 's'}"
    return "less than a minute"


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def percent(share: float) -> str:
    """Tiny shares and click rates keep two significant digits."""
    if abs(share) < 0.001:
        return f"{100 * share:.2g}%" if abs(share) >= 1e-6 or not share else "under 0.0001%"
    return f"{share:.2%}" if abs(share) < 0.1 else f"{share:,.1%}"


def points(share: float) -> str:
    """The size of a change in share."""
    return f"{100 * abs(share):.{1 if abs(share) >= 0.001 else 2}f} points"


def change(ratio: float) -> str:
    return f"{ratio:+,.1%}"


def some(names: Sequence[str], shown: int = 3) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(f'"{name}"' for name in names[:shown]) + more


def roughly(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.0f}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def per_view(value: float, takes_rewards: bool) -> str:
    """A click rate, or a reward with digits enough to tell large ones apart."""
    if not takes_rewards:
        return percent(value)
    return f"{value:,.2f}" if abs(value) >= 100 else f"{value:.4g}"


def surprise_text(row: Mapping[str, Any], when: str) -> str:
    """Of a row of `surprises`."""
    return (
        f"{counted(row['views'], 'view')} at {when} brought {counted(row['clicks'], 'click')}, "
        f"where about {roughly(row['clicks_due'])} were due. {_VERDICTS[row['kind']]}"
    )
