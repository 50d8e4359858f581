"""What is particular to Delta and Iceberg tables."""

import gc
import json
import shutil
import struct
import subprocess
import sys
import zlib
from datetime import timedelta

import pyarrow as pa
import pytest
from pyarrow import parquet

from estimator import EstimatorError, SettingsError
from estimator.sources import list_files
from tests.conformance.events import bandit, counts_of, events
from tests.conformance.places import SCHEMA, Delta, Iceberg, arrow
from tests.doc_examples import ROOT
from tests.project import hour

ROWS = events(range(2), 6)


@pytest.fixture(params=["delta", "iceberg"])
def lake(request):
    return request.getfixturevalue(f"{request.param}_place")


def rows_at(path, root=ROOT):
    files = list_files(str(path), root)
    tables = [parquet.ParquetFile(file.path).read() for file in files]
    return sorted(tuple(row.values()) for table in tables for row in table.to_pylist())


def commit(folder, *actions):
    """As other writers than delta-rs would."""
    version = len(list(folder.glob("_delta_log/*.json")))
    lines = "".join(json.dumps(action) + "\n" for action in actions)
    (folder / f"_delta_log/{version:020}.json").write_text(lines)


def logged(folder, kind):
    lines = (folder / f"_delta_log/{0:020}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


def test_however_the_path_is_spelt_only_the_snapshot_is_read(lake, tmp_path):
    lake.insert(events(range(2), 4, "replaced"))
    lake.insert(ROWS, "overwrite")
    table = tmp_path / "events"
    home = next(table.glob("**/page=home"))
    parquet.write_table(arrow(events([1], 3, "uncommitted")), home / "stray.parquet")
    (tmp_path / "link").symlink_to(table)
    (tmp_path / "a [b]").mkdir()

    for path in ("events", "events/", "events/**", "events/**/*.parquet", "ev*", "link/**/*"):
        assert rows_at(path, tmp_path) == ROWS, path
    assert rows_at("../events/**/*.parquet", tmp_path / "a [b]") == ROWS
    for path in (home, home / "*.parquet", table / "**/page=h*/*"):
        assert rows_at(path) == [row for row in ROWS if row[1] == "home"], path
    (tmp_path / "link").unlink()
    assert rows_at(tmp_path) == ROWS

    (tmp_path / "inside").symlink_to(home)
    (tmp_path / "one.parquet").symlink_to(home / "stray.parquet")
    for path in ("inside", "inside/*.parquet", "one.parquet"):
        with pytest.raises(SettingsError, match="is a link into the table"):
            rows_at(path, tmp_path)


def test_a_path_that_takes_some_files_or_others_too_is_refused(tmp_path):
    table = Delta(tmp_path / "events")
    table.insert(ROWS[:6])
    table.table.optimize.compact()
    table.insert(ROWS[6:])
    one, _ = table.table.file_uris()
    with pytest.raises(SettingsError, match="only some files of the table"):
        rows_at(one)
    parquet.write_table(arrow(ROWS), tmp_path / "loose.parquet")
    with pytest.raises(SettingsError, match=r"both the table .* and .*loose\.parquet"):
        rows_at(tmp_path)


def test_delta_upkeep_changes_no_count_and_a_run_reads_what_is_new(tmp_path):
    table, rows = Delta(tmp_path / "events"), events(range(3))
    project = bandit(tmp_path, table.source)
    table.insert(rows[:240])
    table.insert(rows[240:])
    table.insert(rows[240:])  # a table has the rows that it has
    project.run()
    rows += rows[240:]
    assert project.counts() == counts_of(rows)

    table.insert(new := events([3]))
    assert project.run().rows_read == len(new)

    table.table.optimize.compact()
    table.table.vacuum(0, dry_run=False, enforce_retention_duration=False)
    table.table.create_checkpoint()
    assert not project.run().notes
    rows += new
    assert project.counts() == counts_of(rows)

    table.table.update({"clicks": "1 - clicks"}, predicate="request < 'r1'")
    project.run()
    assert project.counts() == counts_of((*r[:5], 1 - r[5]) if r[3] < "r1" else r for r in rows)


def test_files_that_become_a_table_and_files_again_count_once(tmp_path):
    from deltalake import convert_to_deltalake

    rows, folder = events(range(3)), tmp_path / "events"
    folder.mkdir()
    for at in range(3):
        parquet.write_table(arrow(rows[at::3]), folder / f"{at}.parquet")
    project = bandit(tmp_path, {"path": "events"})
    project.run()

    convert_to_deltalake(folder)
    Delta(folder).insert(new := events([2], 3, "late") + events([3]))
    project.run()
    assert project.counts() == counts_of(rows + new)

    shutil.rmtree(folder / "_delta_log")
    project.run()
    assert project.counts() == counts_of(rows + new)


def test_a_deletion_vector_hides_its_rows(tmp_path):
    from pyroaring import BitMap64

    folder = tmp_path / "events"
    Delta(folder, configuration={"delta.enableDeletionVectors": "true"}).insert(ROWS)
    (before,) = list_files(str(folder), ROOT)
    bitmap = struct.pack("<I", 1681511377) + BitMap64([0, 7]).serialize()
    framed = struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (folder / "vector.bin").write_bytes(b"\1" + framed)
    vector = {"storageType": "p", "pathOrInlineDv": (folder / "vector.bin").as_uri(), "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": 2}
    file = logged(folder, "add")
    removal = {"path": file["path"], "dataChange": True, "deletionTimestamp": 1}
    commit(folder, {"remove": removal}, {"add": file | {"deletionVector": vector}})

    assert rows_at(folder) == ROWS[1:7] + ROWS[8:]
    assert list_files(str(folder), ROOT)[0].stamp != before.stamp


@pytest.mark.parametrize("mode", ["name", "id"])
def test_delta_columns_are_found_after_their_names_are_swapped(tmp_path, mode):
    from deltalake import write_deltalake

    rows = pa.table({"day": ["x"], "views": [9], "clicks": [1], "ad": [{"id": 7}]})
    mapped = {"delta.columnMapping.mode": mode}
    write_deltalake(tmp_path, rows, partition_by=["day"], configuration=mapped)
    metadata = logged(tmp_path, "metaData")
    text = metadata["schemaString"].replace('"views"', '"@"').replace('"clicks"', '"views"')
    text = text.replace('"@"', '"clicks"').replace('"name":"id"', '"name":"key"')
    commit(tmp_path, {"metaData": metadata | {"schemaString": text}})

    (file,) = list_files(str(tmp_path), ROOT)
    expected = {"day": "x", "clicks": 9, "views": 1, "ad": {"key": 7}}
    assert parquet.read_table(file.path).to_pylist() == [expected]


def test_sparks_times_are_instants_and_a_new_column_is_empty_in_old_files(tmp_path):
    from deltalake import write_deltalake

    Delta(tmp_path).insert(ROWS)
    (file,) = tmp_path.glob("*.parquet")
    parquet.write_table(arrow(ROWS), file, use_deprecated_int96_timestamps=True, store_schema=False)
    wider = arrow(ROWS[:1]).append_column("holdout", [[True]])
    write_deltalake(tmp_path, wider, mode="append", schema_mode="merge")
    found = [parquet.read_table(file.path) for file in list_files(str(tmp_path), ROOT)]
    old = max(found, key=len)
    assert old == arrow(ROWS).append_column("holdout", pa.nulls(len(ROWS), pa.bool_()))


def test_a_delta_table_that_cannot_be_read_rightly_is_refused(tmp_path):
    Delta(tmp_path).insert(ROWS)
    next(tmp_path.glob("*.parquet")).unlink()
    with pytest.raises(EstimatorError, match=r"parquet: it is not there"):
        rows_at(tmp_path)
    features = {"readerFeatures": ["newTrick"], "writerFeatures": ["newTrick"]}
    commit(tmp_path, {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    with pytest.raises(EstimatorError, match="newTrick"):
        rows_at(tmp_path)


def add_delete_file(table, content, rows, **more):
    """PyIceberg cannot write one, so its manifest is put together here."""
    from pyiceberg import manifest as m

    snapshot, spec = table.current_snapshot(), table.spec()
    parquet.write_table(rows, path := f"{table.location()}/data/deletes-{content}.parquet")
    file = m.DataFile.from_args(
        content=m.DataFileContent(content),
        file_path=path,
        file_format=m.FileFormat.PARQUET,
        partition=m.Record(),
        record_count=len(rows),
        file_size_in_bytes=1,
        **more,
    )
    order, id_ = snapshot.sequence_number, snapshot.snapshot_id
    output = table.io.new_output(f"{table.location()}/metadata/deletes-{content}.avro")
    with m.write_manifest(2, spec, table.schema(), output, id_, "null") as writer:
        writer.content = lambda: m.ManifestContent.DELETES
        status = m.ManifestEntryStatus.ADDED
        writer.add(m.ManifestEntry.from_args(status=status, snapshot_id=id_, data_file=file))
    manifests = [*snapshot.manifests(table.io), writer.to_manifest_file()]
    table.io.delete(snapshot.manifest_list)
    output = table.io.new_output(snapshot.manifest_list)
    with m.write_manifest_list(2, output, id_, None, order, "null") as writer:
        writer.add_manifests(manifests)


def test_iceberg_delete_files_are_applied_or_refused(tmp_path):
    lake = Iceberg(tmp_path / "events", tmp_path)
    lake.insert(ROWS)
    (before,) = list_files(lake.url, ROOT)
    add_delete_file(lake.table, 1, pa.table({"file_path": [before.name] * 2, "pos": [0, 7]}))

    (after,) = list_files(lake.url, ROOT, {before.name: before.stamp})
    assert after.stamp.partition("@")[0] != before.stamp.partition("@")[0]
    assert rows_at(lake.url) == ROWS[1:7] + ROWS[8:]

    add_delete_file(lake.table, 2, pa.table({"ad": ["a"]}), equality_ids=[3])
    with pytest.raises(SettingsError, match="equality deletes"):
        rows_at(lake.url)


def test_an_iceberg_table_with_swapped_names_that_was_moved(iceberg_place, tmp_path):
    iceberg_place.insert(ROWS)
    with iceberg_place.table.update_schema() as update:
        update.rename_column("views", "clicks").rename_column("clicks", "views")
    (tmp_path / "events").rename(tmp_path / "moved")
    files = list_files("moved", tmp_path)
    rows = pa.concat_tables(parquet.read_table(file.path) for file in files).sort_by("ts")
    assert rows.select(SCHEMA.names).cast(SCHEMA) == arrow([(*r[:4], r[5], r[4]) for r in ROWS])


def test_a_wider_path_finds_more_in_the_manifests_already_read(iceberg_place):
    iceberg_place.insert(ROWS)
    (home,) = list_files(f"{iceberg_place.url}/data/page=home", ROOT)
    assert len(list_files(iceberg_place.url, ROOT, {home.name: home.stamp})) == 2


def test_a_run_leaves_no_copy_behind(lake, tmp_path, monkeypatch):
    lake.insert(ROWS)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    gc.disable()  # as good as so in a worker that is about to exit
    try:
        assert bandit(tmp_path, lake.source).run().rows_read == len(ROWS)
        assert not list(scratch.iterdir())
    finally:
        gc.enable()


def test_a_delta_table_in_a_folder_with_an_odd_name(tmp_path):
    Delta(tmp_path / "table", partition_by=["page"]).insert(ROWS)
    (tmp_path / "table").rename(tmp_path / "é 100%25 #1 [a]?")
    assert rows_at("é 100%25 #1 [a]?", tmp_path) == ROWS


def test_after_a_failed_iceberg_commit_only_the_catalog_or_a_version_will_do(tmp_path, monkeypatch):
    lake = Iceberg(tmp_path / "events", tmp_path)
    lake.insert(ROWS[:6])
    first = lake.table.metadata_location
    lake.insert(ROWS[6:])
    shutil.copy(first, tmp_path / "events/metadata/00002-failed.metadata.json")

    with pytest.raises(SettingsError, match="iceberg://catalog/namespace"):
        rows_at(lake.url)
    assert rows_at(first) == ROWS[:6]
    catalogs = {"catalog": {"lake": {"type": "sql", "uri": f"sqlite:///{tmp_path}/catalog.db"}}}
    monkeypatch.setattr("pyiceberg.catalog._ENV_CONFIG.config", catalogs)
    assert rows_at("iceberg://lake/ads.events") == ROWS
    with pytest.raises(EstimatorError, match=r"ads\.other"):
        rows_at("iceberg://lake/ads.other")


def test_an_iceberg_table_that_was_made_again_is_not_taken_for_the_old_one(tmp_path):
    lake = Iceberg(tmp_path / "events", tmp_path)
    lake.insert(ROWS)
    lake.catalog.drop_table("ads.events")
    Iceberg(tmp_path / "events", tmp_path)
    with pytest.raises(SettingsError, match="made again"):
        rows_at(lake.url)


def test_a_list_of_arms_in_a_table(tmp_path):
    from deltalake import write_deltalake

    write_deltalake(tmp_path / "arms", pa.table({"arm": ["a", "retired"]}))
    ends = [None, hour(0) + timedelta(days=40_000)]
    listed = pa.table({"arm": ["a", "007"], "ends_at": ends})
    write_deltalake(tmp_path / "arms", listed, mode="overwrite", schema_mode="overwrite")
    (table := Delta(tmp_path / "events")).insert(ROWS)
    project = bandit(tmp_path, table.source, arms={"path": "arms"})
    project.run()
    assert {arm for _, arm in project.shares()} == {"a", "007"}


WITHOUT_THE_EXTRA = """
import sys
from pathlib import Path
sys.modules.update(dict.fromkeys(["botocore", "deltalake", "fsspec", "obstore", "pyiceberg"]))
from estimator import SettingsError
from estimator.sources import list_files

assert len(list_files("plain", Path())) == 1
assert not [name for name in sys.modules if "lakes" in name or "storage.objects" in name]
for path in "delta", "delta/*.parquet", "iceberg/data", "s3://tests/a":
    try:
        list_files(path, Path())
    except SettingsError as error:
        print(error)
"""


def test_without_the_extra_a_table_is_refused_and_plain_files_need_none_of_it(tmp_path):
    Delta(tmp_path / "delta").insert(ROWS)
    Iceberg(tmp_path / "iceberg", tmp_path).insert(ROWS)
    (tmp_path / "plain").mkdir()
    parquet.write_table(arrow(ROWS), tmp_path / "plain/a.parquet")
    said = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_THE_EXTRA], cwd=tmp_path, text=True
    )
    assert said.count('pip install ".[lake]"') == 4
