"""The examples of docs/outcomes.md, and the settings that `init` drafts."""

import os
import shlex
import subprocess
import sys
import tomllib

import pytest

from estimator.errors import SettingsError
from tests.dags.conftest import airflow  # noqa: F401  a fixture
from tests.doc_examples import code_blocks
from tests.project import Project, hour

PAGE, RECIPE = "docs/outcomes.md", "From four tables to served shares"
# "bait" gets five times the clicks, and "sound" three times the orders, up to a day late.
ROWS = """
INSERT INTO views
SELECT TIMESTAMPTZ '2024-03-01 00:00Z' + n * INTERVAL '6 seconds',
    CAST(md5(CAST(n AS TEXT)) AS UUID), 'home', (ARRAY['bait', 'sound'])[n % 2 + 1]
FROM generate_series(0, 43199) AS n;
CREATE TEMPORARY TABLE drawn AS
SELECT *, abs(hashtext(CAST(request_id AS TEXT))) AS luck, creative = 'bait' AS is_bait FROM views;
INSERT INTO clicks
SELECT viewed_at + INTERVAL '2 seconds', request_id FROM drawn
WHERE luck % 1000 < CASE WHEN is_bait THEN 200 ELSE 40 END;
INSERT INTO orders
SELECT viewed_at + luck / 1000 % 24 * INTERVAL '1 hour', luck, request_id, 20 + luck / 1000 % 61
FROM drawn WHERE luck % 1000 < CASE WHEN is_bait THEN 10 ELSE 30 END;
DELETE FROM orders WHERE ordered_at >= '2024-03-04 00:00Z';
INSERT INTO orders VALUES ('2024-03-02 00:00Z', -1, NULL, 5000);
INSERT INTO creatives VALUES ('bait', TRUE, 'acme', 'toys'), ('sound', TRUE, 'zenith', 'toys')
"""


def test_the_recipe(airflow, postgres_url, tmp_path, monkeypatch):  # noqa: F811
    project = Project(tmp_path, postgres_url)
    project.config.unlink()
    project.sql(code_blocks(PAGE, "sql", RECIPE)[0] + ROWS)
    init, dag = (shlex.split(command)[1:] for command in code_blocks(PAGE, "sh", RECIPE))
    shown, arms = code_blocks(PAGE, "toml", RECIPE)
    monkeypatch.setenv("ESTIMATOR_DATABASE_URL", postgres_url)
    monkeypatch.chdir(tmp_path)

    assert "Check its time zones" in project.cli(*init).stderr
    drafted = tomllib.loads(project.config.read_text())
    for section, keys in tomllib.loads(shown).items():
        assert keys == {
            k: v for k, v in drafted[section].items() if k not in ("timezone", "window")
        }
    # The same database again, as one that only Airflow can look up.
    connection = '[airflow]\noutcomes_connection = "shop"\n'
    project.config.write_text(project.config.read_text() + arms + connection)
    airflow.cli(
        *dag,
        ESTIMATOR_CONFIG=project.config,
        ESTIMATOR_DATABASE_URL=postgres_url,
        AIRFLOW_CONN_SHOP=postgres_url,
    )

    joined = project.sql(
        "SELECT date_trunc('hour', viewed_at), creative, count(*), coalesce(sum(revenue), 0), "
        "count(clicked_at) FROM views LEFT JOIN orders USING (request_id) "
        "LEFT JOIN clicks USING (request_id) GROUP BY 1, 2 ORDER BY 1, 2"
    )
    counts = project.rows("counts", "period_start", "arm", "views", "clicks", "early_clicks")
    assert counts == list(map(tuple, joined))
    assert project.shares()["home", "sound"] > 0.9
    code = code_blocks(PAGE, "python", RECIPE)[0]
    served = subprocess.check_output([sys.executable, "-c", code], env=os.environ, text=True)
    assert served == "sound\n"
    with pytest.raises(SettingsError, match=r"Set outcomes\.database"):
        project.run()


@pytest.mark.parametrize("drafted", [True, False], ids=["init", "page"])
def test_outcomes_of_ready_made_counts(duckdb_project, monkeypatch, drafted):
    project = duckdb_project
    columns = ("hour", "placement", "creative", "impressions")
    project.write("report.csv", [(hour(0), "home", "a", 500)], columns)
    columns = ("ordered_at", "shown_at", "placement", "creative")
    project.write("orders/1.csv", [(hour(30), hour(0.5), "home", "a")] * 2, columns)
    monkeypatch.chdir(project.folder)
    assert (
        "Could not"
        not in project.cli("init", "report.csv", "--outcomes", "orders", "--force").stderr
    )
    if not drafted:
        views = project.config.read_text().partition("[outcomes]")[0]
        project.config.write_text(views + code_blocks(PAGE, "toml", "Settings")[0])
    project.run()
    assert project.counts() == {(hour(0), "home", "a"): (500, 2)}


@pytest.mark.parametrize(
    ("ours", "theirs", "said"),
    [
        ("auction_id", "Auction ID", "Check its time zones"),
        ("id", "impression_id", "Check its time zones"),
        ("user_id", "user_id", "Fill in outcomes.impression"),
    ],
)
def test_init_finds_the_id_that_two_files_share(duckdb_project, monkeypatch, ours, theirs, said):
    project = duckdb_project
    project.write("views.csv", [(hour(0), "a", "k1")], ("ts", "ad", ours))
    orders = [(hour(1), "k1", "$9.50"), (hour(1), "", "$1"), (hour(2), "", "$2")]
    project.write("orders.csv", orders, ("created_at", theirs, "Total"))
    monkeypatch.chdir(project.folder)
    assert said in project.cli("init", "views.csv", "--outcomes", "orders.csv", "--force").stderr
    if "Check" in said:
        project.run()
        assert project.counts() == {(hour(0), "default", "a"): (1, 9.5)}
