"""Slots' names, spelled as the roll-up spells them (`key` in sql/sources/values.sql)."""

import re
from datetime import UTC, datetime, time
from decimal import Decimal
from math import isfinite
from numbers import Integral, Real

import numpy as np

from estimator.keys import join_key

_LOOSE_PART = re.compile(r"(?<![^|])(?:(True|TRUE|False|FALSE)|(-?\d+)\.0+)(?![^|])")


def slot_name(*values: object) -> str:
    """The slot of a composite key, from its columns' values in the order of the settings."""
    return _spelled(values[0]) if len(values) == 1 else join_key(map(_spelled, values))


def respelled(name: str) -> str:
    """A text file keeps the `True` and `7.0` that a typed column would make `true` and `7`."""
    return _LOOSE_PART.sub(lambda part: part[2] or part[1].lower(), name)


def _spelled(value: object) -> str:
    match value:
        case str():
            return str.__str__(value)  # the text itself, even of an Enum
        case None:
            return ""
        case bool() | np.bool_():
            return "true" if value else "false"
        case Decimal():
            return re.sub(r"\.0*$", "", f"{value:f}")
        case Integral():
            return str(int(value))
        case Real():
            if not isfinite(value):
                return ""
            return str(
                int(float(value)) if value % 1 == 0 and abs(float(value)) <= 2**53 else value
            )
        case datetime() | time():
            zone = "+00" if isinstance(value, datetime) and value.tzinfo else ""
            moment = value.astimezone(UTC) if isinstance(value, datetime) and zone else value
            text = str(moment.replace(tzinfo=None))
            return (text.rstrip("0") if moment.microsecond else text) + zone
    return str(value)
