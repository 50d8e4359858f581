"""Runs the examples of docs/serving.md and docs/allocation.md."""

import re
import uuid
from collections import Counter
from datetime import date
from functools import partial

import numpy as np
import psycopg
import pytest
from sqlalchemy import make_url

from estimator.allocation import reallocate
from estimator.keys import fallbacks_of
from estimator.serving import Allocations, slot_name
from estimator.storage.templates import literal
from tests.doc_examples import code_blocks, read_page
from tests.project import Project, hour
from tests.serving.published import TEXTBOOK, segments, shares


def test_the_python_examples_run(project, publish, monkeypatch, capsys):
    project.configure(allocation={"positions": 2})
    monkeypatch.chdir(publish(project).folder)
    names = {}
    exec("\n".join(code_blocks("docs/serving.md", "python")), names)
    names["allocations"].close()
    assert re.fullmatch(r"[ab] 0\.\d+ 1\n1 [a-e] \S+\n2 [a-e] \S+\n", capsys.readouterr().out)


POINTS = 2000
PAST, FUTURE = "2024-03-02T00:00:00Z", "2100-01-01T00:00:00Z"


def looked_up(project, heading, slot, array=None, block=0, position=1):
    """Each arm's part of evenly spread numbers, which must be the probability that came with it."""
    query = code_blocks("docs/serving.md", "sql", heading)[block]
    listed = "NULL" if array is None else f"ARRAY[{literal(array)}]"
    query = query.replace("$1", f"'{slot}'").replace("$2", "point").replace("$3", listed)
    numbers = f"generate_series(0, {POINTS - 1}) AS numbers (n)"
    points = f"(SELECT (n + 0.5) / {POINTS} AS point FROM {numbers}) AS points"
    rows = project.sql(f"SELECT found.* FROM {points}, LATERAL ({query}) AS found")
    if block:
        arms = Counter(row.arm for row in rows if row.position == position)
        return {arm: count / POINTS for arm, count in arms.items()}
    found = Counter((row[0], row[1]) for row in rows if row.arm is not None)
    for (_, probability), count in found.items():
        assert count / POINTS == pytest.approx(probability, abs=1 / POINTS)
    return dict(found.keys())


def assert_close(found, expected):
    for arm in {*found, *expected}:
        assert found.get(arm, 0) == pytest.approx(expected.get(arm, 0), abs=0.005)


def test_the_look_ups_give_the_published_shares(project, publish):
    project.configure(allocation={"positions": 2})
    publish(project)
    assert_close(looked_up(project, "From any language", "home"), shares(project))
    assert_close(looked_up(project, "Eligible arms in SQL", "home"), shares(project))
    second = looked_up(project, "From any language", "home", block=1, position=2)
    assert_close(second, shares(project, position=2))


def test_the_look_ups_keep_to_ends_eligible_arms_and_limits(project, publish):
    project.configure(model=TEXTBOOK, allocation={"positions": 2}, arms={"path": "arms.csv"})
    listed = [("a", None, FUTURE), ("b", 0.3, FUTURE), *((arm, 0.25, None) for arm in "cde")]
    project.write(
        "arms.csv", [("home", *row) for row in listed], ("slot", "arm", "max_share", "ends_at")
    )
    published = shares(publish(project))
    by_rank = partial(looked_up, project, "Eligible arms in SQL", "home")
    assert_close(by_rank(["a", "d"]), {"a": 1 - published["d"], "d": published["d"]})
    assert_close(by_rank(["b", "c", "unknown"]), {"b": 0.3, "c": 0.25})
    # As if the clock had passed its end, with no run since.
    project.sql(f"UPDATE bandit.allocation_rows SET ends_at = '{PAST}' WHERE arm = 'a'")
    assert_close(by_rank(), {"b": 0.3, "c": 0.25, "d": 0.25, "e": 0.2})
    for block in 0, 1:
        assert_close(
            looked_up(project, "From any language", "home", block=block), published | {"a": 0}
        )


def test_the_look_up_of_an_unseen_slot_agrees_with_the_client(project):
    client = Allocations.load(segments(project).config, refresh_seconds=None)
    for slot in "home|desk|US", "home|phone|BR", "home|tv|JP", "shop|phone|JP":
        chances = dict(client.choose(slot, key)[:2] for key in range(3000))
        assert_close(looked_up(project, "Unseen slots in SQL", slot, fallbacks_of(slot)), chances)


def test_the_names_in_the_table():
    rows = re.findall(r"^\| `(slot_name.*)` \| `(.*)` \|$", read_page("docs/serving.md"), re.M)
    assert len(rows) == 3
    for call, name in rows:
        assert eval(call, {"slot_name": slot_name, "date": date}) == name.replace("\\", "")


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
        for look_up, length in zip(look_ups, (1, 2, 1, 1), strict=True):
            values = ["slot7", 0.5, ["arm1", "arm2"]][: 2 + ("$3" in look_up)]
            assert len(reader.execute(look_up, values).fetchall()) == length
            plan = str(reader.execute(f"EXPLAIN {look_up}", values).fetchall())
            assert re.search(r"Index Cond: [^\n]*run_id = [^\n]*?slot = ", plan)
            assert not re.search(r"Seq Scan on (allocation|slate)", plan)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.execute("SELECT * FROM bandit.counts")
    monkeypatch.setenv("ESTIMATOR_DATABASE_URL", url)
    with Allocations.load(project.config) as client:
        assert len(client.choose_slate("slot7").arms) == 2


def test_a_role_without_the_fallback_views_serves_known_slots(
    postgres_url, tmp_path, monkeypatch, caplog
):
    project, role = segments(Project(tmp_path, postgres_url)), f"reader_{uuid.uuid4().hex}"
    grants = code_blocks("docs/serving.md", "sql")[-1].replace("bandit_reader", role)
    views = "bandit.fallback_allocation, bandit.fallback_slates"
    project.sql(f"{grants} REVOKE SELECT ON {views} FROM {role}")
    monkeypatch.setenv(
        "ESTIMATOR_DATABASE_URL", make_url(postgres_url).set(username=role).render_as_string()
    )
    client = Allocations.load(project.config, refresh_seconds=None)
    assert client.choose("home|phone|JP")
    assert client.choose("home|phone|BR") is None
    assert "fallback_allocation" in caplog.text
    project.sql(f"GRANT SELECT ON {views} TO {role}")
    assert client.refresh()
    assert client.choose("home|phone|BR")


def test_the_worked_example_of_limits():
    page = read_page("docs/allocation.md")
    rows = re.findall(r"\| ([\d.]+) \| (?:`(\w+) = ([\d.]+)` )?\| ([\d.]+) \|", page)
    limits = {
        name: np.array([float(value) if limit == name else np.nan for _, limit, value, _ in rows])
        for name in ("min_share", "max_share")
    }
    result = reallocate(np.array([[float(row[0])] for row in rows]), np.zeros(4, int), **limits)
    assert result.share == pytest.approx([float(row[3]) for row in rows])
