"""docs/settings.md lists every setting as it is, and its examples run."""

import re
import tomllib

import msgspec
import pytest

from estimator.rollup.layout import _FREE_TO_CHANGE
from estimator.settings import Settings
from estimator.settings.loading import _keys
from tests.doc_examples import code_blocks, read_page
from tests.project import hour

PAGE = "docs/settings.md"


def documented():
    """(default, needs a rebuild) by (section, key)."""
    rows = {}
    for text in re.split(r"^## ", read_page(PAGE), flags=re.MULTILINE)[1:]:
        sections = re.findall(r"\[(\w+)\]", text.partition("\n")[0]) or [""]
        for key, mark, default in re.findall(r"^\| `(\w+)` (†?) ?\|([^|]*)\|", text, re.MULTILINE):
            default = default.strip(" `") or None
            if default not in (None, "required"):
                default = tomllib.loads(f"value = {default}")["value"]
            default = tuple(default) if isinstance(default, list) else default
            rows |= {(section, key): (default, bool(mark)) for section in sections}
    return rows


def test_every_setting_is_listed_with_its_default():
    sections = {name: struct for name, struct in _keys(Settings).items() if struct}
    actual = {
        (section, field.name): (
            "required" if field.required else field.default,
            (section in ("source", "outcomes", "clicks") and field.name not in _FREE_TO_CHANGE)
            or (not section and field.name in ("period", "timezone")),
        )
        for section, struct in {"": Settings, **sections}.items()
        for field in msgspec.structs.fields(struct)
        if section or field.name not in {"root", *sections}
    }
    assert documented() == actual


@pytest.mark.parametrize(("number", "slot"), [(0, "default"), (1, "top|DE")])
def test_the_examples_run(duckdb_project, number, slot):
    project = duckdb_project
    project.config.write_text(code_blocks(PAGE, "toml")[number], encoding="utf-8")
    columns = "ts", "placement", "country", "ad_id", "impressions", "clicks"
    project.write("events/1.csv", [(hour(0), "top", "de", "a", 9, 1)], columns)
    project.write("arms.csv", [("a",)], ("arm",))
    assert [(move.slot, move.after) for move in project.run().moves] == [(slot, 1)]
