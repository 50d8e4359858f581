from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest
from sqlalchemy import func, select

from estimator import EstimatorError
from estimator.storage import QueryError, Sql, connect, parse_url
from estimator.storage.templates import literal
from tests.project import Project, hour

TEXTS = [
    "",
    "it's",
    'a "b"',
    "50%s :x",
    "\\.",
    "\\N",
    "a,b\nc\r",
    "日本語",
    "{{ 1 }}",
    "<&>",
    "NULL",
]
SAMPLE = Sql("sample")


@pytest.fixture
def database(project):
    with connect(parse_url(project.database, project.folder)) as database:
        columns = (
            "n INTEGER, id TEXT, x DOUBLE PRECISION, yes BOOLEAN, moment TIMESTAMPTZ, raw BYTEA"
        )
        database.execute(Sql(f"CREATE TABLE sample ({columns})"))
        yield database


def test_rows_come_back_bit_for_bit(database):
    ids = [*TEXTS, None]
    numbers = [*(np.random.default_rng(0).random(len(TEXTS) - 2) * 1e9), 1e-300, None, -0.1]
    rows = pa.table(
        {
            "n": range(len(ids)),
            "id": pa.array(ids).dictionary_encode(),
            "x": numbers,
            "yes": [True, False, None] * 4,
            "moment": [datetime(1970, 1, 1, 0, 0, 0, 1, UTC), None] * 6,
            "raw": [b"", None, bytes(range(256)), b"\\x00"] * 3,
        }
    )
    database.insert(SAMPLE, rows)
    assert database.arrow(Sql("SELECT * FROM sample ORDER BY n")).to_pylist() == rows.to_pylist()


def test_a_result_streams_whole_in_bounded_pieces(database, monkeypatch):
    monkeypatch.setattr("estimator.storage.database.BATCH_ROWS", 3000)
    monkeypatch.setattr("estimator.storage.engines.postgresql._BATCH_BYTES", 10_000)
    database.insert(SAMPLE, pa.table({"n": range(10_000)}))
    pieces = list(database.stream(Sql("SELECT n FROM sample ORDER BY n")))
    assert max(piece.num_rows for piece in pieces) <= 3000
    assert pa.concat_tables(pieces)["n"].to_pylist() == list(range(10_000))


def test_an_empty_result_keeps_its_columns(database):
    assert database.arrow(Sql("SELECT n, id FROM sample")).column_names == ["n", "id"]


def test_an_id_with_a_nul_does_not_stop_a_write(database):
    database.insert(SAMPLE, pa.table({"id": ["a\0b"]}))
    assert database.row(Sql("SELECT id FROM sample")).id in ("a\0b", "a\ufffdb")


def test_a_literal_is_its_value(database):
    for value in (*TEXTS, -3, 0.1, 1e-300, True, None, datetime(2024, 3, 1, 5, 6, 7, 8, UTC)):
        assert database.row(Sql(f"SELECT {literal(value)} AS value")).value == value


def test_a_transaction_that_fails_leaves_nothing(database):
    def write_then_fail():
        with database.transaction():
            database.insert(SAMPLE, pa.table({"n": [1]}))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_then_fail()
    assert database.rows(Sql("SELECT * FROM sample")) == []


def test_a_swallowed_error_does_not_pass_for_a_commit(database):
    def write_and_swallow():
        with database.transaction():
            database.insert_rows(SAMPLE, [{"n": 1}])
            with pytest.raises(QueryError):
                database.rows(Sql("SELECT CAST('x' || n AS INTEGER) FROM sample"))

    with pytest.raises(EstimatorError, match="aborted"):
        write_and_swallow()
    database.insert_rows(SAMPLE, [{"n": 2}])
    assert database.rows(Sql("SELECT n FROM sample")) == [(2,)]


def test_long_binary_values_come_back_whole(database):
    raw = np.random.default_rng(0).bytes(3 << 20)
    database.insert(SAMPLE, pa.table({"n": [1], "raw": [raw]}))
    database.insert_rows(SAMPLE, [{"n": 2, "raw": raw[:999]}])
    query = Sql("SELECT raw FROM sample ORDER BY n")
    assert [row.raw for row in database.rows(query)] == [raw, raw[:999]]
    assert database.arrow(query)["raw"].to_pylist() == [raw, raw[:999]]


def test_core_statements_keep_their_values(database):
    sample = database.core(SAMPLE, "n", "id", "x", "yes", "moment")
    database.insert_rows(SAMPLE, [{"n": n, "id": text} for n, text in enumerate(TEXTS)])
    for n, text in enumerate(TEXTS):
        assert database.row(select(sample.c.n).where(sample.c.id == text)) == (n,)

    changes = {"id": None, "x": np.float64(0.1), "yes": False, "moment": hour(1)}
    database.execute(sample.update().where(sample.c.n % 5 == np.int64(4)).values(changes))
    database.execute(sample.delete().where(sample.c.n.not_in([4, 5])))
    database.execute(sample.delete().where(sample.c.n.in_([])))
    assert database.arrow(sample.select().order_by(sample.c.n)).to_pylist() == [
        {"n": 4, **changes},
        {"n": 5, **dict.fromkeys(changes), "id": TEXTS[5]},
    ]
    assert database.row(select(func.count().label("rows")).select_from(sample)).rows == 2


@pytest.mark.parametrize("name", ["bandit", 'a.b "c" 50%s :x %(y)s'])
def test_core_statements_find_the_bandit_whatever_its_file_is_called(tmp_path, name):
    project = Project(tmp_path, f"duckdb:///{name}.duckdb")
    project.write("events/1.csv", [(hour(0), "x", "a", 10, 1)])
    project.run()
    assert project.cli("show", "--slot", "x", "--format", "csv").stdout.count("\n1,x,") == 1
