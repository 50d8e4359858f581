import pytest

from estimator import SettingsError
from estimator.settings import load_settings
from estimator.storage.urls import duckdb_file, state_url

SOURCE = '[source]\npath = "広告.csv"\ntime = "ts"\narm = "ad"\nclicks = "clicks"\n'
ORDERS = "[outcomes]\npath = 'orders.csv'\ntime = 'ts'\n"


@pytest.fixture
def load(tmp_path):
    def load_text(text):
        path = tmp_path / "estimator.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(path)

    return load_text


@pytest.mark.parametrize(
    "saved",
    [
        SOURCE.encode("utf-8-sig"),
        SOURCE.replace("\n", "\r\n").encode("utf-8-sig"),
        SOURCE.replace("\n", "\r"),
        SOURCE.replace("\n", "  # note\n\n\t").strip(),
        SOURCE.replace('"', "'"),
    ],
)
def test_saved_forms_give_the_same_settings(load, saved):
    assert load(saved) == load(SOURCE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SOURCE.encode("utf-16"), "Save it again as UTF-8"),
        (SOURCE.encode("shift_jis"), "Save it again as UTF-8"),
        (SOURCE.replace('"ts"', "“ts”"), "line 3.*straight quotes"),
        (SOURCE.replace("広告", r"C:\Users\me"), "single quotes"),
        (SOURCE.replace("広告", r"exports\today"), "source.path.*single quotes"),
        ("", r"add a \[source\] section"),
        (SOURCE.replace('time = "ts"\n', ""), r"\[source\] needs time"),
        ("periode = '1h'\n" + SOURCE, "Unknown setting periode. Did you mean period"),
        (SOURCE + "Slot = 'x'", "source.Slot. Did you mean slot"),
        (SOURCE + "period = '1d'", "Move period to the top"),
        (SOURCE + "discount = 0.9", r"Move discount under \[model\]"),
        (SOURCE + "[models]", "Did you mean model"),
        (SOURCE + "slot = { sqll = 'x' }", "source.slot.sqll. Did you mean sql"),
        (SOURCE + "slot = ['a', { sql = 'x', as = 'y' }]", "Unknown setting source.slot.as"),
        (SOURCE + "slot = []", "source.slot is empty"),
        (SOURCE + "views = ''", "source.views is empty"),
        (SOURCE + "slot = 3", "source.slot has a wrong value.*quoted text"),
        (SOURCE + "table = 't'", "exactly one of path, table and query"),
        (SOURCE + "look_back = 48", "source.look_back has a wrong value"),
        (SOURCE + "look_back = '48'", "source.look_back .* not a length of time"),
        (SOURCE + "look_back = '999999w'", "too long"),
        (SOURCE + ORDERS, "one of two ways"),
        (SOURCE + ORDERS + "impression = 'r'", "Map impression in"),
        (SOURCE + ORDERS + "viewed_at = 'v'", "outcomes.arm has 0 columns"),
        (SOURCE + ORDERS + "viewed_at = 'v'\narm = 'a'\nwindow = '0d'", "outcomes.window is 0"),
        (SOURCE + "reward = 'r'\n" + ORDERS + "viewed_at = 'v'\narm = 'a'", "Keep one"),
        (SOURCE + "reward = 'r'\n[model]\nfamily = 'beta_binomial'", "counts clicks"),
        ("period = '7h'\n" + SOURCE, "does not divide a day"),
        ("period = '0h'\n" + SOURCE, "does not divide a day"),
        ("timezone = 'Tokyo'\n" + SOURCE, "not a time zone"),
        ("timezone = 'localtime'\n" + SOURCE, "not a time zone"),
        ("schema = '../x'\n" + SOURCE, "cannot name a schema"),
        (SOURCE + "[model]\ndiscount = '0.9'", "model.discount .*Expected number"),
        (SOURCE + "[model]\ndiscount = nan", "above 0 and at most 1"),
        (SOURCE + "[model]\nfamily = 'gamma'", 'must be one of "gamma_poisson"'),
        (SOURCE + "[model]\nprior = { alpha = 1 }", "takes exactly alpha, gamma"),
        (SOURCE + "[allocation]\nexplore = 2", "allocation.explore .*<= 1"),
        (SOURCE + "[allocation]\npositions = true", "allocation.positions .*whole number"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(SettingsError, match=message):
        load(text)


def test_paths_start_at_the_settings_file_and_the_environment_overrides(
    load, tmp_path, monkeypatch
):
    assert duckdb_file(state_url(load(SOURCE))) == tmp_path / "estimator.duckdb"
    monkeypatch.setenv("ESTIMATOR_CONFIG", str(tmp_path / "estimator.toml"))
    monkeypatch.setenv("ESTIMATOR_DATABASE_URL", "duckdb:///state/other.duckdb")
    assert duckdb_file(state_url(load_settings())) == tmp_path / "state/other.duckdb"
