import uuid

import pytest
from sqlalchemy import make_url

from estimator.storage import Sql, migrations
from tests.doc_examples import code_blocks
from tests.project import TABLE, Project
from tests.servers.twins import hourly_counts


class Guest(Project):
    """A bandit on a table in PostgreSQL. Its `sql` is the superuser's, whoever runs it."""

    def __init__(self, folder, database):
        super().__init__(folder, database)
        self.hours = 0
        self.add_hour()
        self.use(database)

    def use(self, url, **source):
        self.configure(TABLE | source, database=url, model={"discount": 0.9})

    def add_hour(self):
        self.load(hourly_counts([self.hours], slots=2, arms=2))
        self.hours += 1

    def run_an_hour(self):
        self.add_hour()
        assert self.run().status == "published"
        assert self.sql("SELECT sum(views) FROM bandit.counts") == [(2000 * self.hours,)]

    def url_of(self, role):
        return make_url(self.database).set(username=role).render_as_string()

    def new_role(self, *statements):
        role = f"role_{uuid.uuid4().hex[:12]}"
        self.sql(";".join([f"CREATE ROLE {role} LOGIN", *statements]).replace("{role}", role))
        return role


@pytest.fixture
def guest(tmp_path, postgres_url):
    return Guest(tmp_path, postgres_url)


@pytest.fixture
def writer(guest):
    """A role with the documented grants and no others, which then runs the bandit."""
    role, name = f"writer_{uuid.uuid4().hex[:12]}", make_url(guest.database).database
    (grants,) = code_blocks("docs/databases.md", "sql")
    guest.sql(f"REVOKE ALL ON DATABASE {name} FROM PUBLIC")
    guest.sql(grants.replace("bandit_writer", role).replace("shop", name))
    guest.use(guest.url_of(role))
    return role


@pytest.fixture
def upgrade(monkeypatch):
    """Gives a function that adds a version to the schema, with a statement for each file."""

    def add(*statements):
        versions = migrations._versions()
        versions[max(versions) + 1] = list(map(Sql, statements))
        monkeypatch.setattr(migrations, "_versions", lambda: versions)

    return add


@pytest.fixture
def no_retries(monkeypatch):
    monkeypatch.setattr("estimator.storage.connecting.RETRY_SECONDS", 0)
