"""Passwords reach no message, traceback or table."""

import re
import traceback

import pytest
from sqlalchemy import make_url

from estimator import EstimatorError, SettingsError
from estimator.storage import connect, parse_url
from estimator.storage.urls import describe
from tests.project import TABLE, hour

SECRET = "hunter2"


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://me:x@{SECRET}@localhost/shop",
        f"postgresql://me:x@y/{SECRET}@localhost/shop",
        f"postgresql://me:{SECRET}/shop",
        f"postgresql:/me:{SECRET}@localhost/shop",
        f"mysql://me:x@{SECRET}@localhost/shop",
        f"host=localhost password={SECRET}",
        f"postgresql://me@localhost/shop&password={SECRET}",
        f"postgresql://me@localhost&password={SECRET}",
        f"postgresql://me;password={SECRET}@localhost/shop",
        f"postgresql://me@localhost/shop password={SECRET}",
        f"postgresql://me@localhost/shop:{SECRET}",
        f"postgresql://me@localhost/shop?sslmode=require?password={SECRET}",
        f"postgresql://me@localhost/shop?application_name=a;password={SECRET}",
        f"postgresql://localhost:5432/shop?password=x@{SECRET}",
        f"postgresql://me:x@{SECRET}?y@localhost/shop",
        f"trino://me@localhost/iceberg&access_token={SECRET}",
        f"duckdb:///postgresql://me:{SECRET}@localhost/shop",
        f"duckdb:///shop.duckdb&motherduck_token={SECRET}",
    ],
)
def test_a_malformed_url_is_not_repeated(tmp_path, url):
    with pytest.raises(SettingsError) as raised:
        parse_url(url, tmp_path)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("login", "option"),
    [(f"me:{SECRET}", ""), ("me", f"&password={SECRET}"), ("me", f"&sslpassword={SECRET}")],
)
@pytest.mark.parametrize("role", ["state", "source"])
def test_a_failure_shows_no_password(duckdb_project, monkeypatch, login, option, role):
    url = f"postgresql://{login}@/shop?host={duckdb_project.folder}{option}"  # no server is there
    monkeypatch.setattr("estimator.storage.connecting.RETRY_SECONDS", 0)
    if role == "state":
        duckdb_project.configure(database=url)
    else:
        duckdb_project.configure(TABLE | {"database": url})
    with pytest.raises(EstimatorError) as raised:
        duckdb_project.run()
    assert SECRET not in "".join(traceback.format_exception(raised.value))
    assert SECRET not in repr(duckdb_project.settings)
    for file in duckdb_project.folder.glob("estimator.duckdb*"):
        assert SECRET.encode() not in file.read_bytes()


@pytest.mark.parametrize("project", ["postgresql"], indirect=True)
def test_no_table_holds_a_password(project):
    url = make_url(project.database).set(password=SECRET).render_as_string(hide_password=False)
    project.configure(TABLE | {"database": url + "?application_name=source"}, database=url)
    outputs = [project.cli("run").output]
    project.load([(hour(0), "x", "a", 10, 1)])
    outputs += [project.cli(command).output for command in ("run", "status")]
    assert project.rows("runs", "run_id", "status")[-1][1] == "published"
    query = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'bandit'"
    outputs += [repr(project.sql(f"SELECT * FROM bandit.{name}")) for (name,) in project.sql(query)]
    assert SECRET not in "".join(outputs)


def test_a_password_that_is_a_common_word_does_not_disguise_the_failure(
    duckdb_project, monkeypatch
):
    monkeypatch.setattr("estimator.storage.connecting.RETRY_SECONDS", 0)
    duckdb_project.configure(
        database=f"postgresql://me:connection@/shop?host={duckdb_project.folder}"
    )
    assert "Cannot reach" in duckdb_project.cli("run").stderr


def slips(text):
    """The text with one mark lost, or typed as another."""
    for mark in re.finditer(r"[:/@?&=]", text):
        for typed in ["", *":/@?&=;#, "]:
            yield text[: mark.start()] + typed + text[mark.end() :]


def test_no_slip_of_one_mark_shows_the_password(postgres, tmp_path):
    server = make_url(postgres)
    place = f"{server.host}:{server.port}/postgres"
    meant = [
        f"postgresql://me:{SECRET}@{place}?sslmode=disable",
        f"postgresql://me@{place}?password={SECRET}&sslmode=disable",
        f"postgresql://me@{place}?sslmode=disable&password={SECRET}",
        f"postgresql://{place}?user=me&password={SECRET}",
    ]
    tried = 0
    for text in sorted({slip for right in meant for slip in slips(right)}):
        try:
            url = parse_url(text, tmp_path)
            assert SECRET not in describe(url), text
            if (url.host, url.port) == (server.host, server.port):  # call nobody else
                tried += 1
                with connect(url):
                    pytest.fail(f"{text} names no role, and got in")
        except EstimatorError as error:
            assert SECRET not in "".join(traceback.format_exception(error)), text  # noqa: PT017
    assert tried > 5


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (
            "postgresql://me%40corp:p%40s/s?:=&@[::1]:6432/My Shop",
            ("me@corp", "p@s/s?:=&", "My Shop"),
        ),
        ("postgresql://me@host/R&D?options=-c%20a%3Db&password=a@b?c=", ("me", None, "R&D")),
        ("postgresql:///password_manager?host=/run/postgresql", (None, None, "password_manager")),
        ('trino://me@corp.com@host/lake/ads?client_tags=["a"]', ("me@corp.com", None, "lake/ads")),
    ],
)
def test_unusual_urls_that_are_right_are_taken(tmp_path, text, parts):
    url = parse_url(text, tmp_path)
    assert (url.username, url.password, url.database) == parts
