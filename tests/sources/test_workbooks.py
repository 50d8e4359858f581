from datetime import date, datetime

import openpyxl
import pytest

from estimator.errors import SettingsError
from tests.project import COLUMNS
from tests.sources.reading import DAY, problems, read, save, used
from tests.sources.test_arms import BLANK, arms

MIDNIGHT = datetime.fromisoformat("2024-03-01")


def save_book(project, name="events/a.xlsx", **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(save(project, "", name))


def test_a_report_on_the_sheet_that_has_the_columns(duckdb_project):
    report = [
        ["Hourly report"],
        [],
        COLUMNS,
        [MIDNIGHT, "home", "007", 25_881, 1.125],
        [MIDNIGHT.replace(hour=1), "two\nlines", 7, "1,200", True],
        [MIDNIGHT, "home", 12345678901234567890, 1, 0],
        [MIDNIGHT, "home", "a", "#DIV/0!", 0],
        ["Total", None, None, 27_082, 2],
    ]
    save_book(duckdb_project, Notes=[["About", "arm"]], Report=report)
    duckdb_project.configure({"path": "events", "timezone": "Asia/Tokyo"})
    rows = read(duckdb_project)
    assert used(rows) == [
        (DAY - 9 * 3600, "home", "007", 25_881, 1.125),
        (DAY - 8 * 3600, "two\nlines", "7", 1200, 1),
    ]
    reasons = [problem.partition(":")[0] for problem in problems(rows)]
    assert reasons == ["arm that has lost digits", "non-numeric views", "a Total line"]


def test_of_two_sheets_alike_one_must_be_named(duckdb_project):
    sheets = {name: [COLUMNS, [date(2024, 3, 1), "s", name, 1, 0]] for name in ("May", "June")}
    save_book(duckdb_project, **sheets)
    for sheet, message in ((None, 'May, June.*sheet = "May"'), ("July", "no sheet July")):
        duckdb_project.configure({"path": "events", "sheet": sheet}, period="1d")
        with pytest.raises(SettingsError, match=message):
            read(duckdb_project)
    duckdb_project.configure({"sheet": "June", "path": "events"}, period="1d")
    assert used(read(duckdb_project)) == [(DAY, "s", "June", 1, 0)]


def test_a_list_of_arms(duckdb_project):
    save_book(duckdb_project, "arms.xlsx", Ads=[["arm", "active", "max_share"], [7, False, 0.125]])
    expected = BLANK | {"arm": "7", "active": False, "max_share": 0.125}
    assert arms(duckdb_project, path="arms.xlsx") == [expected]
