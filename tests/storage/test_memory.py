import pytest

from estimator.errors import EstimatorError
from estimator.storage import Sql, connect, parse_url

LIMIT = Sql("SELECT current_setting('memory_limit')")


def test_duckdb_spills_past_its_limit_and_not_into_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("estimator.storage.engines.duckdb.MEMORY_MIB", 40)
    monkeypatch.setattr("estimator.storage.engines.duckdb.MEMORY_MIB_A_THREAD", 0)
    monkeypatch.chdir(tmp_path)
    with connect(parse_url("duckdb:///:memory:", tmp_path)) as duck:
        assert duck.row(LIMIT) == ("40.0 MiB",)
        duck.execute(Sql("SET threads = 1"))
        duck.execute(Sql("CREATE TEMPORARY TABLE big AS SELECT hash(range) FROM range(8000000)"))
        assert duck.rows(Sql("FROM duckdb_temporary_files()"))
        assert not list(tmp_path.iterdir())
        with pytest.raises(EstimatorError, match=r"\?memory_limit="):
            duck.rows(Sql("SELECT len(list(range)) FROM range(80000000)"))


def test_the_url_may_set_another_limit(tmp_path):
    with connect(parse_url("duckdb:///big.duckdb?memory_limit=64GiB", tmp_path)) as duck:
        assert duck.row(LIMIT) == ("64.0 GiB",)
