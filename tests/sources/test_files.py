"""Files as people and platforms save them give the same events as a clean one."""

import gzip
import json
import os
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from estimator.errors import EstimatorError, SettingsError
from estimator.sources import list_files
from tests.sources.reading import DAY, HEADER, problems, read, save, used

LONG_ID = "12345678901234567890"
BODY = f"2024-03-01 00:00:00,home,007,25881,12\n2024-03-01 01:00:00,home,{LONG_ID},40,0\n"
CLEAN = HEADER + BODY
EVENTS = [(DAY, "home", "007", 25_881, 12), (DAY + 3600, "home", LONG_ID, 40, 0)]
RECORDS = [
    {"ts": "2024-03-01T00:00:00Z", "slot": "home", "arm": "007", "views": 25881, "clicks": 12},
    {"ts": "2024-03-01T01:00:00Z", "slot": "home", "arm": int(LONG_ID), "views": 40},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
EXPORT = (
    '"Ad report, hourly"\n"1 March 2024 - 1 March 2024"\n\n'
    "Status\tTS\tSlot\tArm\tViews\tClicks\n"
    'Enabled\t2024-03-01 00:00:00\thome\t007\t"25,881"\t12\n'
    f"Paused\t2024-03-01 01:00:00\thome\t{LONG_ID}\t40\t --\n"
    'Total: Account\t2024-03-01 00:00:00\t --\t --\t"25,921"\t12\n'
    'Total: Ads\t --\t --\t --\t"25,921"\t12\n'
    "\n©2024 An ad platform\n"
)
TOTALS = ["Gesamt", "SUMME", "Total général", "Totale", "Итого", "合計"]
FORMS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1).replace("12\n", "12\r"),
    "no final line end": CLEAN.rstrip(),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace("25881", "25.881"),
    "pipes": CLEAN.replace(",", "|"),
    "padding": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace("home", "home\u00a0"),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "a cell of two lines": "note," + HEADER + BODY.replace("2024-", '"a\nb",2024-'),
    "a cell of two lines, under a title": "Report\nnote,"
    + HEADER
    + BODY.replace("2024-", '"a\nb",2024-'),
    "translated totals": CLEAN
    + "".join(f"2024-03-01 00:00:00,home,{word},25881,12\n" for word in TOTALS),
    "total": CLEAN + "Total,,,25921,12\n",
    "subtotal": CLEAN + "2024-03-01 00:00:00,home,Total,25881,12\n",
    "unlabelled total": HEADER + ",,,25921,12\n" + BODY,
    "empty lines": CLEAN + "\n,,,,\n   \n# a comment, too\n",
    "two headers": CLEAN + HEADER,
    "export": EXPORT.encode("utf-16"),
    "big-endian export": ("\ufeff" + EXPORT).encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzipped export": gzip.compress(EXPORT.encode("utf-16")),
    "json lines": LINES,
    "json lines with a bom": "\ufeff" + LINES.replace("\n", "\r\n").replace('"arm"', '"ARM"'),
    "gzipped json lines": gzip.compress(LINES.encode()),
    "json array": json.dumps(RECORDS, indent=2),
    "indented json": "".join(json.dumps(record, indent=2) for record in RECORDS),
}


@pytest.fixture
def project(duckdb_project):
    duckdb_project.configure({"path": "events"})
    return duckdb_project


def save_parquet(project, name, **columns):
    pq.write_table(pa.table(columns), save(project, "", f"events/{name}.parquet"))


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms(project, form):
    save(project, FORMS[form])
    rows = read(project)
    assert used(rows) == EVENTS
    assert sum(row.views for row in rows) == 25_921  # lines that are not data weigh nothing


def test_files_of_every_form_at_once_keep_their_numbers(project):
    contents = ["", HEADER, *FORMS.values(), CLEAN, "[]"]
    for number, content in enumerate(contents):
        save(project, content, f"events/{number:02} [1]*'広告.csv")
    rows = read(project)
    for number in range(len(contents)):
        expected = EVENTS if 2 <= number < len(contents) - 1 else []
        assert used(row for row in rows if row.file_number == number) == expected


def test_only_empty_files_give_no_rows(project):
    save(project, "")
    assert read(project) == []


@pytest.mark.parametrize("quote", ["", '"'])
def test_broken_lines_are_rejected_one_by_one(project, quote):
    broken = (
        f"2024-03-01 00:00:00,home,{quote}a{quote},25,881,12\n"
        "2024-03-01 00:00:00,home,a,7\n"
        ",home,a,7,0\n"
        "soon,home,a,7,0\n"
        "2024-03-01 00:00:00,,a,7,0\n"
        "2024-03-01 00:00:00,home,--,7,0\n"
        "2024-03-01 00:00:00,home,1.23457E+19,7,0\n"
        "2024-03-01 00:00:00,home,a\0,7,0\n"
        "01/02/2024 00:00,home,a,7,0\n"
    )
    save(project, HEADER + BODY * 150 + broken + BODY)
    rows = read(project)
    assert used(rows) == sorted(EVENTS * 151)
    assert problems(rows) == [
        "too many cells: 881,12",
        "too few cells",
        "no time",
        "unreadable time: soon",
        "no slot",
        "no arm",
        "arm that has lost digits: 1.23457E+19",
        "NUL character in arm: a",
        "ambiguous day and month (set source.date_order): 01/02/2024 00:00",
    ]


def test_names_are_kept_as_they_are(project):
    names = [
        "Total Wine",
        "Gesamtpaket",
        "Summer",
        "NA",
        "0",
        '12" x 5%',
        "it's: {{ a }}",
        "広告 A",
        "a,b",
        "7.0",
        "1e5",
    ]
    project.write("events/a.csv", [("2024-03-01 00:00", "s", name, 1, 0) for name in names])
    assert [(row.arm_1, row.problem) for row in read(project)] == [(name, None) for name in names]


def test_a_spreadsheets_no_break_space_is_a_space(project):
    save(project, CLEAN.replace("home", "a\u00a0b", 1).replace("home", "a b"))
    assert {row.slot_1 for row in read(project)} == {"a b"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + '2024-03-01 00:00,"home,a,1,0\n' + BODY, "Line 2 of events/b.csv opens a quoted"),
        (CLEAN.replace("home", "café").encode("cp1252"), "events/b.csv is not utf-8.*encoding"),
        (CLEAN.encode("utf-16-le"), "events/b.csv is not readable.*encoding"),
        (gzip.compress(os.urandom(400_000).hex().encode())[:-9], "events/b.csv"),
        (gzip.compress(LINES.encode() * 9000)[:-20], "events/b.csv is a cut or damaged gzip"),
        (b"PAR1 cut short", "Cannot read events/b.csv"),
        (b"x" * 3_000_000, "events/b.csv is not a table"),
        (b"PK\x03\x04", "Cannot read events/b.csv.*as a workbook"),
        (json.dumps(RECORDS)[:-9], "Cannot read events/b.csv"),
        (BODY, 'events/b.csv has no column "ts".*no header.*columns = '),
        (CLEAN.replace("clicks", "clikcs"), 'events/b.csv has no column "clicks".*mean "clikcs"'),
        (LINES.replace("clicks", "click"), 'events/b.csv has no column "clicks".*mean "click"'),
        (LINES.replace("arm", "Arm", 1), 'events/b.csv has 2 columns named "arm"'),
        (CLEAN.replace("clicks", "clicks,clicks"), 'events/b.csv has 2 columns named "clicks"'),
        (CLEAN.replace(",12", ",1.234"), 'events/b.csv has "1.234" under clicks.*Set decimal'),
    ],
    ids=lambda value: "" if len(value) > 70 or isinstance(value, bytes) else value,
)
def test_a_file_that_cannot_be_read_is_named(project, content, message):
    save(project, CLEAN)
    save(project, content, "events/b.csv")
    with pytest.raises(EstimatorError, match=message):
        read(project)


def test_the_encoding_setting(project):
    save(project, CLEAN.replace("home", "広告表").encode("cp932"))
    project.configure({"encoding": "cp932"})
    assert {row.slot_1 for row in read(project)} == {"広告表"}
    project.configure({"encoding": "klingon"})
    with pytest.raises(SettingsError, match="not a text encoding"):
        read(project)


def test_each_file_has_its_own_order_of_day_and_month(project):
    save(project, HEADER + "01/03/2024 0:00,s,a,1,0\n13/03/2024 0:00,s,b,1,0\n")
    save(project, HEADER + "03/01/2024 0:00,s,a,1,0\n03/13/2024 0:00,s,b,1,0\n", "events/b.csv")
    assert [event[0] for event in used(read(project))] == [DAY] * 2 + [DAY + 12 * 86_400] * 2


def test_parquet_files_of_different_types_agree(project):
    moment = datetime(2024, 3, 1, 0, 0, 0, 123_000, UTC)
    rest = {"slot": ["s"], "views": [3]}
    save_parquet(project, "a", ts=[moment], arm=[7], clicks=[True], **rest)
    save_parquet(project, "b", arm=[7.0], TS=[moment.replace(tzinfo=None)], clicks=[1.0], **rest)
    save_parquet(project, "c", ts=[1709251200123], arm=["7"], clicks=["1"], **rest)
    save_parquet(project, "d", ts=[moment.isoformat()], arm=[Decimal("7.00")], clicks=[1], **rest)
    nanoseconds = pa.array([moment], pa.timestamp("ns", "Asia/Tokyo"))
    save_parquet(project, "e", ts=nanoseconds, arm=[7], clicks=[Decimal(1)], **rest)
    save(project, HEADER + "2024-03-01 00:00:00.123,s,7,3,1\n")
    save(
        project, '{"ts":1709251200.123,"slot":"s","arm":7.0,"views":3,"clicks":1}', "events/f.json"
    )
    assert used(read(project)) == [(moment.timestamp(), "s", "7", 3, 1)] * 7


def test_typed_values_that_cannot_be_used(project):
    project.configure({"path": "events"}, period="1d")
    day = date(2024, 3, 1)
    save_parquet(
        project,
        "a",
        ts=[None, date(9999, 12, 31), day, day, day, day, day],
        slot=["s", "s", "", "s", "s", "s", "s"],
        arm=[1.0, 1.0, 1.0, float("nan"), 1e19, 1.5, 1.0],
        views=[1, 1, 1, 1, 1, -(2**63), 1],
        clicks=[0, 0, 0, 0, 0, 0, float("inf")],
    )
    assert problems(read(project)) == [
        "no time",
        "unreadable time: 9999-12-31",
        "no slot",
        "no arm",
        "arm that has lost digits: 1e+19",
        f"negative views: {-(2**63)}",
        "non-finite clicks: inf",
    ]


def test_json_keys_may_be_nested_rare_or_on_broken_lines(project):
    view = '{"ts": 1709251200, "ad": {"id": "007"}, "slot": "s"}\n'
    save(project, "// exported today\n" + view + '{"ts": 17092\n', "events/a.jsonl")
    save(project, view * 300 + view.replace("}\n", ', "Clicked": true}\n'), "events/b.jsonl")
    project.configure({"path": "events", "arm": "ad.id", "views": None, "clicks": "clicked"})
    rows = read(project)
    assert used(rows) == [(DAY, "s", "007", 1, 0)] * 301 + [(DAY, "s", "007", 1, 1)]
    assert problems(rows) == ["no time"] * 2


def test_folder_names_are_columns(project):
    save(project, "arm,views,clicks\na,1,0\n", "events/day=2024-03-01/slot=007/a.csv")
    save(project, "arm,views,clicks\na,2,0\n", "events/day=2024-03-02/slot=a%2Fb/a.csv")
    save_parquet(project, "day=2024-03-03/slot=7/a", arm=["a"], views=[3], clicks=[0])
    project.configure({"path": "events", "time": "day"}, period="1d")
    assert used(read(project)) == [
        (DAY, "007", "a", 1, 0),
        (DAY + 86_400, "a/b", "a", 2, 0),
        (DAY + 2 * 86_400, "7", "a", 3, 0),
    ]


@pytest.mark.parametrize(
    "content",
    [BODY, "\ufeff" + BODY.replace(",", "\t"), BODY.replace("home", '"home"'), "Report\n" + CLEAN],
    ids=["plain", "tabs and a bom", "quoted", "a header after all"],
)
def test_columns_name_the_cells_of_a_file_with_no_header(project, content):
    save(project, content)
    project.configure({"columns": ["ts", "slot", "arm", "views", "clicks"]})
    rows = read(project)
    assert (used(rows), sum(row.views for row in rows)) == (EVENTS, 25_921)
    project.configure({"columns": ["ts", "arm", "slot", "clicks"], "views": None})
    with pytest.raises(SettingsError, match="columns has 4 names"):
        read(project)


def test_an_hourly_file_may_start_with_many_bare_midnights(project):
    save(project, HEADER + "2024-03-01,s,a,1,0\n" * 300 + "2024-03-01 01:00,s,a,1,0\n")
    save(project, HEADER + "45352,s,a,1,0\n" * 300 + "45352.04166667,s,a,1,0\n", "events/b.csv")
    assert [event[0] for event in used(read(project))] == [DAY] * 600 + [DAY + 3600] * 2


def test_a_list_is_no_arm(project):
    save(project, '{"ts": 1709251200, "slot": "s", "arm": [1, 2], "views": 1, "clicks": 0}')
    with pytest.raises(SettingsError, match=r"source.arm holds lists.*source.query"):
        read(project)
    project.configure({"arm": {"sql": "unnest(arm::int[])"}})
    with pytest.raises(SettingsError, match=r"unnest.*source.query"):
        read(project)
    query = f"SELECT * REPLACE (unnest(arm) AS arm) FROM read_json('{project.folder}/events/a.csv')"
    project.configure({"path": None, "query": query})
    assert used(read(project)) == [(DAY, "s", "1", 1, 0), (DAY, "s", "2", 1, 0)]


def test_listing(project):
    kept = ["events/a.CSV", "events/b[1].csv.gz", "events/deep/c.parquet"]
    skipped = [".hidden.csv", "~$a.csv", "_SUCCESS", "a.csv.tmp", "_temporary/d.csv", ".git/e.csv"]
    for name in kept + [f"events/{name}" for name in skipped]:
        save(project, "1", name)

    def names(pattern):
        return [file.name for file in list_files(pattern, project.folder)]

    assert names("events") == names("events/*") == names(f"{project.folder}/events/**") == kept
    assert names("./events/b[1].csv.gz") == [kept[1]]
    assert names("nowhere/*.csv") == []
    before = list_files(kept[0], project.folder)
    save(project, "22", kept[0])
    assert list_files(kept[0], project.folder) != before
