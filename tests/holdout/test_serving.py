"""Who is held out and what they get: in the client, the server, SQL and JavaScript."""

import json
import re
import tomllib
from collections import Counter
from itertools import permutations

import httpx
import pytest
from scipy import stats

from estimator.serving import Allocations
from estimator.serving.holdout import is_held_out
from estimator.serving.policy import policy_json
from tests.doc_examples import code_blocks, read_page
from tests.project import Project, hour
from tests.servers.estimator import node, serving
from tests.serving.published import assert_follows, segments, shares

PAGE = "docs/holdout.md"
KEYS = [f"visitor-{number}" for number in range(6000)]
CLICKS = {"a": 90, "b": 50, "c": 30, "d": 20}
LIST = ("slot", "arm", "min_share", "max_share", "active")
LIMITS = {"a": (None, None), "b": (0.4, None), "c": (None, 0.1), "d": (None, None)}
LIMITED = {"a": 0.25, "b": 0.4, "c": 0.1, "d": 0.25}


def published(project, paused=(), **allocation):
    """ "home" has no limits, "limited" has LIMITS, and "short" leaves traffic unfilled."""
    project.configure(allocation={"holdout": 0.3} | allocation, arms={"path": "arms.csv"})
    limits = {"home": dict.fromkeys(CLICKS, (None, None)), "limited": LIMITS}
    limits["short"] = {"a": (None, 0.2), "b": (None, 0.3)}
    rows = [(s, arm, *ends, arm not in paused) for s in limits for arm, ends in limits[s].items()]
    project.write("arms.csv", rows, LIST)
    project.write("events/0.csv", [(hour(0), *row[:2], 1000, CLICKS[row[1]]) for row in rows])
    project.run(until=hour(1))
    return Allocations.load(project.config, refresh_seconds=None)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("holdout"))
    return project, published(project)


def held_keys(client):
    return [key for key in KEYS if client.choose("home", key).holdout]


def assert_served(client, slot, keys, expected, **arguments):
    choices = [client.choose(slot, key, **arguments) for key in keys]
    assert_follows([choice and choice.arm for choice in choices], expected)
    for choice in filter(None, choices):
        assert choice.probability == pytest.approx(expected[choice.arm])


def test_the_same_keys_get_an_even_split_in_every_slot_and_the_rest_the_shares(site):
    project, client = site
    held = held_keys(client)
    assert stats.binomtest(len(held), len(KEYS), 0.3).pvalue > 0.01
    assert held == [key for key in KEYS if client.choose_slate("limited", key).holdout]
    assert_served(client, "home", held, dict.fromkeys(CLICKS, 0.25))
    assert_served(client, "limited", sorted({*KEYS} - {*held}), shares(project, "limited"))
    keyless = sum(client.choose("home").holdout for _ in KEYS)
    assert stats.binomtest(keyless, len(KEYS), 0.3).pvalue > 1e-6


def test_the_even_split_keeps_to_limits_and_eligible_arms(site):
    client, held = site[1], held_keys(site[1])
    assert_served(client, "limited", held, LIMITED)
    assert_served(client, "short", held, {"a": 0.2, "b": 0.3, None: 0.5})
    assert_served(client, "home", held, dict.fromkeys("bcd", 1 / 3), eligible=set("bcd"))
    assert_served(client, "limited", held, {"a": 0.45, "c": 0.1, "d": 0.45}, eligible=set("acd"))
    assert_served(client, "limited", held, {"a": 0.5, "b": 0.5}, eligible=set("ab"))
    assert_served(client, "limited", held, {"c": 0.1, None: 0.9}, eligible={"c"})
    for key in held[:200]:
        if (arm := client.choose("home", key).arm) != "a":
            assert client.choose("home", key, set("bcd")).arm == arm


def test_pages_are_even_shuffles_within_the_limits(duckdb_project):
    client = published(duckdb_project, positions=2, holdout=1)
    pages = [client.choose_slate("home", key) for key in KEYS]
    assert_follows([page.arms for page in pages], dict.fromkeys(permutations("abcd", 2), 1 / 12))
    assert pages[0][1:] == ((0.25, 0.25), 1 / 12, 1, True)
    assert [page.arms[0] for page in pages[:50]] == [
        client.choose("home", k).arm for k in KEYS[:50]
    ]
    pages = [client.choose_slate("limited", key) for key in KEYS]
    assert all(len(set(page.arms)) == 2 for page in pages)
    for position in 0, 1:
        assert_follows([page.arms[position] for page in pages], LIMITED)
        chances = {page.arms[position]: page.probabilities[position] for page in pages}
        assert chances == pytest.approx(LIMITED)


def test_an_unseen_slot_has_its_holdout(duckdb_project):
    project = segments(duckdb_project)
    project.configure({"slot": ["page", "device", "country"]}, allocation={"holdout": 1})
    project.run()
    client = Allocations.load(project.config, refresh_seconds=None)
    assert_served(client, "home|phone|BR", KEYS, dict.fromkeys("abc", 1 / 3))


def test_it_grows_by_adding_keys_and_outlasts_a_rollback_without_an_arm(site, duckdb_project):
    small = held_keys(published(duckdb_project, holdout=0.05))
    assert {*small} < {*held_keys(site[1])}
    assert not held_keys(published(duckdb_project, paused="a", holdout=0))
    assert duckdb_project.cli("rollback", 1).exit_code == 0
    client = Allocations.load(duckdb_project.config, refresh_seconds=None)
    assert held_keys(client) == small
    assert_served(client, "limited", small, {"b": 0.45, "c": 0.1, "d": 0.45})


def test_the_keys_that_the_page_names():
    held = [key for key in map("user-{}".format, range(200)) if is_held_out(key, 0.05)]
    assert held[:3] == re.findall(r"`(user-\d+)`", read_page(PAGE))[2:]


def test_the_sql_recipes_agree_with_the_client(project):
    client = published(project)
    one, page = code_blocks(PAGE, "sql")
    keys = "SELECT 'user-' || n AS key, (n * 0.6180339887) % 1 AS point "
    keys += "FROM generate_series(0, 1999) AS numbers (n)"
    for slot, even in ("limited", LIMITED), ("short", {"a": 0.2, "b": 0.3}):
        query = one.replace("$1", f"'{slot}'").replace("$2", "point").replace("$3", "key")
        rows = project.sql(f"SELECT key, found.* FROM ({keys}) AS keys, LATERAL ({query}) AS found")
        assert all(row.held_out == client.choose("home", row.key).holdout for row in rows)
        for held, expected in (True, even), (False, shares(project, slot)):
            seen = Counter((row.arm, row.probability) for row in rows if row.held_out == held)
            for (arm, probability), count in seen.items():
                assert probability == pytest.approx(expected[arm])
                assert count / (600 if held else 1400) == pytest.approx(probability, abs=0.06)
    query = page.replace("$1", "'limited'").replace("$2", "2").replace("$3", "key")
    rows = project.sql(f"SELECT found.arm FROM ({keys}) AS keys, LATERAL ({query}) AS found")
    assert_follows([row.arm for row in rows], dict.fromkeys("abd", 1 / 3))


def test_the_server_and_the_edge_agree_with_the_client(site, tmp_path):
    project, client = site
    choices = [client.choose("limited", key) for key in KEYS[:20]]
    assert {choice.holdout for choice in choices} == {False, True}
    with serving(project) as url, httpx.Client(base_url=url, trust_env=False) as http:
        for key, choice in zip(KEYS, choices, strict=False):
            ask = {"slot": "limited", "key": key}
            assert http.post("/v1/choose", json=ask).json() == choice._asdict()
            assert http.post("/v1/slate", json=ask).json()["holdout"] == choice.holdout
            context = {"context": {"targetingKey": key}}
            flag = http.post("/ofrep/v1/evaluate/flags/limited", json=context).json()
            assert {"arm": flag["value"], **flag["metadata"]} == choice._asdict()
    asked = [(slot, key) for slot in ("home", "limited", "short") for key in KEYS[:200]]
    script = f"""{code_blocks("docs/server.md", "js", "The key hash")[0]}
    {code_blocks(PAGE, "js")[0]}
    const policy = {policy_json(client.publication).decode()};
    for (const [slot, key] of {json.dumps(asked)}) {{
      const {{ held, arms }} = armsFor(policy.slots[slot], key), row = choose(arms, slot, key);
      console.log(JSON.stringify(row && [row.arm, row.share, policy.run_id, held]));
    }}"""
    answers = [json.loads(line) for line in node(tmp_path, script).splitlines()]
    assert [answer and tuple(answer) for answer in answers] == [client.choose(*a) for a in asked]


def test_the_settings_and_the_python_of_the_page(duckdb_project, monkeypatch, capsys):
    duckdb_project.configure(**tomllib.loads(code_blocks(PAGE, "toml")[0]))
    columns = ("ts", "slot", "arm", "views", "clicks", "is_holdout")
    duckdb_project.write("events/0.csv", [(hour(0), "home", "a", 9, 1, False)], columns)
    duckdb_project.run()
    monkeypatch.chdir(duckdb_project.folder)
    exec(code_blocks(PAGE, "python")[0], names := {})
    names["allocations"].close()
    assert capsys.readouterr().out == "a 1.0 False\n"
