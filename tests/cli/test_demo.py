import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

import estimator
from estimator.cli import main
from estimator.cli.demo import _new_folder


def cli(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """One run, with the environment pointing at a user's real bandit."""
    home = tmp_path_factory.mktemp("a user's folder")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setenv("ESTIMATOR_DATABASE_URL", f"duckdb:///{home}/real.duckdb")
        patch.setenv("ESTIMATOR_CONFIG", "real.toml")
        result = cli("demo", "--format", "json")
        assert result.exit_code == 0, result.stderr
        assert "ESTIMATOR_DATABASE_URL" in os.environ
    return home, result


def test_the_demo_stays_in_its_own_folder(demo):
    home, _ = demo
    assert [path.name for path in home.iterdir()] == ["estimator-demo"]
    assert "<html" in (home / "estimator-demo/report.html").read_text(encoding="utf-8")


def test_the_bandit_leaves_the_worn_ad_for_a_good_one(demo):
    leaders = json.loads(demo[1].stdout)
    assert len(leaders) == 3
    assert all(row["true_ctr"] > 0.8 * row["best_ctr"] for row in leaders)


def test_the_clicks_announced_are_those_in_the_tables(demo):
    home, result = demo
    counts = estimator.read("counts", home / "estimator-demo/estimator.toml")
    assert f"earned {sum(counts['clicks'].to_pylist()):,.0f} clicks: a lift" in result.stderr


def test_the_suggested_commands_work(demo, monkeypatch):
    home, result = demo
    monkeypatch.chdir(home)
    lines = [line.split() for line in result.stderr.splitlines() if line.startswith("  estimator")]
    assert len(lines) == 4
    for words in lines:
        assert cli(*words[1:]).exit_code == 0, words


@pytest.mark.parametrize("arguments", [["."], ["--config", "estimator.toml"]])
def test_a_folder_in_use_is_refused(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    Path("estimator.toml").write_text("mine")
    result = cli("demo", *arguments)
    assert result.exit_code == 2
    assert "is not empty" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_later_demos_get_numbered_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [_new_folder(None).name for _ in range(3)]
    assert names == ["estimator-demo", "estimator-demo-2", "estimator-demo-3"]


def test_on_the_demos_counts_the_model_beats_every_fixed_discount(demo):
    config = demo[0] / "estimator-demo/estimator.toml"
    learned, *fixed = json.loads(cli("backtest", "--format", "json", "--config", config).stdout)
    assert learned["log_loss"] < min(row["log_loss"] for row in fixed)
