"""Living beside other roles, backups, views, replicas and time-outs."""

import re
import subprocess
import sys
import time
import tomllib
from contextlib import nullcontext

import psycopg
import pytest
from sqlalchemy import make_url

import estimator
from estimator.errors import EstimatorError, UnavailableError
from estimator.pipeline import RUN, perform
from estimator.serving import Allocations
from estimator.storage import Sql, writing
from tests.doc_examples import code_blocks, read_page
from tests.project import Project
from tests.servers.airflow import wait_for
from tests.servers.pgbouncer import pgbouncer
from tests.servers.postgres import postgres_programs, postgres_server
from tests.storage.conftest import Guest

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'bandit'"
ADD_A_TABLE = "CREATE TABLE added (n INTEGER); CREATE VIEW added_view AS SELECT * FROM added"


def libpq(url):
    return make_url(url).set(drivername="postgresql").render_as_string()


def owners(guest):
    query = (
        "SELECT relowner::regrole::text FROM pg_class WHERE relnamespace = 'bandit'::regnamespace"
    )
    return {owner for (owner,) in guest.sql(query)}


def migrate(project):
    with writing(project.settings):
        pass


def sleeping(seconds):
    return {
        "table": None,
        "query": f"SELECT events.* FROM events, (SELECT pg_sleep({seconds})) AS nap",
    }


def test_the_documented_grants_suffice(guest, writer):
    guest.configure(
        {"path": None, "table": "events"}, database=guest.url_of(writer), history={"max_rows": 1}
    )
    guest.run_an_hour()
    guest.run_an_hour()
    for command in ("nightly", "rebuild", "sql", "show"):
        assert guest.cli(command).exit_code == 0, command
    assert owners(guest) == {writer}


def test_an_admins_run_does_not_lock_the_service_out(guest, writer):
    guest.run_an_hour()
    guest.use(guest.database)
    guest.run_an_hour()
    guest.use(guest.url_of(writer))
    guest.run_an_hour()
    assert owners(guest) == {writer}


@pytest.mark.parametrize("owns", ["schema", "database"])
def test_what_an_admin_creates_belongs_to_the_service(guest, upgrade, owns):
    grant = {
        "schema": "CREATE SCHEMA bandit AUTHORIZATION {role}",
        "database": f"ALTER DATABASE {make_url(guest.database).database} OWNER TO {{role}}",
    }
    role = guest.new_role(grant[owns], "GRANT SELECT ON events TO {role}")
    migrate(guest)
    upgrade(ADD_A_TABLE)
    migrate(guest)
    assert owners(guest) == {role}
    guest.use(guest.url_of(role))
    guest.run_an_hour()


def test_an_admins_upgrade_hands_back_a_table_that_an_admin_took(guest, writer, upgrade):
    guest.run_an_hour()
    guest.sql("ALTER TABLE bandit.runs OWNER TO postgres")
    with pytest.raises(EstimatorError, match=r"permission denied for table runs.*the owner"):
        guest.run()
    guest.use(guest.database)
    upgrade(ADD_A_TABLE)
    migrate(guest)
    guest.use(guest.url_of(writer))
    guest.run_an_hour()


def test_an_upgrade_keeps_grants_and_leaves_the_users_own_tables_alone(guest, writer, upgrade):
    upgrade(ADD_A_TABLE)
    migrate(guest)
    guest.sql("CREATE TABLE bandit.notes (note TEXT)")
    reader = guest.new_role("GRANT SELECT ON bandit.added_view, bandit.state TO {role}")
    editor = guest.new_role("GRANT SELECT, UPDATE ON bandit.state TO {role}")
    guest.use(guest.database)
    upgrade(
        "DROP VIEW added_view", "CREATE VIEW added_view AS SELECT 1 AS n", "CREATE TABLE new ()"
    )
    migrate(guest)

    def may(role, right, table):
        return guest.sql(f"SELECT has_table_privilege('{role}', 'bandit.{table}', '{right}')")[0][0]

    assert may(reader, "SELECT", "added_view")
    assert may(editor, "UPDATE", "new")
    assert not may(reader, "SELECT", "new")
    assert not may(editor, "SELECT", "notes")
    notes = "SELECT relowner::regrole::text, relreplident FROM pg_class WHERE relname = 'notes'"
    assert guest.sql(notes) == [("postgres", "d")]


def test_a_dump_under_way_does_not_hold_a_run_up_and_restores(guest, no_retries):
    guest.use(f"{guest.database}?options=-c%20lock_timeout%3D20ms")
    guest.run_an_hour()
    guest.sql("CREATE TABLE ballast AS SELECT md5(n::text) FROM generate_series(1, 20000) AS n")
    programs = postgres_programs()
    # With nobody reading its output, it stops in mid-dump with every table locked.
    command = [programs / "pg_dump", libpq(guest.database)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as dump:
        start = dump.stdout.read(1)
        guest.run_an_hour()
        assert dump.poll() is None
        script = start + dump.stdout.read()
    guest.sql("DROP SCHEMA bandit CASCADE; DROP TABLE events, ballast")
    restore = [programs / "psql", "--quiet", "--set", "ON_ERROR_STOP=1", libpq(guest.database)]
    subprocess.run(restore, input=script, check=True)
    guest.hours -= 1
    guest.run_an_hour()


def test_an_analysts_views_do_not_stop_a_run(guest):
    guest.run_an_hour()
    for (table,) in guest.sql(TABLES):
        guest.sql(f"CREATE VIEW public.my_{table} AS SELECT * FROM bandit.{table}")
    guest.run_an_hour()
    assert guest.cli("rebuild").exit_code == 0
    assert guest.sql("SELECT count(*) FROM my_runs") == [(3,)]


def test_an_upgrade_gives_way_to_a_backup_and_names_a_view_in_its_way(guest, upgrade, monkeypatch):
    monkeypatch.setattr("estimator.storage.engines.postgresql.UPGRADE_WAIT_SECONDS", 0.05)
    upgrade(ADD_A_TABLE)
    migrate(guest)
    upgrade("DROP VIEW added_view")
    with psycopg.connect(libpq(guest.database)) as backup:
        backup.execute("LOCK bandit.added_view IN ACCESS SHARE MODE")
        with pytest.raises(UnavailableError, match="such as a backup"):
            migrate(guest)
    guest.sql("CREATE VIEW dashboard AS SELECT * FROM bandit.added_view")
    with pytest.raises(EstimatorError, match=r"drop yours.*view public.dashboard depends"):
        migrate(guest)


def test_a_publication_for_all_tables_stops_no_migration_and_no_run(guest, upgrade):
    guest.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    upgrade(ADD_A_TABLE, "UPDATE added SET n = 1")
    migrate(guest)
    for (table,) in guest.sql(TABLES):
        guest.sql(f"DELETE FROM bandit.{table} WHERE FALSE")  # refused without an identity
    guest.run_an_hour()
    guest.run_an_hour()


def test_tables_from_before_a_publication_can_be_upgraded(guest, upgrade):
    migrate(guest)
    guest.sql("ALTER TABLE bandit.state REPLICA IDENTITY DEFAULT")
    guest.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    upgrade("UPDATE state SET revision = 7")
    migrate(guest)
    assert guest.rows("state", "revision") == [(7,)]


def test_a_logical_subscriber_follows_the_bandit(tmp_path):
    with postgres_server("-c wal_level=logical") as url:
        guest = Guest(tmp_path, url)
        guest.sql("CREATE PUBLICATION everything FOR ALL TABLES")
        migrate(guest)
        guest.sql("CREATE DATABASE copy")
        (folder := tmp_path / "copy").mkdir()
        copy = Guest(folder, make_url(url).set(database="copy").render_as_string())
        migrate(copy)
        guest.sql("SELECT pg_create_logical_replication_slot('follower', 'pgoutput')")
        copy.sql(
            f"CREATE SUBSCRIPTION follower CONNECTION '{libpq(url)}' PUBLICATION everything"
            " WITH (create_slot = false, copy_data = false)"
        )
        guest.run_an_hour()
        guest.run_an_hour()
        wait_for(lambda: copy.shares() == guest.shares(), "the subscriber", 10, 0.05)
        assert copy.counts() == guest.counts()


def test_inherited_time_outs_stop_nothing(guest, writer):
    for setting in ("statement_timeout", "idle_in_transaction_session_timeout"):
        guest.sql(f"ALTER ROLE {writer} SET {setting} = '200ms'")
    guest.sql(f"ALTER ROLE {writer} SET idle_session_timeout = '200ms'")

    def dawdle(job):
        time.sleep(0.3)
        with job.database.transaction():
            job.database.execute(Sql("SELECT pg_sleep(0.3)"))
            time.sleep(0.3)

    assert perform(guest.settings, [dawdle, *RUN]).status == "published"


@pytest.mark.parametrize("limit", ["statement_timeout", "idle_in_transaction_session_timeout"])
def test_a_limit_in_the_url_holds_and_is_reported_as_one(guest, limit):
    migrate(guest)
    (example,) = code_blocks("docs/databases.md", "toml")
    options = tomllib.loads(example)["database"].partition("?")[2]
    guest.use(
        f"{guest.database}?" + options.replace("statement_timeout", limit).replace("30min", "200")
    )

    def dawdle(job):
        with job.database.transaction():
            job.database.execute(Sql("SELECT 1"))
            time.sleep(0.4)
            job.database.execute(Sql("SELECT pg_sleep(0.4)"))

    with pytest.raises(EstimatorError, match=r"A time limit.*due to .*timeout") as raised:
        perform(guest.settings, [dawdle])
    assert not isinstance(raised.value, UnavailableError)


def test_the_documented_settings_are_those_in_force(guest):
    table = read_page("docs/databases.md").partition("## Time-outs")[2]
    rows = re.findall(r"^\| (`.*`) \| `(\w+)` \|$", table, re.MULTILINE)
    assert len(rows) == 5
    for names, value in rows:
        for name in re.findall(r"\w+", names):
            assert guest.sql(f"SELECT current_setting('{name}', TRUE)")[0][0] in (value, None)


@pytest.mark.parametrize("route", ["direct", "session"])
def test_a_killed_runs_statement_ends_and_frees_the_lock(guest, monkeypatch, route):
    monkeypatch.setattr("estimator.storage.sessions.LOCK_WAIT_SECONDS", 10)
    asleep = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    pooled = pgbouncer(guest.database, route, 2)
    with nullcontext(guest.database) if route == "direct" else pooled as url:
        guest.use(url, **sleeping(300))
        with subprocess.Popen([sys.executable, "-m", "estimator", "run"], cwd=guest.folder) as run:
            try:
                wait_for(lambda: guest.sql(asleep), "the statement to start", 60, 0.05)
            finally:
                run.kill()
        guest.use(url)
        guest.run_an_hour()
    assert not guest.sql(asleep)


@pytest.mark.parametrize(("encoding", "works"), [("LATIN1", False), ("SQL_ASCII", True)])
def test_an_encoding_that_cannot_hold_every_id_is_refused(guest, encoding, works):
    name = f"{make_url(guest.database).database}_{encoding.lower()}"
    guest.sql(f"CREATE DATABASE {name} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    project = Project(guest.folder, make_url(guest.database).set(database=name).render_as_string())
    project.write("events/1.csv", [("2024-03-01 00:00", "日本", "é", 10, 1)])
    result = project.cli("run")
    if works:
        assert project.shares() == {("日本", "é"): 1}
    else:
        assert (result.exit_code, "ENCODING 'UTF8'" in result.stderr) == (2, True)
        assert project.sql(TABLES) == []


def test_a_server_that_is_too_old_is_refused(guest, monkeypatch):
    monkeypatch.setattr("estimator.storage.engines.postgresql.LEAST_VERSION", 99)
    result = guest.cli("run")
    assert (result.exit_code, "Use 99 or later" in result.stderr) == (2, True)


def test_a_read_only_server_serves_readers_and_tells_a_run_why_not(guest, writer):
    guest.run_an_hour()
    guest.add_hour()
    guest.sql(f"ALTER ROLE {writer} SET default_transaction_read_only = on")
    assert estimator.read("allocation", guest.config).num_rows == 4
    assert Allocations.load(guest.config, refresh_seconds=None).run_id == 1
    assert "is read-only" in guest.cli("run").stderr
