from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

from estimator.storage import Sql, bulk, connect, parse_url
from estimator.storage.templates import literal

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


@pytest.fixture
def database(project):
    with connect(parse_url(project.database, project.folder)) as database:
        columns = "n INTEGER, id TEXT, x DOUBLE PRECISION, yes BOOLEAN, moment TIMESTAMPTZ"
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
        }
    )
    database.insert(Sql("sample"), rows)
    assert database.arrow(Sql("SELECT * FROM sample ORDER BY n")).to_pylist() == rows.to_pylist()


def test_a_result_streams_whole_in_bounded_pieces(database, monkeypatch):
    monkeypatch.setattr(bulk, "BATCH_ROWS", 3000)
    monkeypatch.setattr(bulk, "_BATCH_BYTES", 10_000)
    database.insert(Sql("sample"), pa.table({"n": range(10_000)}))
    pieces = list(bulk.stream(database, Sql("SELECT n FROM sample ORDER BY n")))
    assert max(piece.num_rows for piece in pieces) <= 3000
    assert pa.concat_tables(pieces)["n"].to_pylist() == list(range(10_000))


def test_an_empty_result_keeps_its_columns(database):
    assert database.arrow(Sql("SELECT n, id FROM sample")).column_names == ["n", "id"]


def test_an_id_with_a_nul_does_not_stop_a_write(database):
    database.insert(Sql("sample"), pa.table({"id": ["a\0b"]}))
    assert database.row(Sql("SELECT id FROM sample")).id in ("a\0b", "a\ufffdb")


def test_a_literal_is_its_value(database):
    for value in (*TEXTS, -3, 0.1, 1e-300, True, None, datetime(2024, 3, 1, 5, 6, 7, 8, UTC)):
        assert database.row(Sql(f"SELECT {literal(value)} AS value")).value == value


def test_a_transaction_that_fails_leaves_nothing(database):
    def write_then_fail():
        with database.transaction():
            database.insert(Sql("sample"), pa.table({"n": [1]}))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_then_fail()
    assert database.rows(Sql("SELECT * FROM sample")) == []
