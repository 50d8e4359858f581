"""From the report's contents to HTML."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from estimator import wording
from estimator.report import charts
from estimator.report.contents import COLOURED_ARMS, Contents, Slot
from estimator.settings import Settings

_ARMS_LISTED = 100


def render_page(contents: Contents, settings: Settings) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "change": wording.change,
        "counted": wording.counted,
        "figure": wording.figure,
        "share": _share,
        "moment": partial(wording.moment, zone=settings.calendar.zone),
        "per_view": partial(wording.per_view, takes_rewards=settings.sums_rewards),
    }
    folder = files(__package__)
    template = environment.from_string(folder.joinpath("page.html").read_text(encoding="utf-8"))
    with charts.chart_style():
        return template.render(
            contents=contents,
            settings=settings,
            now=datetime.now(UTC),
            css=folder.joinpath("page.css").read_text(encoding="utf-8"),
            colours=charts.COLOURS,
            coloured_arms=COLOURED_ARMS,
            arms_listed=_ARMS_LISTED,
            charts_of=partial(_charts, settings=settings),
            scale=_scale,
        )


def _share(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _scale(values: Iterable[float]) -> Callable[[float], str]:
    """Gives a value's place, as a CSS length, on a track that spans `values`."""
    low, *_, high = sorted(values)
    return lambda value: f"{100 * min(max((value - low) / (high - low or 1), 0), 1):.1f}%"


def _charts(slot: Slot, settings: Settings) -> list[tuple[str, str]]:
    """Each chart's title and its address."""
    rate = "Reward per view" if settings.sums_rewards else "Click rate"
    drawn = []
    if slot.trend:
        drawn.append((f"{rate} over time", charts.rate_chart(slot.trend, settings)))
        drawn.append(("Share of views over time", charts.share_chart(slot.trend, settings)))
    if live := [arm for arm in slot.arms[:COLOURED_ARMS] if arm["live"]]:
        drawn.append((f"Posterior of the {rate.lower()}", charts.density_chart(live, settings)))
    return [
        (title, f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}")
        for title, svg in drawn
    ]
