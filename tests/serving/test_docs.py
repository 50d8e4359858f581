"""Runs the examples of docs/serving.md and docs/allocation.md."""

import re
import uuid

import numpy as np
import psycopg
import pytest
from sqlalchemy import make_url

from estimator.allocation import reallocate
from estimator.serving import Allocations
from tests.doc_examples import code_blocks, read_page
from tests.project import Project, hour
from tests.serving.published import shares


def test_the_python_examples_run(project, publish, monkeypatch, capsys):
    project.configure(allocation={"positions": 2})
    monkeypatch.chdir(publish(project).folder)
    names = {}
    exec("\n".join(code_blocks("docs/serving.md", "python")), names)
    names["allocations"].close()
    assert re.fullmatch(r"[ab] 0\.\d+ 1\n1 [a-e] \S+\n2 [a-e] \S+\n", capsys.readouterr().out)


def test_the_look_ups_give_the_published_shares(project, publish):
    project.configure(allocation={"positions": 2})
    publish(project)
    arm, page, _ = code_blocks("docs/serving.md", "sql")
    points = "SELECT (n + 0.5) / 5000 AS point FROM generate_series(0, 4999) AS numbers (n)"

    def at_each_point(query):
        bound = query.replace("$1", "'home'").replace("$2", "point")
        return project.sql(f"SELECT found.* FROM ({points}) AS points, LATERAL ({bound}) AS found")

    for position, arms in (
        (1, [row.arm for row in at_each_point(arm)]),
        (2, [row.arm for row in at_each_point(page) if row.position == 2]),
    ):
        assert len(arms) == 5000
        for name, share in shares(project, position=position).items():
            assert arms.count(name) / 5000 == pytest.approx(share, abs=1e-3)


def test_the_grants_suffice_and_the_look_ups_use_an_index(postgres_url, tmp_path, monkeypatch):
    project = Project(tmp_path, postgres_url)
    project.configure(allocation={"positions": 2})
    rows = [(hour(0), f"slot{s}", f"arm{a}", 100, a) for s in range(500) for a in range(6)]
    project.write("events/0.csv", rows)
    project.run(until=hour(1))
    *look_ups, grants = code_blocks("docs/serving.md", "sql")
    role = f"reader_{uuid.uuid4().hex}"
    project.sql(grants.replace("bandit_reader", role))
    project.sql(f"ALTER ROLE {role} SET default_transaction_read_only = on")
    url = make_url(postgres_url).set(drivername="postgresql", username=role).render_as_string()

    with psycopg.connect(url, cursor_factory=psycopg.RawCursor) as reader:
        for look_up, length in zip(look_ups, (1, 2), strict=True):
            assert len(reader.execute(look_up, ["slot7", 0.5]).fetchall()) == length
            plan = str(reader.execute(f"EXPLAIN {look_up}", ["slot7", 0.5]).fetchall())
            assert re.search(r"Index Cond: [^\n]*run_id = [^\n]*?slot = ", plan)
            assert not re.search(r"Seq Scan on (allocation|slate)", plan)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.execute("SELECT * FROM bandit.counts")
    monkeypatch.setenv("ESTIMATOR_DATABASE_URL", url)
    with Allocations.load(project.config) as client:
        assert len(client.choose_slate("slot7").arms) == 2


def test_the_worked_example_of_limits():
    page = read_page("docs/allocation.md")
    rows = re.findall(r"\| ([\d.]+) \| (?:`(\w+) = ([\d.]+)` )?\| ([\d.]+) \|", page)
    limits = {
        name: np.array([float(value) if limit == name else np.nan for _, limit, value, _ in rows])
        for name in ("min_share", "max_share")
    }
    result = reallocate(np.array([[float(row[0])] for row in rows]), np.zeros(4, int), **limits)
    assert result.share == pytest.approx([float(row[3]) for row in rows])
