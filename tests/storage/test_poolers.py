"""Behind a real PgBouncer. A pool of one makes every client meet what the last one left."""

import psycopg
import pytest
from sqlalchemy import make_url

import estimator
from estimator.serving import Allocations
from estimator.storage import Sql, connect, parse_url, writing
from estimator.storage.engines.postgresql import Engine
from tests.project import TABLE, Project, hour
from tests.servers.pgbouncer import pgbouncer

# A migration's DO block loads PL/pgSQL, which then lists settings of its own.
SETTINGS = "SELECT name, setting FROM pg_settings WHERE name !~ '^plpgsql' ORDER BY name"
LOCKS = (
    "SELECT 1 FROM pg_locks JOIN pg_database ON pg_database.oid = database"
    " WHERE locktype = 'advisory' AND datname = current_database()"
)


def client(url):
    address = make_url(url).set(drivername="postgresql").render_as_string(hide_password=False)
    return psycopg.connect(address, prepare_threshold=None)


def session_state(url):
    """What another application finds on the pool's connection."""
    with client(url) as other:
        queries = ("SELECT pg_backend_pid()", SETTINGS, "TABLE pg_prepared_statements", LOCKS)
        return [other.execute(query).fetchall() for query in queries]


@pytest.mark.parametrize(("pool_size", "reset"), [(1, "DISCARD ALL"), (2, "")])
def test_runs_take_over_used_connections_in_session_mode(guest, pool_size, reset):
    with pgbouncer(guest.database, "session", pool_size, server_reset_query=reset) as url:
        guest.use(url)
        before = session_state(url)
        with client(url) as other:  # from here on, its server process cannot resize temp_buffers
            other.execute("CREATE TEMPORARY TABLE used ON COMMIT DROP AS SELECT 1")
        guest.run_an_hour()
        guest.run_an_hour()
        assert session_state(url)[1:] == before[1:]


def test_readers_leave_nothing_behind_in_transaction_mode(guest, tmp_path):
    guest.run_an_hour()
    with pgbouncer(guest.database, "transaction") as url:
        before = session_state(url)
        guest.use(url)
        served = Allocations.load(guest.config, refresh_seconds=None)
        for _ in range(7):  # psycopg would by now have prepared a statement
            assert not served.refresh()
        assert (served.choose("slot 0").run_id, served.last_error) == (1, None)
        starts = estimator.read("counts", guest.config)["period_start"].to_pylist()
        assert set(starts) == {hour(0), hour(1)}

        (folder := tmp_path / "elsewhere").mkdir()
        elsewhere = Project(folder)
        elsewhere.configure(TABLE | {"database": url})
        elsewhere.run()
        assert elsewhere.counts() == guest.counts()
        assert session_state(url) == before


def test_each_statement_has_our_settings_in_transaction_mode(guest):
    with (
        pgbouncer(guest.database, "transaction") as url,
        connect(parse_url(url, guest.folder)) as database,
    ):
        query = Sql("SELECT current_setting('TimeZone') AS zone")
        assert database.row(query).zone == database.arrow(query)["zone"][0].as_py() == "UTC"


@pytest.mark.parametrize("pool_size", [1, 5])
def test_a_run_is_refused_in_transaction_mode_and_leaves_no_lock(guest, pool_size):
    with_password = make_url(guest.database).set(password="pw").render_as_string(False)
    with pgbouncer(with_password, "transaction", pool_size) as url:
        before = session_state(url)
        guest.use(url)
        result = guest.cli("run")
        assert (result.exit_code, "in session mode" in result.stderr) == (2, True)
        assert session_state(url) == before
    assert guest.sql("SELECT to_regnamespace('bandit')") == [(None,)]


def test_a_run_that_is_moved_to_another_connection_stops(guest, monkeypatch):
    """In a busy pool, the second client may miss the connection that holds the lock."""
    monkeypatch.setattr(Engine, "_finds_a_row_elsewhere", lambda *_: False)
    with pgbouncer(guest.database, "transaction", 2) as url:
        guest.use(url)
        with writing(guest.settings) as database, client(url) as other:
            other.execute("SELECT 1")
            with pytest.raises(estimator.SettingsError, match="transaction mode"):
                database.transaction().__enter__()


def test_the_poolers_refusal_of_a_login_is_no_outage(guest):
    with_password = make_url(guest.database).set(password="right").render_as_string(False)
    with pgbouncer(with_password, "session") as url:
        for wrong in ({"password": "wrong"}, {"database": "absent"}, {"username": "nobody"}):
            guest.use(make_url(url).set(**wrong).render_as_string(hide_password=False))
            assert "refused the login" in guest.cli("run").stderr, wrong
