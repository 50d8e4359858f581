"""The roll-up inside another engine: Trino on partitioned Iceberg tables, and PostgreSQL.

Late rows, corrections and purges are in tests/conformance.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.doc_examples import code_blocks
from tests.project import Project
from tests.scale.warehouse import COLUMNS, Warehouse, random_events
from tests.servers.airflow import Airflow, wait_for
from tests.servers.twins import assert_same_tables

TEXTBOOK = {"method": "textbook", "discount": 0.97}
CLICKS = {"slot": "page", "arm": "ad", "views": None, "clicks": "clicked"}
MAPPINGS = {
    "composite keys and positions": (
        CLICKS | {"slot": ["page", "country"], "arm": ["ad", "country"], "position": "rank"},
        TEXTBOOK,
    ),
    "impressions": (CLICKS | {"impression": "request", "views": "views"}, TEXTBOOK),
    "rewards": (
        CLICKS | {"clicks": None, "reward": "revenue"},
        TEXTBOOK | {"family": "normal_unknown_variance"},
    ),
}


@pytest.fixture(params=["trino", "postgresql"])
def source_url(request):
    if request.param == "trino":
        return request.getfixturevalue("trino").url
    return request.getfixturevalue("postgres_url")


def assert_equals_a_fresh_count(project, rows, mapping, **settings):
    """Of the same rows as a file, on DuckDB."""
    (folder := project.folder / f"twin-{len(list(project.folder.iterdir()))}").mkdir()
    twin = Project(folder)
    twin.configure(mapping, **settings)
    twin.write("events/all.csv", rows, COLUMNS)
    twin.run()
    assert_same_tables(project, twin)


@pytest.mark.parametrize("shape", MAPPINGS)
def test_each_kind_of_mapping_counts_as_on_duckdb(source_url, tmp_path, shape):
    mapping, model = MAPPINGS[shape]
    warehouse, project = Warehouse(source_url), Project(tmp_path)
    settings = {"model": model, "timezone": "Asia/Kathmandu"}
    project.configure(mapping | warehouse.source, **settings)
    rows = random_events(1, range(0, 120, 6), 300)
    rows += [(None, *rows[0][1:]), (*rows[1][:3], None, *rows[1][4:])]  # no time; no arm
    rows += [rows[2]]  # redelivered
    warehouse.insert(rows)

    first = project.run()
    assert (first.rows_read, first.rows_rejected) == (303, 2)
    warehouse.insert(late_and_new := random_events(2, [114, 121], 40))
    project.run()
    assert_equals_a_fresh_count(project, rows + late_and_new, mapping, **settings)


@pytest.mark.parametrize(
    ("kind", "partitioning", "value"),
    [
        ("date", "ts", lambda moment: moment.date()),
        ("timestamp(6)", "day(ts)", lambda moment: moment.replace(tzinfo=None)),
        ("bigint", "bucket(ts, 2)", lambda moment: int(moment.timestamp() * 1000)),
        ("varchar", "country", lambda moment: f"{moment:%Y-%m-%dT%H:%M:%SZ}"),
    ],
    ids=["date", "wall clock", "milliseconds", "text"],
)
def test_each_type_of_time_across_a_clock_change(
    source_url, postgres, tmp_path, kind, partitioning, value
):
    warehouse = Warehouse(source_url, COLUMNS | {"ts": kind}, partitioning)
    project = Project(tmp_path, postgres)
    settings = {"model": TEXTBOOK, "period": "1d", "timezone": "America/New_York"}
    project.configure(CLICKS | warehouse.source, schema=f"of_{warehouse.schema}", **settings)
    rows = []
    for hours in (range(170, 250), range(240, 300)):  # the clocks change in hour 223
        batch = [(value(row[0]), *row[1:]) for row in random_events(hours[0], hours, 100)]
        warehouse.insert(batch)
        rows += batch
        project.run()
    assert_equals_a_fresh_count(project, rows, CLICKS, **settings)


DAYS, PER_DAY = 10, 96_000


def fill(warehouse, days):
    """Each hour, each of 5 pages shows each of 4 ads 200 times, for 20 clicks."""
    warehouse.sql(
        f"INSERT INTO {warehouse.table} (ts, page, ad, clicked)"
        " SELECT TIMESTAMP '2024-03-01 00:00:00 UTC' + (day * 86400 + hour * 3600 + n % 3600)"
        " * INTERVAL '1' SECOND, CAST(n % 5 AS varchar), n / 5 % 4, n / 20 % 10 = 0"
        f" FROM UNNEST(sequence({days[0]}, {days[-1]})) AS d(day)"
        " CROSS JOIN UNNEST(sequence(0, 23)) AS h(hour)"
        " CROSS JOIN UNNEST(sequence(0, 3999)) AS e(n)"
    )


def assert_whole(project, days):
    cells = "SELECT views, clicks, count(*) FROM bandit.counts GROUP BY 1, 2"
    assert project.sql(cells) == [(200, 20, days * 24 * 20)]


def queries_during(trino, work):
    known = {query["queryId"] for query in trino.get("query")}
    work()
    return [
        trino.get(f"query/{q['queryId']}") for q in trino.get("query") if q["queryId"] not in known
    ]


def total(queries, statistic):
    return sum(query["queryStats"][statistic] for query in queries)


def test_both_workers_read_only_what_is_due_and_only_counts_travel(trino, tmp_path):
    warehouse, project = Warehouse(trino.url), Project(tmp_path)
    project.configure(CLICKS | warehouse.source | {"look_back": "24h"}, model=TEXTBOOK)
    fill(warehouse, range(DAYS))

    first = queries_during(trino, project.run)

    assert_whole(project, DAYS)
    assert DAYS * PER_DAY <= total(first, "physicalInputPositions") < 1.2 * DAYS * PER_DAY
    assert total(first, "outputPositions") < 1.1 * DAYS * 24 * 20
    busiest = max(first, key=lambda query: query["queryStats"]["physicalInputPositions"])
    read_by_node = warehouse.sql(
        "SELECT node_id, sum(raw_input_rows) FROM system.runtime.tasks"
        f" WHERE query_id = '{busiest['queryId']}' AND physical_input_bytes > 0 GROUP BY 1"
    )
    assert {node for node, rows in read_by_node if rows >= PER_DAY} == {"worker-1", "worker-2"}

    fill(warehouse, [DAYS])
    second = queries_during(trino, project.run)

    assert_whole(project, DAYS + 1)
    assert total(second, "physicalInputPositions") < 2.5 * PER_DAY  # the look-back and the new day
    assert total(second, "outputPositions") < 2 * 24 * 20


def test_the_example_of_the_scale_page_as_a_dag(trino, postgres_url, tmp_path):
    warehouse, project = Warehouse(trino.url, schema="ads"), Project(tmp_path, postgres_url)
    warehouse.insert(rows := random_events(4, range(3), 100))
    settings = "\n".join(code_blocks("docs/scale.md", "toml"))
    settings = re.sub(r'postgresql://[^"]+', postgres_url, settings)
    settings = re.sub(r'trino://[^"]+', trino.url + "_overridden", settings)
    project.config.write_text(settings + 'source_connection = "lake"\n')
    lake = {"conn_type": "trino", "host": "127.0.0.1", "port": trino.port, "login": "airflow"}
    lake["extra"] = {"catalog": "iceberg", "protocol": "http", "client_tags": ["bandit"]}
    environment = {"ESTIMATOR_CONFIG": project.config, "AIRFLOW_CONN_LAKE": json.dumps(lake)}
    airflow = Airflow(tmp_path / "airflow")
    airflow.cli("db", "migrate")

    airflow.cli("dags", "test", "bandit_update", **environment)

    assert_equals_a_fresh_count(project, rows, CLICKS | {"slot": ["page", "country"]})


def test_the_folder_of_a_table_that_trino_wrote_counts_as_trino_does(trino, tmp_path):
    """Trino deletes and updates rows through files of their positions."""
    warehouse, project = Warehouse(trino.url), Project(tmp_path)
    warehouse.insert(random_events(5, [23, 24], 1200))
    ((path,),) = warehouse.sql(f'SELECT min("$path") FROM {warehouse.table}')
    project.configure(CLICKS | {"path": re.sub(r"^file:/+|/data/.*", "/", path)}, model=TEXTBOOK)
    totals = "SELECT {}, CAST({} AS varchar), {}, {} FROM {} GROUP BY 1, 2 ORDER BY 1, 2"
    for change in (
        "DELETE FROM {} WHERE request LIKE '5-_7'",
        "UPDATE {} SET clicked = NOT clicked WHERE rank = 2",
        "DELETE FROM {} WHERE request LIKE '5-_8'",
        "ALTER TABLE {} EXECUTE optimize",
    ):
        warehouse.sql(change.format(warehouse.table))
        project.run()
        ours = totals.format("slot", "arm", "sum(views)", "sum(clicks)", "bandit.counts")
        theirs = totals.format("page", "ad", "count(*)", "count_if(clicked)", warehouse.table)
        assert project.sql(ours) == warehouse.sql(theirs)


def test_killing_a_worker_mid_query_loses_nothing(trino, postgres_url, tmp_path):
    """Last in this file, since it leaves the cluster with one worker."""
    warehouse, project = Warehouse(trino.url), Project(tmp_path, postgres_url)
    project.configure(CLICKS | warehouse.source, model=TEXTBOOK)
    fill(warehouse, [0])
    project.run()
    fill(warehouse, range(1, DAYS))

    def running_roll_up():
        for query in trino.get("query?state=RUNNING"):
            if "row_hashes" in query["query"] and query["queryStats"]["runningDrivers"]:
                return query["queryId"]
        return None

    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(project.run)
        struck = wait_for(running_roll_up, "the roll-up to start", pause=0.02)
        trino.workers[0].kill()
        run.result()

    assert trino.get(f"query/{struck}")["state"] == "FAILED"
    assert_whole(project, DAYS)
    assert project.sql("SELECT status FROM bandit.runs") == [("published",), ("published",)]
