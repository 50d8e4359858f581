"""Printing: results to standard output, messages to standard error, users' text as plain text."""

import csv
import io
import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal

import click

from estimator.text import plain as plain

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_utf_8() -> None:
    """A redirect on Windows, or the C locale, would otherwise fail on most users' names."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def say(message: str) -> None:
    click.echo("\n".join(map(plain, message.split("\n"))), err=True)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Gives a function that announces a step: as a spinner on a terminal, else as a line."""
    if not sys.stderr.isatty():
        yield say
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("Starting")
        yield lambda step: display.update(task, description=plain(step))


def print_rows(
    rows: Iterable[Mapping[str, object]], output_format: str, columns: Sequence[str] | None = None
) -> None:
    """Give `columns` to stream the rows, or to keep the header where there are none."""
    if columns is None:
        rows = list(rows)
        columns = list(rows[0]) if rows else []
    values = ([_portable(row[column]) for column in columns] for row in rows)
    {"table": _print_table, "csv": _print_csv, "json": _print_json}[output_format](columns, values)


def print_record(record: Mapping[str, object]) -> None:
    """Print a result that has parts as one JSON object."""
    click.echo(json.dumps(record, default=_portable, indent=2))


def _portable(value: object) -> object:
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat()
    if isinstance(value, Decimal):
        return float(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _print_json(columns: Sequence[str], rows: Iterable[list[object]]) -> None:
    sys.stdout.write("[")
    for number, row in enumerate(rows):
        record = json.dumps(dict(zip(columns, row, strict=True)), default=str)
        sys.stdout.write(f"{',' if number else ''}\n{record}")
    sys.stdout.write("\n]\n")


def _csv_cell(value: object) -> object:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return int(value)
    if not isinstance(value, str):
        return value
    # A spreadsheet would run such text as a formula; the apostrophe marks it as text.
    return plain(f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value)


def _print_csv(columns: Sequence[str], rows: Iterable[list[object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(map(_csv_cell, row) for row in rows)


def _table_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}".removesuffix(".00") if 100 <= abs(value) < 1e15 else f"{value:.4g}"
    return "" if value is None else plain(str(value))


def _print_table(columns: Sequence[str], rows: Iterable[list[object]]) -> None:
    # rich's own tables cut cells to the terminal's width, and take minutes over a million rows.
    from rich.cells import cell_len

    values = list(rows)
    lines = [list(columns), *([_table_cell(value) for value in row] for row in values)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    is_text = [any(isinstance(row[i], str) for row in values) for i in range(len(columns))]
    for line in lines:
        cells = []
        for cell, width, left in zip(line, widths, is_text, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if left else padding + cell)
        sys.stdout.write("  ".join(cells).rstrip() + "\n")
