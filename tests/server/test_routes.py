import json
import shutil
import socket
import sys
from bisect import bisect
from itertools import accumulate

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import make_url

from benchmarks.server import FLAG, load, publications
from estimator.serving.picking import visitor
from tests.project import Project, hour
from tests.servers.airflow import wait_for
from tests.servers.estimator import serving
from tests.servers.postgres import missing

FLAGS = "/ofrep/v1/evaluate/flags"


def metrics(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_plain_calls_give_the_clients_answers(guarded):
    parts = {"country": "JP", "page": "a|b", "device": "phone"}
    for key in 1, 2, "three":
        for slot in parts, "a\\|b|phone|JP":
            ask = {"slot": slot, "key": key, "eligible": ["b", "c", 7], "repeats": {"b": 2}}
            for path, choose in ("choose", "choose"), ("slate", "choose_slate"):
                wanted = getattr(guarded.client, choose)("a\\|b|phone|JP", key, {"b", "c"})
                wanted = json.loads(json.dumps(wanted._asdict()))
                assert guarded.http.post(f"/v1/{path}", json=ask).json() == wanted
    nothing = {"slot": parts, "eligible": []}
    assert guarded.http.post("/v1/choose", json=nothing).json()["arm"] is None
    assert guarded.http.post("/v1/slate", json=nothing).json()["arms"] == []
    refused = guarded.http.post("/v1/choose", json={"slot": {"Page": "home"}})
    assert (refused.status_code, "page, device, country" in refused.text) == (400, True)


@pytest.mark.parametrize(
    ("flag", "context", "slot"),
    [
        ("home", {"device": "phone", "country": "JP", "page": "other"}, "home|phone|JP"),
        ("home|desk", {"country": "US", "plan": ["ignored"]}, "home|desk|US"),
        ("home|desk|US", {"country": "JP"}, "home|desk|US"),
        ("*", {"page": "a|b", "device": "desk", "country": "JP"}, "a\\|b|desk|JP"),
        ("home", {"device": True, "country": 7.0}, "home|true|7"),
        ("home", {"device": "phone"}, "home|phone|"),
    ],
)
def test_the_context_gives_a_slots_parts_by_name(guarded, flag, context, slot):
    for key in "uvw":
        body = {"context": context | {"targetingKey": key}}
        answer = guarded.http.post(f"{FLAGS}/{flag}", json=body).json()
        arm, probability, run_id, _ = guarded.client.choose(slot, key)
        assert (answer["key"], answer["value"]) == (flag, arm)
        assert answer["metadata"] == {
            "probability": probability,
            "run_id": run_id,
            "holdout": False,
        }


def test_bulk_evaluation_has_a_tag_that_covers_the_context(guarded):
    def bulk(tag="", **context):
        return guarded.http.post(FLAGS, json={"context": context}, headers={"If-None-Match": tag})

    first = bulk(targetingKey="u")
    assert {flag["key"]: flag["value"] for flag in first.json()["flags"]} == {
        slot: guarded.client.choose(slot, "u").arm for slot in guarded.client.slots
    }
    assert bulk(first.headers["ETag"], targetingKey="u").status_code == 304
    assert bulk(first.headers["ETag"], targetingKey="u", eligible=["c"]).status_code == 200
    assert [flag["key"] for flag in bulk(device="desk").json()["flags"]] == ["a\\|b", "home"]
    known, unknown = bulk(slots=["home", "a|b|c|d"]).json()["flags"]
    assert (known["reason"], unknown["errorCode"]) == ("SPLIT", "FLAG_NOT_FOUND")


def test_the_policy_is_the_tables_and_what_show_prints(guarded):
    response, project = guarded.http.get("/v1/policy"), guarded.project
    assert project.cli("show", "policy").stdout == response.text + "\n"
    unchanged = guarded.http.get("/v1/policy", headers={"If-None-Match": response.headers["ETag"]})
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    policy, columns = response.json(), ("arm", "share", "rank", "max_share", "ends_at")
    for part, table in ("slots", "allocation"), ("fallbacks", "fallback_allocation"):
        rows = [row[1:] for row in project.rows(table, "position", "slot", *columns) if row[0] == 1]
        listed = policy[part].items()
        assert rows == [(slot, *map(row.get, columns)) for slot, it in listed for row in it["arms"]]
    slates = policy["slots"]["home|desk|US"]["slates"]
    edges = list(accumulate(slate["share"] for slate in slates))
    for key in range(100):
        slate = slates[bisect(edges, visitor("home|desk|US", key) / 2**64)]
        assert tuple(slate["arms"]) == guarded.client.choose_slate("home|desk|US", key).arms


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/choose", b"", 400, "slot"),
        ("/v1/choose", b'{"slot": "home"', 400, "not valid JSON"),
        ("/v1/choose", b'{"slot": "\xff"}', 400, "UTF-8"),
        ("/v1/choose", b'{"slot": "home", "key": "\\ud800"}', 400, "JSON"),
        ("/v1/choose", b'{"slot": "home", "eligable": []}', 400, "eligable"),
        ("/v1/slate", b'{"slot": "home", "eligible": "a"}', 400, "eligible"),
        ("/v1/slate", b'{"slot": "home", "repeats": {"a": "x"}}', 400, "repeats"),
        ("/v1/slate", b'{"slot": "elsewhere"}', 404, "no slot"),
        (FLAG, b"[]", 400, "object"),
        (FLAG, b'{"context": {"eligible": [null]}}', 400, "eligible"),
        (FLAG, b'{"context": {"a": ' + b"[" * 100_000, 400, "not valid JSON"),
        (FLAG, b'{"context": {"eligible": [' + b"1," * 10_000 + b"1]}}", 400, "10000"),
        (FLAG, b" " * (2**20 + 1), 413, "1,048,576"),
        (FLAGS, b'{"context": {"slots": [' + b'"a",' * 1000 + b'"a"]}}', 400, "1000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_refused_with_its_cause(site, path, body, status, words):
    for content in body, iter([body]):  # with a length, and in chunks
        response = site.http.post(path, content=content)
        assert response.status_code == status
        assert words in response.json()["errorDetails"]


@pytest.mark.parametrize(
    ("head", "status"),
    [(b"Content-Length: 9999999999\r\n\r\n", b"413"), (b"Cookie: " + b"a" * 65_536, b"400")],
    ids=["body", "headers"],
)
def test_an_oversized_request_is_refused_before_it_ends(site, head, status):
    with socket.create_connection(("127.0.0.1", httpx.URL(site.url).port), timeout=10) as line:
        line.sendall(b"POST /v1/choose HTTP/1.1\r\nHost: localhost\r\n" + head)
        assert line.recv(100).split()[1] == status


def test_a_token_guards_all_but_a_bare_health_check(guarded):
    with httpx.Client(base_url=guarded.url, trust_env=False) as http:
        for headers in {}, {"Authorization": "Bearer sesam"}, {"X-API-Key": "é".encode()}:
            for path in FLAG, FLAGS, "/v1/choose", "/v1/slate":
                assert http.post(path, headers=headers).status_code == 401
            for path in "/v1/policy", "/metrics":
                assert http.get(path, headers=headers).status_code == 401
        assert http.post(FLAG, headers={"X-API-Key": "sesame"}).status_code == 200
        assert http.get("/health").json() == {"status": "ok"}
        for origin, status in ("https://shop.example", 200), ("https://other.example", 400):
            asked = {"Origin": origin, "Access-Control-Request-Method": "POST"}
            assert http.options(FLAGS, headers=asked).status_code == status


def test_with_no_token_it_answers_only_for_this_machine(site):
    assert site.url.startswith("http://127.0.0.1:")
    for host, status in ("localhost", 200), ("[::1]:80", 200), ("shop.example", 403):
        assert site.http.get("/v1/policy", headers={"Host": host}).status_code == status


def test_what_cannot_be_served_is_refused_at_the_start(site, tmp_path, monkeypatch):
    monkeypatch.delenv("ESTIMATOR_TOKEN", raising=False)
    unpublished = Project(tmp_path)  # so that nothing could listen, even if the guard failed
    for host in "0.0.0.0", "", "::":
        result = unpublished.cli("serve", "--host", host)
        assert (result.exit_code, "ESTIMATOR_TOKEN" in result.stderr) == (2, True)
    assert "estimator run" in unpublished.cli("serve").stderr
    assert (
        "another --host or --port"
        in site.project.cli("serve", "--port", httpx.URL(site.url).port).stderr
    )
    monkeypatch.setitem(sys.modules, "estimator.server", None)
    assert ".[serve]" in unpublished.cli("serve").stderr


def test_metrics_count_requests_and_choices(site):
    before = metrics(site.http)
    for ask in {"slot": "home"}, {"slot": "home", "eligible": []}, {"slot": "elsewhere"}:
        site.http.post("/v1/choose", json=ask)
    after = metrics(site.http)
    gained = {key: value - before.get(key, 0) for key, value in after.items()}
    assert [gained["estimator_requests_total", "choose", code] for code in ("200", "404")] == [2, 1]
    for result in "served", "unfilled", "unknown_slot":
        assert gained["estimator_choices_total", result] == 1
    assert after["estimator_run_id",] == 1


def test_it_outlasts_the_database(postgres, postgres_url, tmp_path):
    url = make_url(postgres_url).set(password="sesame")
    project, admin = Project(tmp_path, url.render_as_string(False)), tmp_path / "admin"
    admin.mkdir()
    project.write("events/0.csv", [(hour(0), "home", "a", 100, 5)])
    project.run(until=hour(1))
    with (
        serving(project, "--refresh-seconds", 0.1) as address,
        httpx.Client(base_url=address, trust_env=False) as http,
    ):
        tag = http.get("/v1/policy").headers["ETag"]
        Project(admin, postgres).sql(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS false")
        wait_for(lambda: http.get("/health").json()["status"] == "stale", "an outage", pause=0.05)
        assert http.post(FLAG).json()["value"] == "a"
        assert metrics(http)["estimator_refresh_failing",] == 1
        assert "sesame" not in http.get("/health").raise_for_status().text
        Project(admin, postgres).sql(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS true")
        project.write("events/1.csv", [(hour(1), "home", "b", 100, 5)])
        project.run(until=hour(2))
        wait_for(lambda: http.get("/health").json()["run_id"] == 2, "the new run", pause=0.05)
        assert http.get("/v1/policy", headers={"If-None-Match": tag}).json()["run_id"] == 2


def test_no_request_fails_under_load_while_publications_change(tmp_path):
    if not shutil.which("wrk"):
        missing("wrk")
    project, runs = publications(tmp_path, 2)
    bodies = [{"context": {"eligible": ["arm1", f"arm{number}"]}} for number in range(20)]
    with serving(project, "--refresh-seconds", 0.1) as url:
        rate, failed = load(project, url + FLAG, bodies, 2, runs)
        assert (rate > 0, failed) == (True, 0)
        assert load(project, url + FLAG, [[]], 1)[1] > 0  # so failures would have shown
