"""CSV and its kin: finding the table in a file, and copying an untidy one into a tidy form."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from estimator.errors import EstimatorError
from estimator.sources.fields import simplified
from estimator.sources.saved import Saved
from estimator.sources.spellings import SAMPLE_ROWS

ABSENT = "\x01"  # marks a cell past the end of a short line, which is not an empty cell
_DELIMITERS = ",\t;|"
_TITLE_LINES = 100
_CELL_CHARACTERS = 2_000_000  # DuckDB's limit for a line


class Sheet(NamedTuple):
    delimiter: str
    header_line: int  # how many lines are above the header
    columns: list[str]
    rows: list[list[str]]  # a sample


def find_sheet(saved: Saved, names: Collection[str]) -> Sheet:
    """The header is the first line that holds the most of `names`, or else the widest."""
    csv.field_size_limit(max(csv.field_size_limit(), _CELL_CHARACTERS))
    wanted = set(map(simplified, names))
    lines = list(islice(io.StringIO(saved.head, newline=""), _TITLE_LINES + 5 * SAMPLE_ROWS))
    best, delimiter, start = (0, 0), ",", 0
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for candidate in (each for each in _DELIMITERS if each == "," or each in line):
            header = next(_records(islice(lines, number, None), candidate))
            cells = [simplified(cell) for cell in header if cell.strip()]
            found = len(wanted.intersection(cells))
            if (found, len(cells)) > best and (found > best[0] or not found or number == start):
                best, delimiter, start = (found, len(cells)), candidate, number
        if wanted and best[0] == len(wanted):
            break
    records = _records(iter(lines[start:]), delimiter)
    columns = [cell.strip() for cell in next(records, [])]
    # Notes under the table say nothing of how its columns are written.
    rows = (row for row in records if len(row) > 1 or len(row) == len(columns))
    return Sheet(delimiter, start, columns, list(islice(rows, SAMPLE_ROWS)))


def _records(lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def write_tidy(saved: Saved, sheet: Sheet, target: Path) -> None:
    """Copy the table as strict UTF-8 CSV, with one more column for cells that overflow."""
    width = len(sheet.columns)
    with saved.open_text() as text, target.open("w", newline="", encoding="utf-8") as copy:
        writer = csv.writer(copy)
        lines = islice(text, sheet.header_line, None)
        next(_records(lines, sheet.delimiter))
        writer.writerow(range(width + 1))
        for row in _rows(saved, sheet, lines):
            if len(row) > width:
                row[width:] = ["".join(row[width:])]
            if row:
                writer.writerow(row + [ABSENT] * (width + 1 - len(row)))


def _rows(saved: Saved, sheet: Sheet, lines: Iterator[str]) -> Iterator[list[str]]:
    taken: list[str] = []

    def watched() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line.rstrip("\r\n").rstrip(" ") + "\n"

    reader = csv.reader(watched(), delimiter=sheet.delimiter, skipinitialspace=True, strict=True)
    while True:
        taken.clear()
        try:
            yield next(reader)
        except StopIteration:
            return
        except csv.Error:
            # A stray quote may spoil its own line, but must not swallow the lines below.
            if len(taken) > 1 or len(taken[0]) > _CELL_CHARACTERS:
                line = sheet.header_line + reader.line_num - len(taken) + 2
                raise EstimatorError(
                    f"Line {line} of {saved.name} opens a quoted cell that does not end properly: "
                    f"{taken[0].strip()[:80]}. Close the quote, or remove it."
                ) from None
            yield next(_records(iter([taken[0].rstrip("\r\n")]), sheet.delimiter))
