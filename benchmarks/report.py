"""How long the report of a large bandit takes to write, and to open in Chromium.

    python -m benchmarks.report FOLDER [--slots 50000] [--arms 4]

The bandit is made in FOLDER, and used again if it is there.
"""

import argparse
import shutil
import statistics
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
from playwright.sync_api import Browser, sync_playwright

import estimator
from benchmarks.speed.measure import COMMAND, print_table, timed

HOURS, RUNS, OPENINGS = 48, 3, 5
SETTINGS = """\
[source]
path = "*.parquet"
time = "ts"
slot = "slot"
arm = "arm"
views = "views"
clicks = "clicks"
"""
# Slots differ in size as real ones do, so the small ones have views in few hours.
EVENTS = """
SELECT
    $start + to_hours(hour) AS ts, 'slot_' || slot AS slot, 'arm_' || arm AS arm, views,
    (views * (10 + hash(slot, arm) % 20) + hash(slot, arm, hour) % 1000) // 1000 AS clicks
FROM (
    SELECT *, 20 + 1000000 // (slot + 100) + CAST(hash(hour, slot, arm) % 20 AS BIGINT) AS views
    FROM range($hours) AS h(hour), range($slots) AS s(slot), range($arms) AS a(arm)
    WHERE slot < 2000 OR (hour + slot) % 12 = 0
)
"""
# The time of the first frame after each selector matches, counted from the start of navigation.
WATCH = """
window.seen = {};
(function look() {
  for (const what of ["#index tbody tr", "figure:last-of-type .main-svg"])
    if (!(what in seen) && document.querySelector(what)) {
      seen[what] = null;
      setTimeout(() => (seen[what] = performance.now() / 1000));
    }
  requestAnimationFrame(look);
})();
"""


def make_bandit(folder: Path, slots: int, arms: int) -> None:
    folder.mkdir(parents=True)
    end = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    values = {"start": end - timedelta(hours=HOURS), "hours": HOURS, "slots": slots, "arms": arms}
    duckdb.execute(f"COPY ({EVENTS}) TO $file", values | {"file": str(folder / "events.parquet")})
    (folder / "estimator.toml").write_text(SETTINGS)
    for hours_left in reversed(range(RUNS)):
        estimator.run(folder / "estimator.toml", until=end - timedelta(hours=hours_left))


def opening(browser: Browser, page: Path, width: int) -> list[float]:
    """Seconds until the list shows and until the charts do, with nothing cached; and of CPU."""
    with browser.new_context(viewport={"width": width, "height": 800}) as context:
        tab = context.new_page()
        tab.add_init_script(WATCH)
        tools = context.new_cdp_session(tab)
        tools.send("Performance.enable")
        tab.goto(page.resolve().as_uri())
        tab.wait_for_function("() => Object.values(seen).filter(Boolean).length === 2")
        spent = {
            each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]
        }
        return [*tab.evaluate("seen").values(), spent["ThreadTime"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--slots", type=int, default=50_000)
    parser.add_argument("--arms", type=int, default=4)
    arguments = parser.parse_args()
    if not arguments.folder.exists():
        make_bandit(arguments.folder, arguments.slots, arguments.arms)
    writing, page = (
        timed(COMMAND, "report", folder=arguments.folder),
        arguments.folder / "report.html",
    )
    print(f"Writing: {writing}. The file is {page.stat().st_size / 1e6:.1f} MB.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def row(width: int) -> list[object]:
            times = zip(*(opening(browser, page, width) for _ in range(OPENINGS)), strict=True)
            return [width, *(f"{statistics.median(each):.2f} s" for each in times)]

        print_table(
            ("Width", "The list shows", "The charts show", "CPU of the page's thread"),
            map(row, (1280, 375)),
        )


if __name__ == "__main__":
    main()
