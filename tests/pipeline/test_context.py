"""Parts and features, from the logs to the tables, as docs/context.md has them."""

import numpy as np
import pytest

from estimator.analysis import explain
from estimator.errors import EstimatorError
from estimator.serving import Allocations, slot_name
from tests.doc_examples import code_blocks
from tests.project import hour

PAGE = "docs/context.md"
COLUMNS = ("ts", "page", "device", "country", "ad", "views", "clicks")
COUNTRIES = ("de", "es", "fr", "it", "jp", "us")


@pytest.fixture
def site(project):
    """Boots win 2:1 on phones, and hats on desktops. Sandals are listed, and not yet shown."""
    settings = f'database = "{project.database}"\n{code_blocks(PAGE, "toml")[0]}'
    project.config.write_text(settings, encoding="utf-8")
    (project.folder / "ads.csv").write_text(code_blocks(PAGE, "csv")[0], encoding="utf-8")
    rng = np.random.default_rng(0)
    rows = [
        (hour(at), "home", device, country, ad, 2000, rng.poisson(40 if ad == best else 20))
        for at in range(4)
        for device, best in (("phone", "boots"), ("desktop", "hats"))
        for country in COUNTRIES
        for ad in ("boots", "hats")
    ]
    rows += [(hour(3), "home", "phone", "nz", ad, 1, 0) for ad in ("boots", "hats")]
    project.write("events/a.csv", rows, COLUMNS)
    project.run()
    return project


def test_a_seventh_country_starts_from_the_other_six(site):
    mean, shares = site.posterior("mean"), site.shares()
    new = "home|phone|nz"
    assert mean[new, "boots"] / mean[new, "hats"] == pytest.approx(2, rel=0.15)
    assert shares[new, "hats"] < 0.02
    with Allocations.load(site.config) as client:
        for device, best, worst in (("phone", "boots", "hats"), ("desktop", "hats", "boots")):
            slot = slot_name("home", device, "pt")
            arms = [client.choose(slot, key, eligible={best, worst}).arm for key in range(200)]
            assert arms.count(best) > 190


def test_factors_and_explain_say_what_each_part_is_worth(site):
    rows = {(row.value, row.arm): row for row in site.sql(code_blocks(PAGE, "sql")[0])}
    for key, truth in {("phone", "boots"): 2**0.5, ("phone", "hats"): 0.5**0.5}.items():
        assert truth * 0.9 < rows[key].lift_low < truth < rows[key].lift_high < truth * 1.1
    assert rows["phone", None].lift_low < 1 < rows["phone", None].lift_high
    assert {value for value, _ in rows} == {"phone", "desktop"}
    importance = dict(site.sql("SELECT factor, max(importance) FROM bandit.factors GROUP BY 1"))
    assert importance["country"] < 0.1 < 0.2 < importance["device"]
    text = repr(explain("home|phone|nz", "boots", site.config))
    assert f'fit to the device "phone" is worth {rows["phone", "boots"].lift - 1:+.1%} (' in text
    assert "page" not in text
    assert 'Its advertiser, "acme", is worth' in text
    assert "desktop" not in text


def creatives(project, new):
    """Each of acme's arms gets three times the clicks of zenith's."""
    project.configure(arms={"path": "arms.csv", "features": "Advertiser"})
    old = [(f"{name}{at}", name) for name in ("acme", "zenith") for at in range(5)]
    rows = [
        (hour(at), "home", arm, 2000, 60 if name == "acme" else 20)
        for at in range(3)
        for arm, name in old
    ]
    project.write("events/a.csv", rows)
    project.write("arms.csv", old + new, ("arm", "advertiser"))


def test_a_new_creative_starts_from_its_advertiser(duckdb_project):
    creatives(duckdb_project, [("a", "acme"), ("z", "zenith"), ("unknown", "")])
    duckdb_project.run()
    mean = duckdb_project.posterior("mean")
    assert mean["home", "a"] == pytest.approx(0.03, rel=0.1)
    assert mean["home", "z"] == pytest.approx(0.01, rel=0.1)
    assert 0.012 < mean["home", "unknown"] < 0.025
    assert duckdb_project.shares()["home", "z"] < 0.001


def test_a_feature_must_be_a_column_with_one_value_an_arm(duckdb_project):
    creatives(duckdb_project, [])
    rows = [("home", "a", "acme"), ("side", "a", "zenith")]
    duckdb_project.write("arms.csv", rows, ("slot", "arm", "advertiser"))
    with pytest.raises(EstimatorError, match=r'"acme" in one row, and "zenith" in another'):
        duckdb_project.run()
    duckdb_project.write("arms.csv", rows, ("slot", "arm", "advertisers"))
    with pytest.raises(EstimatorError, match=r"arms\.features.*advertisers"):
        duckdb_project.run()


def test_a_composite_arms_parts_are_learned(duckdb_project):
    duckdb_project.configure({"arm": ["headline", "image"]})
    worth = {"a|b": 2, "c": 1, "d": 1}
    rows = [
        (hour(0), "home", headline, image, 50_000, 500 * lift)
        for headline, lift in worth.items()
        for image in "xyz"
    ]
    duckdb_project.write(
        "events/a.csv", rows, ("ts", "slot", "headline", "image", "views", "clicks")
    )
    duckdb_project.run()
    found = duckdb_project.sql("SELECT factor, value, lift FROM bandit.factors WHERE arm IS NULL")
    lifts = {row[:2]: row.lift for row in found}
    assert lifts["headline", "a|b"] / lifts["headline", "c"] == pytest.approx(2, rel=0.05)
    assert [lifts["image", image] for image in "xyz"] == pytest.approx([1, 1, 1], abs=0.01)
