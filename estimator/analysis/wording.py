"""Numbers, times and names as they read in a sentence."""

from collections.abc import Sequence
from datetime import datetime, tzinfo


def moment(time: datetime, zone: tzinfo) -> str:
    return time.astimezone(zone).strftime("%Y-%m-%d %H:%M %Z")


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def percent(share: float) -> str:
    """Three significant digits, since shares and click rates can be tiny."""
    return f"{100 * share:,.0f}%" if abs(share) >= 9.995 else f"{100 * share:.3g}%"


def change(ratio: float) -> str:
    return f"{ratio:+,.1%}"


def some(names: Sequence[str], shown: int = 3) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(f'"{name}"' for name in names[:shown]) + more
