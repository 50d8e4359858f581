"""What is particular to object stores, on a real S3 server."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from estimator import EstimatorError, SettingsError
from estimator.cli import main
from estimator.serving import Allocations
from estimator.sources import list_files
from estimator.storage.objects import Stores
from tests.conformance.events import bandit, counts_of, events
from tests.conformance.places import Delta, Files, Folder, csv_text
from tests.conformance.test_lakes import ROWS, rows_at
from tests.doc_examples import ROOT, code_blocks
from tests.servers.postgres import free_port
from tests.servers.s3 import KEY, SECRET

pytestmark = pytest.mark.slow

NAMES = ["a.csv", "a.csv.tmp", ".b.csv", "notes.md", "_SUCCESS", "d=1/é %41 [x].csv", "d=1/e/c.csv"]
NAMES += ["d=2/_temporary/c.csv", "d=2/plain", "dd/c.tsv"]


def test_a_path_matches_in_a_bucket_what_it_would_in_a_folder(bucket, tmp_path):
    for name in NAMES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Folder(tmp_path).put(name, "x\n")
        bucket.put(name, "x\n")
    patterns = ["", "*", "**", "*.csv", "**/*.csv", "d=*", "d=?/*", "d=1/", "d[=d]*/**/c.*", "none"]
    for pattern in [*patterns, "a.csv", "d=2/plain", NAMES[5]]:
        local = [file.name for file in list_files(pattern or ".", tmp_path)]
        found = list_files(f"{bucket.url}/{pattern}", ROOT)
        assert [file.name.removeprefix(f"{bucket.url}/") for file in found] == local, pattern
        assert all(file.path.read_text() == "x\n" for file in found)


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_table_is_known_however_the_path_is_spelt(request, bucket, kind):
    lake = request.getfixturevalue(f"{kind}_on_s3_place")
    lake.insert(events([0], 4, "replaced"))
    lake.insert(ROWS, "overwrite")
    inside = "events/*.parquet" if kind == "delta" else "events/data"
    for path in ("events/", "", "*/**/*.parquet", inside, list_files(lake.url, ROOT)[0].name):
        assert rows_at(path if "://" in path else f"{bucket.url}/{path}") == ROWS, path


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_run_fetches_only_a_tables_new_files(request, relay, tmp_path, kind):
    lake = request.getfixturevalue(f"{kind}_on_s3_place")
    project = bandit(tmp_path, lake.source)
    for number in range(3):
        lake.insert(events([number]))
    project.run()
    lake.insert(events([3]))
    relay.reset()
    project.run()
    assert len(relay.matching(r"\.parquet$")) == 1
    assert len(relay.matching(r"-m\d+\.avro$")) == (kind == "iceberg")


def test_a_large_bucket_is_listed_from_the_look_back_on(bucket, relay, tmp_path, monkeypatch):
    monkeypatch.setattr("estimator.rollup.inventory._ALWAYS_LISTED", 10)
    monkeypatch.setattr("estimator.rollup.inventory._MARGIN", 2)
    rows = {f"{number:03}.csv": events([number], 6) for number in range(60)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(bucket.put, rows, map(csv_text, rows.values())))
    project = bandit(tmp_path, {"path": bucket.url, "look_back": "24h"})
    project.run()

    def put(name, new):
        bucket.put(name, csv_text(new))
        rows[name] = new

    def assert_all_counted():
        assert project.counts() == counts_of(row for held in rows.values() for row in held)

    put("060.csv", events([60], 6))
    put("040-late.csv", events([40], 2, "late"))
    relay.reset()
    project.run()
    assert_all_counted()
    assert len(relay.requests) == 4  # is the path an object; the listing; two files
    assert relay.matching(r"start-after=\w+/033\.csv")

    # A late row for a period whose file has expired unseen.
    bucket.delete("001.csv")
    put("061.csv", events([61], 6) + events([1], 2, "late"))
    assert "Kept the counts" in " ".join(project.run().notes)
    assert_all_counted()

    put("002-late.csv", events([2], 2, "late"))
    assert project.run().status == "unchanged"
    assert project.cli("nightly").exit_code == 0
    assert_all_counted()


def test_a_failure_is_named_and_is_no_purge(bucket, relay, tmp_path, monkeypatch, caplog):
    (place := Files(bucket)).insert(ROWS)
    (table := Delta(f"{bucket.url}/table")).insert(ROWS)
    project = bandit(tmp_path, place.source)
    project.run()
    place.insert(new := events([2], 6))
    failures = [
        ("AWS_SECRET_ACCESS_KEY", "wrong-secret", "refuses the credentials"),
        ("AWS_ACCESS_KEY_ID", "wrong-key", "refuses the credentials"),
        ("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}", "does not answer"),
        ("AWS_ENDPOINT_URL", "http://me:wrong-secret@127.0.0.1:1", "not a plain URL"),
    ]
    said = []
    for name, value, cause in failures:
        with monkeypatch.context() as patch:
            patch.setenv(name, value)
            said.append((result := project.cli("run")).stderr)
            assert result.exit_code
            assert cause in result.stderr
            with pytest.raises(EstimatorError, match=cause):
                list_files(table.url, ROOT)
    relay.refused = "1.csv"
    with pytest.raises(EstimatorError, match=r"1\.csv: the store does not answer"):
        project.run()
    relay.refused = None
    bandit(tmp_path, {"path": "s3://no-such-bucket/events"})
    with pytest.raises(EstimatorError, match="no such bucket"):
        project.run()

    assert "Kept" not in str(bandit(tmp_path, place.source).run().notes)
    assert project.counts() == counts_of(ROWS + new)
    everything = str([said, caplog.text, project.sql("SELECT * FROM bandit.runs")])
    assert not [secret for secret in (KEY, SECRET, "wrong-") if secret in everything]


@pytest.mark.parametrize(
    "path",
    ["s3://key:hu/sh@tests/a", "s3://tests/a?X-Amz-Signature=hush", "ftp://me:hush@127.0.0.1/a"],
)
def test_a_url_with_a_secret_is_refused_unquoted(tmp_path, path):
    project = bandit(tmp_path, {"path": path})
    for result in (project.cli("run"), project.cli("init", path, "--force")):
        assert result.exit_code == 2
        assert "s3://bucket/folder" in result.stderr
        assert "hu" not in result.stderr
    with pytest.raises(SettingsError, match="s3://bucket/folder"):
        Allocations.from_parquet(path)


def test_a_profile_gives_the_keys_and_the_endpoint(bucket, tmp_path, monkeypatch):
    bucket.put("a.csv", "x\n")
    keys = f"aws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    endpoint = f"endpoint_url = {os.environ['AWS_ENDPOINT_URL']}\n"
    (tmp_path / "config").write_text(f"[profile ads]\n{keys}{endpoint}")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "ads")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert len(list_files(bucket.url, ROOT)) == 1
    with monkeypatch.context() as patch:  # asks nothing of any store
        patch.delenv("AWS_ENDPOINT_URL")
        assert Stores().options(bucket.url)["aws_endpoint"] in endpoint
    monkeypatch.setenv("AWS_PROFILE", "other")
    with pytest.raises(EstimatorError, match=r"profile \(other\)"):
        list_files(bucket.url, ROOT)


def test_init_then_run_with_every_section_in_a_bucket(bucket, tmp_path):
    views = [(*row[:4],) for row in events(range(2))]
    bucket.put("views/0.csv", csv_text(views, ["ts", "slot", "ad_id", "request_id"]))
    for name, rows in (("clicks", views[:9]), ("orders", views[:2])):
        bucket.put(f"{name}/0.csv", csv_text([(r[0], r[3]) for r in rows], ["ts", "request_id"]))
    bucket.put("arms.csv", "arm\na\n007\n")
    project = bandit(tmp_path, {})
    apart = ["--clicks", f"{bucket.url}/clicks", "--outcomes", f"{bucket.url}/orders/*.csv"]
    assert project.cli("init", f"{bucket.url}/views", *apart, "--force").exit_code == 0
    with project.config.open("a") as settings:
        settings.write(f'[arms]\npath = "{bucket.url}/arms.csv"\n')
    project.run()
    totals = "SELECT sum(views), sum(early_clicks), sum(clicks) FROM bandit.counts"
    assert project.sql(totals) == [(240, 9, 2)]
    assert {arm for _, arm in project.shares()} == {"a", "007"}
    missing = CliRunner().invoke(main, ["init", f"{bucket.url}/none", "--config", tmp_path / "x"])
    assert f"No file matches {bucket.url}/none." in missing.stderr


def test_a_client_sees_a_publication_whole_or_not_at_all(project, bucket, relay, files_place):
    mapping = files_place.source | {"slot": "page", "arm": "ad"}
    project.configure(mapping, publish_to=f"{bucket.url}/", allocation={"positions": 2})
    with pytest.raises(EstimatorError, match="holds no publication"):
        Allocations.load(project.config)
    files_place.insert(events([0]))
    first = project.run().run_id
    client = Allocations.load(project.config, refresh_seconds=None)
    relay.reset()
    assert not client.refresh()
    assert relay.matching("current.json") == relay.requests

    files_place.insert(events([1]))
    relay.refused = "/allocation.parquet"
    with pytest.raises(EstimatorError, match="Cannot write"):
        project.run()
    relay.refused = None
    assert Allocations.load(project.config).choose_slate("home").run_id == first

    bucket.put("bandit/notes.txt", "mine")
    project.run()  # mends it
    if not (child := os.fork()):  # as a server's worker
        os._exit(0 if client.refresh() else 1)
    assert os.waitpid(child, 0)[1] == 0
    files_place.insert(events([2]))
    last = project.run().run_id
    assert client.refresh()
    choice = client.choose("home", key="k")
    assert choice.run_id == last
    assert choice.probability == pytest.approx(project.shares()["home", choice.arm])
    kept = {name.split("/")[1] for name in bucket.names()} - {"current.json"}
    assert len(kept) == 3
    assert "notes.txt" in kept


def test_the_examples_of_the_page(bucket, tmp_path):
    Delta(f"{bucket.url}/events").insert(ROWS)
    project = bandit(tmp_path, {})
    settings, *_ = code_blocks("docs/lakes.md", "toml")
    project.config.write_text(settings.replace("s3://ads", bucket.url))
    project.run()
    (example,) = code_blocks("docs/lakes.md", "python")
    exec(example.replace("s3://ads", bucket.url), names := {})
    assert names["choice"].arm in ("a", "A", "007")
    (pointer,) = code_blocks("docs/lakes.md", "json")
    stored = bucket.client.get_object(
        Bucket="tests", Key=f"{bucket.prefix}/published/bandit/current.json"
    )
    assert json.load(stored["Body"]).keys() == json.loads(pointer).keys()
