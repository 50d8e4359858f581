"""Passwords reach no message, traceback or table."""

import traceback

import pytest
from sqlalchemy import make_url

from estimator import EstimatorError, SettingsError
from estimator.storage import parse_url
from tests.project import TABLE, hour

SECRET = "hunter2"


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://me:x@{SECRET}@localhost/shop",
        f"postgresql://me:x@y/{SECRET}@localhost/shop",
        f"postgresql://me:{SECRET}/shop",
        f"postgresql:/me:{SECRET}@localhost/shop",
        f"mysql://me:{SECRET}@localhost/shop",
        f"host=localhost password={SECRET}",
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
