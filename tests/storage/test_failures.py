"""A failure's kind comes from its class and code, and never from the names in it."""

import json
import signal
import ssl
import subprocess
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import quote

import pytest
from sqlalchemy import make_url

from estimator.errors import EstimatorError, SettingsError, UnavailableError
from estimator.storage import QueryError, Sql, connect, identifier, parse_url, writing

MISLEADING = (
    "ad_server_stats",
    "connection refused",
    "No space left",
    "Could not set lock",
    "authentication failed",
)


def failure_of(url, statement="SELECT 1"):
    with pytest.raises(EstimatorError) as raised, connect(parse_url(url, None)) as database:
        database.rows(Sql(statement))
    return raised.value


def test_a_missing_table_is_no_outage_whatever_it_is_called(project):
    with project.connect() as database:
        for name in MISLEADING:
            with pytest.raises(QueryError, match=name):
                database.rows(Sql(f"SELECT * FROM {identifier(name)}"))
    project.configure({"path": None, "table": MISLEADING[0]})
    assert "Table ad_server_stats cannot be read" in project.cli("run").stderr


def test_a_missing_file_is_no_full_disk(tmp_path):
    for name in MISLEADING:
        error = failure_of("duckdb:///:memory:", f"FROM read_csv('{tmp_path}/{name}.csv')")
        assert isinstance(error, QueryError), name


@pytest.mark.parametrize(
    ("condition", "kind", "words"),
    [
        ("disk_full", EstimatorError, "is full"),
        ("deadlock_detected", UnavailableError, "Another session"),
        ("serialization_failure", UnavailableError, "Another session"),
        ("crash_shutdown", UnavailableError, "Cannot reach"),
        ("query_canceled", EstimatorError, "A time limit"),
        ("insufficient_privilege", QueryError, "Grant that"),
        ("division_by_zero", QueryError, "reported"),
    ],
)
def test_postgres_may_speak_any_language(postgres, condition, kind, words):
    error = failure_of(
        postgres, f"DO $$ BEGIN RAISE 'Fehler' USING ERRCODE = '{condition}'; END $$"
    )
    assert (isinstance(error, kind), words in str(error)) == (True, True)
    assert isinstance(error, UnavailableError) == (kind is UnavailableError)


@pytest.mark.parametrize("option", ["sslmod=require", "sslmode=yes", "connect_timeout=soon"])
def test_a_wrong_option_is_a_wrong_setting(postgres, option):
    error = failure_of(f"{postgres}?{option}")
    assert isinstance(error, SettingsError)
    assert option.partition("=")[0] in str(error)


def test_a_missing_database_is_no_outage(postgres):
    error = failure_of(make_url(postgres).set(database="connection refused").render_as_string())
    assert "refused the login" in str(error)


def test_a_writer_that_lost_its_connection_does_not_go_on_without_the_lock(guest):
    with writing(guest.settings) as database:
        with pytest.raises(UnavailableError), database.transaction():
            database.execute(Sql("SELECT pg_terminate_backend(pg_backend_pid())"))
        with pytest.raises(UnavailableError):
            database.execute(Sql("SELECT 1"))


def test_a_time_out_like_airflows_ends_a_long_statement(project):
    class TimedOut(BaseException):
        pass

    def time_out(*_):
        raise TimedOut

    long = "SELECT sum(sqrt(n)) FROM range(3000000000) AS numbers (n)"
    long = long if project.database.startswith("duckdb") else "SELECT pg_sleep(20)"
    earlier, start = signal.signal(signal.SIGALRM, time_out), time.monotonic()
    try:
        for _ in range(4):  # DuckDB gives the scan to the waiting thread about half of the time
            with writing(project.settings) as database:
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                with pytest.raises((TimedOut, EstimatorError)), database.transaction():
                    database.execute(Sql(long))
    finally:
        signal.signal(signal.SIGALRM, earlier)
    assert time.monotonic() - start < 15


@contextmanager
def gateway(status, certificate=None):
    """Answers every query with one status, as a proxy before Trino would. Gives its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"trino://me@127.0.0.1:{server.server_port}/iceberg"
        finally:
            server.shutdown()


def test_a_trino_that_is_down_is_an_outage():
    with gateway(502) as url:
        pass
    assert isinstance(failure_of(url), UnavailableError)


@pytest.mark.parametrize("status", [502, 503, 504])
def test_a_gateways_error_before_trino_is_an_outage(status):
    with gateway(status) as url:
        error = failure_of(url)
    assert (type(error), str(status) in str(error)) == (UnavailableError, True)


def test_verify_may_be_a_path_or_a_boolean(tmp_path, monkeypatch):
    for variable in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(variable, raising=False)
    certificate = tmp_path / "authority.pem"
    subprocess.run(
        [
            *["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"],
            *["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate],
            *["-keyout", certificate.with_suffix(".key")],
        ],
        check=True,
        capture_output=True,
    )
    with gateway(401, certificate) as url:

        def outcome(verify):
            return str(failure_of(f"{url}?http_scheme=https&verify={quote(verify)}"))

        for trusting in (str(certificate), json.dumps(str(certificate))):
            assert "refused the login" in outcome(trusting)  # so the handshake passed
        with pytest.warns(match="Unverified HTTPS"):
            assert "refused the login" in outcome("False")
        assert "is not trusted" in outcome("true")
        assert "verify is neither" in outcome(str(tmp_path / "absent.pem"))


@pytest.mark.parametrize("ending", ["/a/b/c", "/a?client_tags=bandit", "/a?http_scheme=ftp"])
def test_a_wrong_trino_url_is_a_wrong_setting(ending):
    with gateway(401) as url:
        assert isinstance(failure_of(url.removesuffix("/iceberg") + ending), SettingsError)
