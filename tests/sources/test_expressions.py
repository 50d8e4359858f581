"""In an expression, a CSV's numbers and dates behave as such, and its ids stay text."""

import json

import pytest

from estimator.errors import SettingsError
from tests.sources.reading import DAY, problems, read, save, used

FILE = (
    "ts,day,hour,month,d,epoch,slot,arm,other,action,views,clicks,flag,Unit Price,empty\n"
    '2024-03-01 09:00:00,2024-03-01,09,March,1,1709283600000,s,007,7,view,"1,200",10,true,0.5,\n'
    "2024-03-01 10:00:00,2024-03-01,10,March,1,1709287200000,s,010,010,click,9,--,false,2,\n"
)
HOURS = [DAY + 9 * 3600, DAY + 10 * 3600]


@pytest.mark.parametrize(
    ("setting", "sql", "expected"),
    [
        ("clicks", "clicks > 0", [1, 0]),
        ("clicks", "views > clicks", [1, 0]),
        ("clicks", "least(clicks, 9) -- capped", [9, 9]),
        ("clicks", 'coalesce(clicks, 1) * "unit price"', [5, 2]),
        ("clicks", "flag AND action IN ('view')", [1, 0]),
        ("clicks", "flag = 'true'", [1, 0]),
        ("clicks", "arm = other", [0, 1]),
        ("clicks", "concat(arm, other) = '0077'", [1, 0]),
        ("clicks", "unit_price <> 0", [1, 1]),
        ("clicks", "day = '2024-03-01' AND hour IN (9, 11)", [1, 0]),
        ("clicks", "empty IS NOT NULL OR empty > 0", [0, 0]),
        ("clicks", "empty - ts < INTERVAL 1 HOUR", [0, 0]),
        ("clicks", "ts >= '2024-03-01 09:30'", [0, 1]),
        ("views", "action = 'view'", [1, 0]),
        ("views", "views // 2", [600, 4]),
        ("views", "CASE WHEN arm = '007' THEN views ELSE 0 END", [1200, 0]),
        ("views", "CAST(views AS INTEGER) + 1", [1201, 10]),
        ("arm", "arm", ["007", "010"]),
        ("arm", "slot || '-' || arm", ["s-007", "s-010"]),
        ("arm", "coalesce(empty, arm)", ["007", "010"]),
        ("arm", "CAST(arm AS TEXT)", ["007", "010"]),
        ("arm", "CASE WHEN views > 100 THEN arm ELSE 'small' END", ["007", "small"]),
        ("arm", "CASE WHEN arm > 8 THEN arm ELSE 'small' END", ["small", "010"]),
        ("arm", "CASE WHEN views > d + 9 THEN 'é' ELSE arm END", ["é", "010"]),
        ("arm", "greatest(views, other)", [1200, 10]),
        ("arm", "hour(ts) + d", [10, 11]),
        ("time", "day + to_hours(hour)", HOURS),
        ("time", "day || ' ' || hour || ':00'", HOURS),
        ("time", "epoch_ms(epoch)", HOURS),
        ("time", "epoch / 1000", HOURS),
        ("time", "ts - INTERVAL 9 HOUR", [DAY, DAY + 3600]),
        ("time", "CAST(day AS DATE) + INTERVAL (hour) HOUR", HOURS),
        ("time", "make_timestamp(2024, d + 2, d, hour, 0, 0)", HOURS),
        ("time", "make_date(2024, 3, d)", [DAY, DAY]),
        ("time", "strptime(month || ' ' || d || ' 2024', '%B %d %Y')", [DAY, DAY]),
    ],
)
def test_expressions(duckdb_project, setting, sql, expected):
    save(duckdb_project, FILE)
    duckdb_project.configure({setting: {"sql": sql}}, period="1d")
    rows = read(duckdb_project)
    column = {"arm": "arm_1", "time": "seconds"}.get(setting, setting)
    assert [getattr(row, column) for row in rows] == expected
    assert not problems(rows)


@pytest.mark.parametrize(
    "sql",
    [
        "items[1].name",
        "list_filter(params, p -> p.key = 'promo')[1].value.text",
        "list_filter(params, lambda p: p.key = 'promo')[1].value.text",
        "json_extract_string(items, '$[0].name')",
        "items ->> '$[0].name'",
    ],
)
def test_json_lists_are_lists(duckdb_project, sql):
    def record(name, clicked):
        params = [{"key": "n", "value": {"int": 1}}, {"key": "promo", "value": {"text": name}}]
        items = [{"name": name}] if name else []
        return {"ts": DAY, "slot": "s", "items": items, "params": params, "clicked": clicked}

    records = [record("007", []), record("b", [1, 2]), record(None, [])]
    save(duckdb_project, "\n".join(map(json.dumps, records)))
    duckdb_project.configure(
        {"arm": {"sql": sql}, "views": None, "clicks": {"sql": "len(clicked)"}}
    )
    rows = read(duckdb_project)
    assert used(rows) == [(DAY, "s", "007", 1, 0), (DAY, "s", "b", 1, 2)]
    assert problems(rows) == ["no arm"]


def test_a_value_that_an_expression_cannot_take_rejects_its_row(duckdb_project):
    rows = [("2024-03-01 00:00", "s", *row) for row in [("1", 1, 1), ("1", 1, "many"), ("x", 1, 1)]]
    duckdb_project.write("events/a.csv", rows)
    duckdb_project.configure({"clicks": {"sql": "clicks * CAST(arm || '0' AS INTEGER)"}})
    assert [(row.clicks, row.problem) for row in read(duckdb_project)] == [
        (10, None),
        (0, "unreadable clicks: many"),
        (0, "the sql of source.clicks fails"),
    ]


@pytest.mark.parametrize(
    ("setting", "sql", "message"),
    [
        ("clicks", "clicks >", "Correct the sql of source.clicks"),
        ("repeat", "row_number() OVER (PARTITION BY arm)", "window function"),
        ("clicks", "1, 2", "one expression"),
        ("clicks", "nonesuch(clicks)", "Correct the sql of source.clicks"),
        ("clicks", "clikcs > 0", 'Did you mean "clicks"'),
        ("clicks", "ts", "holds times, not numbers"),
        ("time", "strptime(month || ' 1 2024', '%B %d %Y')", 'Set period = "1d"'),
    ],
)
def test_a_wrong_expression_is_explained(duckdb_project, setting, sql, message):
    save(duckdb_project, FILE)
    duckdb_project.configure({setting: {"sql": sql}})
    with pytest.raises(SettingsError, match=message):
        read(duckdb_project)
