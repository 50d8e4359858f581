import shutil

import numpy as np
import pytest
from scipy import stats

import estimator
from estimator.report import write_report
from estimator.report.densities import densities
from tests.analysis.served import ODD_ARMS, serve
from tests.project import Project, hour
from tests.servers.postgres import missing

ODD_SLOT = '"><img src=x onerror=alert(1)>'


@pytest.fixture(scope="module")
def bandit(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("report"))
    project.configure(allocation={"explore": 0.2})
    odd = {arm: 0.03 - 0.003 * number for number, arm in enumerate(ODD_ARMS)}
    many = {f"arm-{number}": 0.01 + 0.001 * number for number in range(11)} | {"長" * 200: 0.04}
    serve(project, {ODD_SLOT: odd, "home": many})
    return project


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        missing("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_works_offline_and_shows_names_as_text(bandit, browser, tmp_path, width):
    assert bandit.cli("report", "--output", tmp_path / "report.html").exit_code == 0
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    trouble, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())

    assert trouble == []
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.locator("section h2").all_text_contents()[:2] == [
        "Health",
        "Lift over an even split",
    ]
    assert page.locator("#lift .headline").inner_text().startswith("+")
    odd = page.locator("section.slot", has_text="onerror")
    assert odd.locator("h2").text_content() == ODD_SLOT
    assert sorted(odd.locator("tbody th").all_text_contents()) == sorted(ODD_ARMS)
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
    page.locator("summary").click()
    assert page.locator("tbody tr:visible").count() == len(ODD_ARMS) + 12
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_largest_slots_are_shown_unless_others_are_named(project):
    project.write(
        "events/a.csv", [(hour(0), f"s{n}", arm, 10 + n, 1) for n in range(3000) for arm in "ab"]
    )
    project.run()
    page = write_report(project.folder / "report.html", project.config, top=2).read_text()
    assert page.index("<h2><bdi>s2999<") < page.index("<h2><bdi>s2998<")
    assert "The 2 largest of 3,000 slots" in page
    assert "not served by this bandit" in page
    assert len(page) < 150_000
    page = write_report(project.folder / "report.html", project.config, slots=["s7"]).read_text()
    assert page.count("<h2><bdi>") == page.count("<h2><bdi>s7<") == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("family", "values"),
    [
        ("gamma_poisson", [0]),
        ("beta_binomial", [1]),
        ("normal", [-2.5, 1]),
        ("normal_unknown_variance", [1e9, 1e9 + 1, 1e9 + 3]),
    ],
)
def test_extreme_rewards_are_drawn(duckdb_project, family, values):
    source = {"clicks": None, "reward": "clicks"} if "normal" in family else {}
    duckdb_project.configure(source=source, model={"family": family})
    rows = [(hour(n % 3), "s", "ab"[n % 2], 1, values[n % len(values)]) for n in range(300)]
    duckdb_project.write("events/a.csv", rows)
    duckdb_project.run()
    page = write_report(duckdb_project.folder / "r.html", duckdb_project.config).read_text()
    assert page.count("<img") == 3
    assert "nan" not in page.split("<img")[0].split("</style>")[1]


def test_listed_arms_with_no_data_are_reported(project):
    project.configure(arms={"path": "arms.csv"})
    project.write(
        "arms.csv", [("home", "a", True), ("home", "b", False)], ("slot", "arm", "active")
    )
    project.run()
    page = write_report(project.folder / "report.html", project.config).read_text()
    assert "not live" in page
    assert page.count("<img") == 1


def test_mistakes_are_refused_and_overwrite_nothing(bandit):
    settings = bandit.config.read_text()
    assert "not a web page" in bandit.cli("report", "--output", bandit.config).stderr
    assert bandit.config.read_text() == settings
    result = bandit.cli("report", "--slot", "hone", "--output", bandit.folder / "r.html")
    assert (result.exit_code, 'Did you mean "home"' in result.stderr) == (2, True)
    with pytest.raises(estimator.SettingsError, match="1 to 200"):
        write_report(bandit.folder / "r.html", bandit.config, top=50_000)


@pytest.mark.parametrize(
    ("family", "truth"),
    [
        ("gamma_poisson", stats.gamma(3, scale=0.01)),
        ("gamma_poisson", stats.gamma(1e6, scale=1e-8)),
        ("beta_binomial", stats.beta(30, 4)),
        ("normal", stats.norm(-5, 2)),
        ("normal_unknown_variance", stats.t(6, 1e9, 0.1)),
    ],
)
def test_a_density_is_the_posterior_that_has_its_interval(family, truth):
    low, high = truth.interval(0.95)
    arm = {"mean": truth.mean(), "mean_low": low, "mean_high": high, "variance_dof": 6}
    points, heights = densities([arm], family)
    np.testing.assert_allclose(heights, truth.pdf(points), rtol=0.02)
