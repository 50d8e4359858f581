"""JSON Lines, and JSON arrays of objects: finding their keys."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from estimator.sources.saved import Saved
from estimator.sources.spellings import SAMPLE_ROWS

Key = tuple[str, ...]  # the path to a value in nested objects


class _Float(str):
    """The text of a number with a fraction or an exponent."""


_DECODER = json.JSONDecoder(parse_int=str, parse_float=_Float, parse_constant=str)
_OPENING = re.compile(r"\{")


class Records(NamedTuple):
    layout: str  # in DuckDB's words
    samples: dict[Key, list[str]]

    def holds_floats(self, key: Key) -> bool:
        return any(isinstance(value, _Float) for value in self.samples.get(key, ()))


def find_records(saved: Saved) -> Records:
    head, at = saved.head, 0
    is_array = head.lstrip().startswith("[")
    samples: dict[Key, list[str]] = {}
    spans_lines = []
    for _ in range(SAMPLE_ROWS):
        if not (opening := _OPENING.search(head, at)):
            break
        try:
            record, at = _DECODER.raw_decode(head, opening.start())
        except (ValueError, RecursionError):  # a broken line is rejected when it is read
            at = head.find("\n", opening.start())
            if at < 0 or is_array:
                break
            continue
        spans_lines.append("\n" in head[opening.start() : at])
        for key, value in _leaves(record, ()):
            samples.setdefault(key, []).append(value)
    if is_array:
        return Records("array", samples)
    return Records("unstructured" if spans_lines[:1] == [True] else "newline_delimited", samples)


def _leaves(record: dict[str, Any], above: Key) -> Iterator[tuple[Key, str]]:
    for name, value in record.items():
        key = (*above, name)
        if isinstance(value, dict) and len(key) < 8:
            yield from _leaves(value, key)
        if isinstance(value, bool):
            yield key, str(value)
        else:
            yield key, value if isinstance(value, str) else "" if value is None else "{}"


def search_key(saved: Saved, name: str) -> Key | None:
    """The spelling of a key too rare for the sample, as a click's may be."""
    *above, last = name.split(".")
    spellings = {json.dumps(last, ensure_ascii=plain).lower() for plain in (True, False)}
    pattern = re.compile(rf"({'|'.join(map(re.escape, spellings))})\s*:", re.IGNORECASE)
    with saved.open_text() as text:
        while chunk := text.read(1 << 20) + text.readline():
            lowered = chunk.lower()  # the plain search is many times faster
            if any(each in lowered for each in spellings) and (match := pattern.search(chunk)):
                return (*above, json.loads(match[1]))
    return None
