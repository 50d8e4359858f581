"""The Python values that drivers return, as Arrow columns."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from types import NoneType

import pyarrow as pa

_TYPED = [
    {int, float},
    *({kind} for kind in (bool, int, float, Decimal, str, date, datetime, list)),
]


def arrow_table(columns: Sequence[Sequence[object]]) -> pa.Table:
    """Named c0, c1 and so on. One that is all NULL has no type, and is left out unless all are."""
    arrays = {f"c{at}": _array(values) for at, values in enumerate(columns)}
    filled = {name: array for name, array in arrays.items() if array.null_count < len(array)}
    return pa.table(filled or {"blank": arrays["c0"]})


def _array(values: Sequence[object]) -> pa.Array:
    """Whatever has no one type becomes text, which is read as a file's is."""
    if set(map(type, values)) - {NoneType} in _TYPED:
        with suppress(pa.ArrowException, OverflowError, TypeError):
            array = pa.array(values)
            if pa.types.is_timestamp(array.type) and array.type.tz:
                return array.cast(pa.timestamp("us", "UTC"))
            if not (pa.types.is_decimal256(array.type) or "struct<>" in str(array.type)):
                return array
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _text(value: object) -> str:
    if isinstance(value, bytes | bytearray | memoryview):
        return _bytes_as_text(bytes(value))
    return json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)


def _bytes_as_text(value: bytes) -> str:
    """MySQL's BIT(1), text in a binary or a padded column, or else an id to show in hexadecimal."""
    if value in (b"\0", b"\1"):
        return str(value[0])
    with suppress(UnicodeDecodeError):
        if min(text := value.rstrip(b"\0").decode(), default=" ") >= "\t":
            return text
    return value.hex()
