"""The page, used in Chromium as a reader would use it."""

import re
import shutil
import uuid
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from sqlalchemy import make_url

from estimator.report import write_report
from tests.analysis.served import ODD_ARMS
from tests.project import Project, hour
from tests.servers.postgres import missing

ODD_SLOT = '</script><!--"><img src=x onerror=alert(1)> #&%'
ODD = [*ODD_ARMS[:2], "<b>x</b>", "%{y}", "مرحبا 50%", "長" * 200, "__proto__", "a"]
HOURS = (0, 1, 2, 4, 5, 6, 7)  # nothing was logged in hour 3
expect.set_options(timeout=20_000)


def counts(at, shares):
    """(slot, arm, views, clicks) in one hour. Only the odd slot is served as planned."""
    yield "flip", "ab"[at % 2], 9000, 180
    for number, arm in enumerate(ODD):
        views = round(40_000 * shares.get((ODD_SLOT, arm), 1 / len(ODD)))
        yield ODD_SLOT, arm, views, round(views * (0.02 + 0.004 * number))
    for number in range(80):
        yield "crowd", f"item-{number}", 3, int(number == at)
    yield "moving", "a", 5000, 250 if at < 5 else 50
    yield "moving", "b", 5000, 150
    for arm in "ab":
        yield "dead", arm, 3000, 120 * (at < 4)
    for number in range(20):
        yield f"small-{number}", "b", 100 - number, 2


@pytest.fixture(scope="module", params=["duckdb", "postgresql"])
def bandit(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("report"))
    if request.param == "postgresql":
        server = Project(project.folder, request.getfixturevalue("postgres"))
        server.sql(f"CREATE DATABASE {(name := f'report_{uuid.uuid4().hex}')}")
        project.database = make_url(server.database).set(database=name).render_as_string()
    project.configure(timezone="Asia/Tokyo", allocation={"explore": 0.2})
    for at in HOURS:
        rows = counts(at, project.shares() if at > 2 else {})
        project.write(f"events/{at}.csv", [(hour(at), *row) for row in rows])
        if at >= 2:
            project.run(until=hour(at + 1))
    assert project.cli("report", "--output", project.folder / "report.html").exit_code == 0
    return project


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        missing("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def opened(browser, file, width=1280, **options):
    """Offline, in another time zone, and with no error or request allowed."""
    size = {"width": width, "height": 800}
    with browser.new_context(
        viewport=size, offline=True, timezone_id="America/Denver", **options
    ) as context:
        page, trouble, requests = context.new_page(), [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert not re.search(r"NaN|undefined|null|Infinity|None", page.inner_text("body"))
        assert trouble == []
        assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]


def visit(page, slot):
    page.get_by_label("Search slots").fill(slot)
    page.locator("#index tbody a").first.click()
    section = page.locator("section.slot").last
    expect(section.locator("h2")).to_have_text(slot)
    section.locator("figure:last-of-type .legend").wait_for()
    return section


def table(scope):
    return [
        [cell.text_content() for cell in row.locator("th, td").all()]
        for row in scope.locator("tbody tr").all()
    ]


def read(figure, part, *, tap=False):
    """The heading and the rows of the values at that part of the way along a chart."""
    area = figure.locator(".nsewdrag").first
    area.scroll_into_view_if_needed()
    place = {"x": area.bounding_box()["width"] * part, "y": 60}
    box = figure.locator(".readout")
    box.evaluate("box => (box.hidden = true)")  # so that an earlier reading is not taken for this
    (area.tap if tap else area.hover)(position=place, force=True)
    expect(box).to_be_visible()
    return box.locator("b").first.text_content(), table(box)


def test_an_analyst_at_a_desk(bandit, browser):
    with opened(browser, bandit.folder / "report.html") as page:
        health = page.locator("#health")
        expect(health.locator(".headline")).to_have_text("Needs attention")
        unmade = health.locator("li", has_text="Not checked")
        assert set(unmade.get_by_role("img").all_text_contents()) == {"–"}
        assert "UTC" not in page.inner_text("body") + health.text_content()

        # The troubled slot is first and open, though it is not the largest.
        index = page.locator("#index")
        assert [row[:2] for row in table(index)[:2]] == [
            ["deadClicks have stopped", "42,000"],
            [ODD_SLOT, f"{sum(v for k, (v, _) in bandit.counts().items() if k[1] == ODD_SLOT):,}"],
        ]
        expect(page.locator("section.slot h2")).to_have_text("dead")
        expect(index).to_contain_text("10 of 25 slots")
        index.get_by_role("button", name="Views").click()
        index.get_by_role("button", name="Views").click()
        assert table(index)[0][0] == "small-19"

        # Every period is its own, and a gap is a gap.
        flip = visit(page, "flip")
        shares, rates = flip.locator("figure").nth(0), flip.locator("figure").nth(1)
        when, rows = read(shares, 1.5 / 8)
        assert when == "2024-03-01 10:00 JST to 2024-03-01 11:00 JST"
        assert sorted(rows) == [["a", "0.0%", "0"], ["b", "100.0%", "9,000"]]
        assert sorted(read(shares, 2.5 / 8)[1])[0] == ["a", "100.0%", "9,000"]
        assert read(shares, 3.5 / 8)[1] == []
        expect(shares.locator(".xaxislayer-above")).to_contain_text("16:00")
        whole = rates.locator(".canvas").evaluate("plot => plot.data[0].y")
        assert whole == [0.02, 0.02, 0.02, None, 0.02, 0.02, 0.02, 0.02]
        rates.get_by_role("combobox").select_option("By day")
        expect(rates).to_contain_text("one for each day")
        assert read(rates, 0.5)[1][-1][:4] == ["Whole slot", "63,000", "1,260", "2.00%"]

        # Dragging on one chart zooms all.
        shares.scroll_into_view_if_needed()
        area = shares.locator(".nsewdrag").first.bounding_box()
        page.mouse.move(area["x"] + area["width"] * 6 / 8, area["y"] + 50)
        page.mouse.down()
        page.mouse.move(area["x"] + area["width"] * 7 / 8, area["y"] + 50, steps=3)
        page.mouse.up()
        plans = flip.locator("figure").nth(2)
        page.wait_for_function(
            "plot => plot.layout.xaxis.range[0] > '2024-03-01T14'",
            arg=plans.locator(".canvas").element_handle(),
        )
        when, rows = read(plans, 0.5)
        (planned,) = bandit.sql(
            "SELECT share FROM bandit.allocation_history WHERE slot = 'flip' AND arm = 'a' "
            f"AND as_of = '{hour(6)}'"
        )
        assert when.startswith("2024-03-01 15:00")
        assert sorted(rows)[0] == ["a", f"{planned.share:.1%}", "100.0%"]

        flip.get_by_label("Keep open").check()
        moving = visit(page, "moving")
        expect(moving.locator(".moves")).to_contain_text(
            re.compile(r"JST: a fell from \d\d\.\d% to \d\d\.\d% in run \d, because of .*counts")
        )
        assert moving.locator("figure").first.locator(".annotation").count() > 0
        (row,) = (row for row in table(moving.locator(".listing")) if row[0] == "a")
        assert row[4:7] == ["35,000", "1,150", "3.29%"]
        assert row[7].startswith(f"{bandit.posterior('mean')['moving', 'a']:.2%}")
        styles = page.locator(".legend .key").evaluate_all(
            "keys => keys.map(key => key.textContent + key.style.cssText)"
        )
        assert len(set(styles)) == 3  # a, b and the whole slot, in both slots

        crowd = visit(page, "crowd")
        assert page.locator("section.slot h2").all_text_contents() == ["flip", "crowd"]
        expect(crowd).to_contain_text("7 clicks among 80 arms")
        crowd.get_by_role("button", name="Untick all").click()
        crowd.get_by_label("Search arms").fill("item-79")
        crowd.get_by_role("checkbox", name="item-79").check()
        assert read(crowd.locator("figure").first, 0.5 / 8)[1] == [
            ["item-79", "1.3%", "3"],
            ["Other arms", "98.8%", "237"],
        ]


def test_odd_names_on_a_phone_in_the_dark_and_on_paper(bandit, browser):
    phone = {"width": 360, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
    with opened(browser, bandit.folder / "report.html", **phone) as page:
        odd = visit(page, ODD_SLOT)
        assert sorted(odd.locator(".listing tbody th").all_text_contents()) == sorted(ODD)
        figure = odd.locator("figure").first
        assert sorted(figure.locator(".legend .key").all_text_contents()) == sorted(ODD)
        assert sorted(read(figure, 0.5 / 8, tap=True)[1]) == sorted(
            [arm, "12.5%", "5,000"] for arm in ODD
        )
        assert page.locator("body img").count() == 0
        assert page.evaluate("new URLSearchParams(location.hash.slice(1)).get('slot')") == ODD_SLOT

        lines = odd.locator("td b").evaluate_all("all => all.map(b => b.getClientRects().length)")
        assert set(lines) == {1}
        scale = odd.locator("tbody .tick").first
        assert "%" in scale.evaluate("tick => getComputedStyle(tick, '::after').content")

        def brightness():
            colour = odd.evaluate("node => getComputedStyle(node).backgroundColor")
            return np.mean([int(part) for part in re.findall(r"\d+", colour)])

        assert brightness() < 50
        page.emulate_media(media="print")
        assert brightness() == 255
        expect(figure.locator(".legend")).to_be_visible()
        key = figure.locator(".key").first
        assert key.evaluate("key => getComputedStyle(key).printColorAdjust") == "exact"
        page.emulate_media(media="screen")
        page.get_by_label("Light or dark").click()
        assert brightness() == 255


def test_bids_budgets_audiences_and_slates(duckdb_project, browser):
    project = duckdb_project
    source, allocation = {"slot": ["slot", "device"]}, {"positions": 2, "holdout": 0.05}
    project.configure(source, arms={"path": "arms.csv"}, allocation=allocation)
    project.write(
        "arms.csv",
        [("a", 2, 0.25, "", True), ("b", 1, "", 5000, True), ("c", 1, "", "", True)],
        ("arm", "bid", "max_share", "budget", "active"),
    )
    liked = {("phone", "b"), ("desk", "c")}
    rows = [
        (hour(at), f"page{page}", device, arm, 5000, 200 if (device, arm) in liked else 100)
        for at in range(6)
        for page in range(4)
        for device in ("phone", "desk")
        for arm in "abc"
    ]
    project.write("events/a.csv", rows, ("ts", "slot", "device", "arm", "views", "clicks"))
    project.run()
    slots = ["page0|desk", "page1|phone"]
    with opened(
        browser, write_report(project.folder / "r.html", project.config, slots=slots)
    ) as page:
        assert sorted(page.locator("section.slot h2").all_text_contents()) == slots
        arms = {row[0]: row for row in table(page.locator("section.slot .listing").first)}
        assert arms["a"][1] == "25.0%held down by its max_share"
        assert re.fullmatch(r"2(39|40)\.?\d* per 1,000", arms["a"][7])
        expect(page.locator("section.slot").first).to_contain_text("outside the holdout")
        (budget,) = table(page.locator("#delivery"))
        assert (budget[:2], budget[3]) == (["bbudget", "Used up"], "5,000")
        audiences = {row[0]: row for row in table(page.locator("#audiences"))}
        assert (audiences["desk"][2][:2], audiences["desk"][3][:2]) == ("c+", "c+")
        assert audiences["phone"][4].startswith("c-")
        for listing in page.locator(".listing, #delivery").all():
            assert listing.locator("dt").count() == listing.locator("thead th").count()


def test_huge_and_negative_rewards_are_drawn(duckdb_project, browser):
    project = duckdb_project
    project.configure({"clicks": None, "reward": "clicks"}, model={"family": "normal"})
    rows = [
        (hour(n % 3), slot, "ab"[n % 2], 1, base + n % 2 + n % 5)
        for n in range(300)
        for slot, base in (("huge", 1e9), ("negative", -9))
    ]
    project.write("events/a.csv", rows)
    project.run()
    file = write_report(project.folder / "r.html", project.config, slots=["huge", "negative"])
    with opened(browser, file, width=360) as page:
        for slot, means in (("huge", [1e9 + 2, 1e9 + 3]), ("negative", [-7, -6])):
            section = page.locator("section.slot", has_text=slot)
            rows = sorted(read(section.locator("figure").nth(1), 0.5)[1])[1:]
            assert [float(row[3].replace(",", "")) for row in rows] == means


@pytest.mark.parametrize("arms", [[], [("home", "a", True), ("home", "b", False)]])
def test_a_bandit_with_no_data(duckdb_project, browser, arms):
    project = duckdb_project
    if arms:
        project.configure(arms={"path": "arms.csv"})
        project.write("arms.csv", arms, ("slot", "arm", "active"))
    project.write("events/a.csv", [])
    project.run()
    with opened(browser, write_report(project.folder / "r.html", project.config)) as page:
        expected = "not live.*nothing to chart" if arms else "no slots yet"
        expect(page.locator("main")).to_contain_text(re.compile(expected))
