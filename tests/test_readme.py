"""The README's quick start, run from the README, and the manual's links."""

import re
import shlex

from click.testing import CliRunner

from estimator.cli import main
from tests.doc_examples import ROOT, code_blocks
from tests.project import hour


def test_the_quick_start_serves_the_better_ad(duckdb_project, monkeypatch, capsys):
    rows = [
        (hour(view / 500), "home", ad, int(view % every == 0))
        for view in range(2000)
        for ad, every in (("good", 10), ("poor", 100))
    ]
    duckdb_project.write("events/a.csv", rows, ("timestamp", "placement", "ad_id", "clicked"))
    duckdb_project.config.unlink()
    monkeypatch.chdir(duckdb_project.folder)
    for line in code_blocks("README.md", "sh")[0].splitlines():
        result = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
    exec(code_blocks("README.md", "python")[0], {})
    arm, probability = capsys.readouterr().out.split()
    assert arm == "good"
    assert float(probability) > 0.99


def test_every_link_leads_to_a_file_and_every_page_is_listed():
    pages = list((ROOT / "docs").glob("*.md"))
    for page in [ROOT / "README.md", *pages]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme] == []
