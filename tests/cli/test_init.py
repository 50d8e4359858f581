import json
import tomllib

import pytest
from sqlalchemy import make_url

from tests.sources.reading import DAY, read, save


@pytest.fixture
def blank(duckdb_project, monkeypatch):
    duckdb_project.config.unlink()
    monkeypatch.chdir(duckdb_project.folder)
    return duckdb_project


def init(project, *arguments):
    result = project.cli("init", *arguments)
    assert result.exit_code == 0, result.stderr
    return tomllib.loads(project.config.read_text(encoding="utf-8")), result.stderr


def totals(project):
    return project.sql("SELECT sum(views), sum(clicks) FROM bandit.counts")[0]


def test_init_then_run_on_the_open_bandit_log(blank, real_data):
    settings, _ = init(blank, real_data / "open_bandit_random.csv.gz")
    assert (settings["source"]["arm"], settings["source"]["timezone"]) == ("item_id", "UTC")
    assert blank.cli("run").exit_code == 0
    assert totals(blank) == (10_000, 38)


def test_the_banner_file_lacks_only_a_year(blank, real_data):
    settings, said = init(blank, real_data / "banners_daily.csv.gz")
    assert settings["period"] == "1d"
    assert "Fill in time" in said
    suggested = said.partition("put it in ")[2].partition(".\n")[0].replace("YYYY", "2020")
    blank.config.write_text(blank.config.read_text() + f"time = {suggested}\n")
    assert blank.cli("run").exit_code == 0
    assert totals(blank) == (239_017_725 - 3_169, 2_492_837 - 5)


@pytest.mark.parametrize(
    ("content", "period", "events"),
    [
        (
            'Ad report\n\nDay\tAd ID\tImpr.\tClicks\tCTR\n2024-03-01\t007\t"1,200"\t3\t0.25%\n'
            'Total\t--\t"1,200"\t3\t0.25%\n'.encode("utf-16"),
            "1d",
            [(DAY, "007", 1200, 3)],
        ),
        ("日付,広告,表示回数,クリック数\n2024/03/01,春,9,1\n", "1d", [(DAY, "春", 9, 1)]),
        ("Date,Hour,ad,views,n_clicks\n2024-03-01,5,a,9,1\n", "1h", [(DAY + 18_000, "a", 9, 1)]),
        ("date,hour,ad,views,clicks\n20240301,05,a,9,1\n", "1h", [(DAY + 18_000, "a", 9, 1)]),
        ("date,time,ad,clicked\n2024-03-01,05:00,a,true\n", "1h", [(DAY + 18_000, "a", 1, 1)]),
        ("year,month,day,ad,views,clicks\n2024,3,1,a,9,1\n", "1d", [(DAY, "a", 9, 1)]),
        ("when,ad,clicked_at\n2024-03-01 00:00:05,a,\n", "1h", [(DAY + 5, "a", 1, 0)]),
        ("click,hour,ad_id\n1,24030105,a\n", "1h", [(DAY + 18_000, "a", 1, 1)]),
        (
            'Data,Anúncio,Impressões,Cliques\n"sex., 1 de mar. de 2024",a,9,1\n',
            "1d",
            [(DAY, "a", 9, 1)],
        ),
        ("clk,ts,ad,click_sequence\n1,1709251200,a,500100\n", "1h", [(DAY, "a", 1, 1)]),
        (
            "action,ad,ts\nopen,a,1709251200\nclick,a,1709251200\n",
            "1h",
            [(DAY, "a", 1, 0), (DAY, "a", 0, 1)],
        ),
        (
            "ts,ad,click\n" + "2024-03-01 00:00:00,a,0\n" * 300 + "2024-03-01 05:00:00,a,1\n",
            "1h",
            [(DAY, "a", 1, 0)] * 300 + [(DAY + 18_000, "a", 1, 1)],
        ),
        ("ts,arm,reward\n1709251200000,a,-2.5\n", "1h", [(DAY, "a", 1, -2.5)]),
        ('{"ts": 1709251200, "ad": {"id": 7}, "click": 0}\n', "1h", [(DAY, "7", 1, 0)]),
        (
            "ts,ad,Event\n" + "1709251200,a,Impression\n" * 300 + "1709251200,a,ad_click\n",
            "1h",
            [(DAY, "a", 1, 0)] * 300 + [(DAY, "a", 0, 1)],
        ),
    ],
    ids=range(15),
)
def test_what_init_writes_reads_the_file_rightly(blank, content, period, events):
    save(blank, content)
    settings, _ = init(blank, "events/*.csv")
    assert settings["period"] == period
    rows = [row for row in read(blank) if not row.problem]
    assert [(row.seconds, row.arm_1, row.views, row.clicks) for row in rows] == events


def test_one_file_tells_the_order_of_day_and_month_for_all(blank):
    save(blank, "date,ad,views,clicks\n03/01/2024,a,9,1\n")
    settings, said = init(blank, "events")
    assert "date_order" in said
    assert "date_order" not in settings["source"]
    save(blank, "date,ad,views,clicks\n03/13/2024,a,9,1\n", "events/b.csv")
    assert init(blank, "events", "--force")[0]["source"]["date_order"] == "mdy"


def test_init_says_what_it_could_not_tell(blank):
    save(blank, "ts,thing,hits\n1709251200,a,1\n")
    _, said = init(blank, "events/a.csv")
    assert "Fill in arm and clicks" in said
    assert "ts, thing, hits" in said
    assert blank.cli("run").exit_code == 2


@pytest.mark.parametrize(
    "content",
    ["ts,ad,click\n1709251200,a,500100\n", "ts,ad,views,last_click\n1709251200,a,90,1709251100\n"],
)
def test_ids_are_not_taken_for_clicks(blank, content):
    save(blank, content)
    settings, said = init(blank, "events")
    assert "clicks" not in settings["source"]
    assert "is too large" in said


def test_init_tries_its_mappings_on_the_rows(blank):
    save(blank, "ts,ad,views,clicks\n1709251200,a,0.5,0\n")
    assert "have a problem: fractional views: 0.5" in init(blank, "events")[1]


def test_a_file_with_no_header_is_named_by_columns(blank):
    save(blank, "r0\t2024-03-01 10:00:00\t700\t1\n")
    assert "seems to have no header" in blank.cli("init", "events").stderr
    init(blank, "events", "--columns", "id,ts,ad,click")
    assert blank.cli("run").exit_code == 0
    assert totals(blank) == (1, 1)


def test_paths_start_at_the_settings_file_which_is_not_overwritten(blank):
    save(blank, "ts,ad,click,rank\n1709251200,a,1,0\n")
    blank.config = blank.folder / "bandits" / "a.toml"
    result = blank.cli("init", "events/*.csv", "--format", "json")
    assert {"setting": "arm", "mapping": "ad"} in json.loads(result.stdout)
    assert [row.position for row in read(blank)] == [1]
    blank.config.write_text("mine")
    assert blank.cli("init", "events/*.csv").exit_code == 2
    assert blank.config.read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"), [(["a.csv"], "No file matches a.csv"), (["a", "b"], "in quotes")]
)
def test_a_wrong_source_writes_nothing(blank, arguments, message):
    result = blank.cli("init", *arguments)
    assert (result.exit_code, blank.config.exists()) == (2, False)
    assert message in result.stderr


def test_a_duckdb_file_is_not_a_source(blank):
    blank.sql("CREATE TABLE log AS SELECT 1 AS click")
    assert "Name a table in it" in blank.cli("init", "estimator.duckdb").stderr


def test_a_table_and_no_password(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.sql(
        "CREATE TABLE log AS SELECT TIMESTAMPTZ '2024-03-01 10:00:00Z' AS created_at, 'top' AS "
        "placement, 7 AS ad_id, action FROM (VALUES ('view'), ('view'), ('click')) AS t (action)"
    )
    url = project.database
    if url.startswith("postgresql"):
        url = make_url(url).set(password="hunter2", query={"sslpassword": "hunter2"})
        url = url.render_as_string(hide_password=False)
    _, said = init(project, "log", "--database", url, "--force")
    assert "hunter2" not in project.config.read_text() + said
    assert project.cli("run").exit_code == 0
    assert totals(project) == (2, 1)
