"""A file that is read while it is written, and a whole one that only lacks its last line end."""

import pytest

from tests.project import hour
from tests.sources.reading import problems, read, save, used


def text(last, header="ts,slot,arm,clicks,views", line="{},s,banner,10,1000", lines=12):
    return "\n".join([header, *(line.format(hour(n)) for n in range(lines)), last.format(hour(20))])


@pytest.mark.parametrize(
    "content",
    [
        text("{},s,banner,10,1"),
        text("{},s,banner,10,100"),
        text("{},s,banner,10,"),
        text("{},s,banner,10,1", "ts,slot,arm,clicks,views,note", "{},s,banner,10,1000,x"),
        text("{},s,10,1000,ban", "ts,slot,clicks,views,arm", "{},s,10,1000,banner"),
    ],
    ids=["in a number", "by one digit", "before a number", "before other cells", "in an id"],
)
def test_a_cut_line_waits(duckdb_project, content):
    save(duckdb_project, content)
    rows = read(duckdb_project)
    assert {event[2:] for event in used(rows)} == {("banner", 1000, 10)}
    assert [problem[:39] for problem in problems(rows)] == [
        "a last line that is still being written"
    ]


@pytest.mark.parametrize(
    ("content", "views"),
    [
        (text("{},s,banner,10,1000"), 13_000),
        (text("{},s,banner,0,7"), 12_007),
        (text("{},s,banner,10,999", lines=3), 3999),
        (text("{},s,a,1,true", "ts,slot,arm,views,clicks", "{},s,a,1,false"), 13),
    ],
    ids=["as the others", "small", "among few", "the only click"],
)
def test_a_whole_line_counts_at_once(duckdb_project, content, views):
    save(duckdb_project, content)
    assert sum(event[3] for event in used(read(duckdb_project))) == views


@pytest.mark.parametrize(("rest", "views"), [("000\n", 13_000), ("", 12_001)])
def test_the_line_counts_once_it_is_finished_or_the_file_has_settled(
    duckdb_project, monkeypatch, rest, views
):
    def counted():
        duckdb_project.run()
        return sum(views for views, _ in duckdb_project.counts().values())

    path = save(duckdb_project, text("{},s,banner,10,1"))
    assert counted() == 12_000
    if rest:
        with path.open("a") as file:
            file.write(rest)
    else:
        later = path.stat().st_mtime + 601
        monkeypatch.setattr("estimator.sources.listing.time", lambda: later)
    assert counted() == views
