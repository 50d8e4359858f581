"""Workbooks. A sheet is copied to CSV, and then read as any other report is."""

import csv
from collections.abc import Collection
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from estimator.errors import SettingsError
from estimator.sources.delimited import TITLE_LINES
from estimator.sources.names import simplified
from estimator.sources.saved import Saved, unreadable

Sheet = list[list[Any]]


def copy_sheet(saved: Saved, names: Collection[str], chosen: str | None, target: Path) -> Saved:
    """The sheet that is `chosen`, or else the one whose header has the most of `names`."""
    sheets = _sheets(saved, chosen)
    wanted = set(map(simplified, names))
    found = {
        name: max(len(wanted & {simplified(str(c)) for c in row}) for row in rows[:TITLE_LINES])
        for name, rows in sheets.items()
        if rows
    }
    best = [name for name in found if found[name] == max(found.values())]
    if len(best) > 1 or not sheets:
        raise SettingsError(
            f"{saved.name} has no sheet {chosen}. Correct sheet."
            if chosen
            else f"{saved.name} has several sheets that could hold the rows: {', '.join(best)}. "
            f'Name one, like sheet = "{best[0]}" (init takes --sheet).'
        )
    rows = sheets[best[0]] if best else []
    timed = {at for row in rows for at, cell in enumerate(row) if isinstance(cell, datetime)}
    with target.open("w", newline="", encoding="utf-8") as copy:
        csv.writer(copy).writerows(
            [_text(cell, at in timed) for at, cell in enumerate(row)] for row in rows
        )
    return Saved(target, saved.name, "csv" if rows else "empty")


def _sheets(saved: Saved, chosen: str | None) -> dict[str, Sheet]:
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    except ImportError:
        raise SettingsError(
            f"{saved.name} is a workbook. Install ctr-estimator with its extra: "
            'pip install ".[excel]".'
        ) from None
    try:
        with saved.path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        return {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                preserve_errors=True
            )
            for sheet in book.sheets_metadata
            if (sheet.name == chosen if chosen else sheet.visible == SheetVisibleEnum.Visible)
        }
    except CalamineError as error:
        raise unreadable(saved.name, f"as a workbook: {error}") from None


def _text(cell: object, is_timed: bool) -> object:
    if type(cell) is date and is_timed:  # midnight comes as a bare date
        return datetime.combine(cell, time())
    if not isinstance(cell, float):
        return getattr(cell, "value", cell)  # which only an error such as #N/A has
    if abs(cell) >= 1e15:  # a spreadsheet keeps 15 digits, so show it as the rounded number it is
        return f"{cell:.15E}"
    text = repr(cell).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." else text  # 1.125 could pass for thousands
