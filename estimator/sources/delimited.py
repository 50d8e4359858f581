"""CSV and its kin: finding the table in a file, and copying an untidy one into a tidy form."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from estimator.errors import EstimatorError, SettingsError
from estimator.sources.names import simplified
from estimator.sources.saved import Saved
from estimator.sources.spellings import SAMPLE_ROWS

TITLE_LINES = 100
# Marks for sql/sources: a cell past the end of a short line, and a line that is not yet whole.
_ABSENT, _UNFINISHED = "\x01", "\x02"
_DELIMITERS = ",\t;|"
_CELL_CHARACTERS = 2_000_000  # DuckDB's limit for a line
_ENOUGH_LINES = 10  # for one character less to be more than chance


class Table(NamedTuple):
    delimiter: str
    columns: Sequence[str]
    rows: list[list[str]]  # a sample
    titles: int = 0  # lines above the header
    has_header: bool = True


def find_table(saved: Saved, names: Collection[str], columns: Sequence[str] | None) -> Table:
    """The header is the first line that holds the most of `names`, or else the widest."""
    csv.field_size_limit(max(csv.field_size_limit(), _CELL_CHARACTERS))
    lines = list(islice(io.StringIO(saved.head(), newline=""), TITLE_LINES + 5 * SAMPLE_ROWS))
    if columns:
        return _headless(saved, lines, columns)
    wanted = set(map(simplified, names))
    best, delimiter, start = (0, 0), ",", 0
    for number, line in enumerate(lines[:TITLE_LINES]):
        for candidate in (each for each in _DELIMITERS if each == "," or each in line):
            header = next(_records(islice(lines, number, None), candidate))
            cells = [simplified(cell) for cell in header if cell.strip()]
            found = len(wanted.intersection(cells))
            if (found, len(cells)) > best and (found > best[0] or not found or number == start):
                best, delimiter, start = (found, len(cells)), candidate, number
        if wanted and best[0] == len(wanted):
            break
    records = _records(lines[start:], delimiter)
    columns = [cell.strip() for cell in next(records, [])]
    # Notes under the table say nothing of how its columns are written.
    rows = (row for row in records if len(row) > 1 or len(row) == len(columns))
    return Table(delimiter, columns, list(islice(rows, SAMPLE_ROWS)), start)


def _headless(saved: Saved, lines: list[str], columns: Sequence[str]) -> Table:
    def fitting(delimiter: str) -> list[list[str]]:
        rows = islice(_records(lines, delimiter), SAMPLE_ROWS)
        return [row for row in rows if len(row) >= len(columns) and not any(row[len(columns) :])]

    delimiter = max(_DELIMITERS, key=lambda each: len(fitting(each)))
    if not (rows := fitting(delimiter)):
        raise SettingsError(
            f"columns has {len(columns)} names, and no line of {saved.name} has that many cells. "
            "Name every column, in order."
        )
    return Table(delimiter, columns, rows, has_header=False)


def _records(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def write_tidy(saved: Saved, table: Table, target: Path, may_be_cut: Collection[int]) -> None:
    """Copy the rows as strict UTF-8 CSV, with one more column for cells that overflow.

    The file may be half written if `may_be_cut` has any columns: those in which a cut would matter.
    """
    width = len(table.columns)
    with saved.open() as text, target.open("w", newline="", encoding="utf-8") as copy:
        rows = _rows(saved, table, islice(text, table.titles, None))
        rows = filter(None, islice(rows, table.has_header, None))
        writer = csv.writer(copy)
        writer.writerow(range(width + 1))  # DuckDB tells the kind of line end from the first line
        writer.writerows(
            [*row[:width], "".join(row[width:])]
            if row[width:]
            else row + [_ABSENT] * (width + 1 - len(row))
            for row in (_marking_a_cut(rows, may_be_cut) if may_be_cut else rows)
        )


def _marking_a_cut(rows: Iterable[list[str]], columns: Collection[int]) -> Iterator[list[str]]:
    recent: deque[list[str]] = deque(maxlen=SAMPLE_ROWS)
    for row in rows:
        if recent:
            yield recent[-1]
        recent.append(row)
    if recent:
        last = recent.pop()
        yield [_UNFINISHED + ",".join(last)] if _is_cut(last, recent, columns) else last


def _is_cut(last: list[str], above: Collection[list[str]], columns: Collection[int]) -> bool:
    """Whether a line stops shorter than all above it, though its other counts are of usual size."""
    end = len(last) - 1
    above = [row for row in above if len(row) > end]
    if len(above) < 2 or end not in columns or last[end].lower() in ("true", "no"):
        return False
    if all(len(row) > len(last) for row in above):
        return True
    shortfall = min(len(row[end]) for row in above) - len(last[end])
    counts = (at for at in columns if at < end and re.fullmatch(r"\d{1,7}", last[at]))
    return shortfall >= (1 if len(above) >= _ENOUGH_LINES else 2) and all(
        any((len(row[at]), row[at]) <= (len(last[at]), last[at]) for row in above) for at in counts
    )


def _rows(saved: Saved, table: Table, lines: Iterator[str]) -> Iterator[list[str]]:
    taken: list[str] = []

    def watched() -> Iterator[str]:
        for line in lines:
            taken.append(line.rstrip("\r\n").rstrip(" "))
            yield taken[-1] + "\n"

    reader, number = _records(watched(), table.delimiter, strict=True), table.titles + 1
    while True:
        try:
            yield next(reader)
        except StopIteration:
            return
        except csv.Error:
            # A stray quote may spoil its own line, but must not swallow the lines below.
            if len(taken) > 1:
                raise EstimatorError(
                    f"Line {number} of {saved.name} opens a quoted cell that does not end "
                    f"properly: {taken[0][:80]}. Close the quote, or remove it."
                ) from None
            yield next(_records(taken, table.delimiter))
        number += len(taken)
        taken.clear()
