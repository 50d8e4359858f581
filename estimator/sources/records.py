"""JSON Lines, and JSON arrays of objects: finding their keys."""

import json
import re
from collections.abc import Iterator
from typing import Any

from estimator.sources.fields import Column
from estimator.sources.saved import Saved
from estimator.sources.spellings import SAMPLE_ROWS
from estimator.storage import Sql, identifier
from estimator.storage.templates import literal

Key = tuple[str, ...]  # the path to a value in nested objects


class _Float(str):
    """The text of a number with a fraction or an exponent."""


_DECODER = json.JSONDecoder(parse_int=str, parse_float=_Float, parse_constant=str)


def find_records(saved: Saved) -> tuple[str, dict[Key, list[str]]]:
    """The format, in DuckDB's words, and some values of each key."""
    head, end = saved.head(), 0
    style = "array" if head.lstrip().startswith("[") else ""
    samples: dict[Key, list[str]] = {}
    for _ in range(SAMPLE_ROWS):
        if (start := head.find("{", end)) < 0:
            break
        try:
            record, end = _DECODER.raw_decode(head, start)
        except (ValueError, RecursionError):  # a broken line is rejected when it is read
            if (end := head.find("\n", start)) < 0 or style == "array":
                break
            continue
        style = style or ("unstructured" if "\n" in head[start:end] else "newline_delimited")
        for key, value in _leaves(record, ()):
            samples.setdefault(key, []).append(value)
    return style or "newline_delimited", samples


def _leaves(record: dict[str, Any], above: Key) -> Iterator[tuple[Key, str]]:
    for name, value in record.items():
        key = (*above, name)
        if isinstance(value, dict) and len(key) < 8:
            yield from _leaves(value, key)
        if isinstance(value, list | dict):
            yield key, "[]" if isinstance(value, list) else "{}"
        else:
            yield key, value if isinstance(value, str) else "" if value is None else str(value)


def key_column(key: Key, values: list[str]) -> Column:
    sql = str(identifier(key[0]))
    if pointer := "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in key[1:]):
        sql = f"json_extract_string(TRY_CAST({sql} AS JSON), {literal(pointer)})"
    if any(isinstance(value, _Float) for value in values):
        # pandas writes the id 7 as 7.0 once a column has a gap.
        sql = f"if(suffix({sql}, '.0'), {sql}[:-3], {sql})"
    return Column(".".join(key), Sql(sql), key=key[0])


def search_key(saved: Saved, name: str) -> Key | None:
    """The spelling of a key too rare for the sample, as a click's may be."""
    *above, last = name.split(".")
    spellings = {json.dumps(last, ensure_ascii=plain).lower() for plain in (True, False)}
    pattern = re.compile(rf"({'|'.join(map(re.escape, spellings))})\s*:", re.IGNORECASE)
    with saved.open() as text:
        while chunk := text.read(1 << 20) + text.readline():
            lowered = chunk.lower()  # the plain search is many times faster
            if any(each in lowered for each in spellings) and (match := pattern.search(chunk)):
                return (*above, json.loads(match[1]))
    return None
