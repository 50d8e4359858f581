"""The examples of docs/sources.md."""

import re
import shutil
import tomllib

from tests.doc_examples import code_blocks, read_page
from tests.project import hour
from tests.sources.reading import DAY, read, save, used
from tests.sources.test_arms import ARMS, BLANK, arms

PAGE = "docs/sources.md"


def test_separate_view_and_click_rows(duckdb_project):
    heading = "Separate view and click rows"
    save(duckdb_project, code_blocks(PAGE, "csv", heading)[0], "events.csv")
    save(duckdb_project, code_blocks(PAGE, "toml", heading)[0], "estimator.toml")
    duckdb_project.run()
    counts = duckdb_project.sql("SELECT period_start, arm, views, clicks FROM bandit.counts")
    assert sorted(counts) == [(hour(10), "007", 1, 1), (hour(11), "007", 1, 0)]


def test_no_header_and_other_times(duckdb_project):
    heading = "No header, and other times"
    save(duckdb_project, code_blocks(PAGE, "csv", heading)[0], "events.csv")
    save(duckdb_project, code_blocks(PAGE, "toml", heading)[0], "estimator.toml")
    duckdb_project.run()
    assert duckdb_project.counts() == {(hour(10), "default", "007"): (1, 1)}


def test_months_in_another_language(duckdb_project):
    save(duckdb_project, "day,slot,arm,views,clicks\n1 марта 2024,s,a,1,0\n")
    mapping = tomllib.loads(re.search("replace their names: `(.*)`", read_page(PAGE))[1])
    duckdb_project.configure(mapping, period="1d")
    assert used(read(duckdb_project)) == [(DAY, "s", "a", 1, 0)]


def test_the_banner_report(project, real_data):
    shutil.copy(real_data / "banners_daily.csv.gz", project.folder)
    (settings,) = code_blocks(PAGE, "toml", "A date in several columns")
    save(project, f'database = "{project.database}"\n{settings}', "estimator.toml")
    project.run()
    assert project.sql("SELECT rows_read, rows_rejected FROM bandit.runs") == [(15_408, 413)]
    totals = project.sql("SELECT sum(views), sum(clicks) FROM bandit.counts")
    assert totals == [(239_017_725 - 3_169, 2_492_837 - 5)]


def test_the_list_of_arms(duckdb_project):
    save(duckdb_project, code_blocks(PAGE, "csv", "The list of arms")[0], "arms.csv")
    assert arms(duckdb_project) == [ARMS[0], BLANK | {"arm": "house ad", "active": True}]
