"""The charts, as SVG. They hold no user's text: the table beside them is their legend."""

# matplotlib.dates has no annotations.
# mypy: allow-untyped-calls

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import StringIO
from typing import Any

import numpy as np
from matplotlib import dates, rc_context, style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from estimator.arrays import Floats
from estimator.report.contents import COLOURED_ARMS, Trend
from estimator.report.densities import densities
from estimator.settings import Settings

# Okabe and Ito's colours, which stay apart under colour blindness; then one for all other arms.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6a51a3", "#c3c9d1")
_INK = "#5b6572"
_EVENTS_A_POINT = 40  # expected clicks; a rate from fewer is mostly noise
_MOST_POINTS = 24
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "estimator",
    "font.size": 8.5,
    "text.color": _INK,
    "axes.edgecolor": "#d5dae0",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": "#e9ecf0",
    "xtick.color": "#d5dae0",
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
    "ytick.left": False,
    "lines.linewidth": 1.3,
}


@contextmanager
def chart_style() -> Iterator[None]:
    """The same look, whatever the user's matplotlibrc says."""
    with style.context("default"), rc_context(_STYLE):
        yield


def rate_chart(trend: Trend, settings: Settings) -> str:
    figure, axes = _figure()
    times = _time_axis(axes, trend, settings)
    middles = (times[1:] + times[:-1]) / 2
    views, clicks = trend.views.sum(axis=0), trend.clicks.sum(axis=0)
    rate = 1 if settings.sums_rewards else max(clicks.sum(), 1) / views.sum()
    enough = _EVENTS_A_POINT / rate
    for series in reversed(range(COLOURED_ARMS)):
        points = _pooled(middles, trend.views[series], trend.clicks[series], enough)
        axes.plot(*points, "o-", color=COLOURS[series], markersize=2.6, mew=0)
    points = _pooled(middles, views, clicks, min(enough, views.sum() / 4))
    axes.plot(*points, ".:", color="#1c2430", markersize=2)
    axes.grid(axis="y")
    _reward_axis(axes.yaxis, settings)
    if not settings.sums_rewards:
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    return _svg(figure)


def share_chart(trend: Trend, settings: Settings) -> str:
    figure, axes = _figure()
    times = _time_axis(axes, trend, settings)
    shares = trend.views / np.maximum(trend.views.sum(axis=0), 1)
    # Each top is drawn down to 0, the highest first, which needs half the points of a band.
    for top, colour in reversed(list(zip(shares.cumsum(axis=0), COLOURS, strict=True))):
        axes.fill([*times.repeat(2)], [0, *top.repeat(2), 0], color=colour, linewidth=0)
    axes.set_ylim(0, 1)
    axes.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"])
    return _svg(figure)


def density_chart(arms: Sequence[Mapping[str, Any]], settings: Settings) -> str:
    figure, axes = _figure(left=0.05)
    points, heights = densities(arms, settings.model.family)
    for series in reversed(range(len(arms))):
        x, y, colour = points[:, series], heights[:, series], COLOURS[series]
        axes.fill([x[0], *x, x[-1]], [0, *y, 0], facecolor=f"{colour}22", edgecolor=colour)
    axes.set_ylim(0, 1.08 * heights[2:-2].max())  # a curve may rise without end at its edge
    low, high = min(arm["mean_low"] for arm in arms), max(arm["mean_high"] for arm in arms)
    if high > low:
        margin = (high - low) / 8
        floor = -np.inf if settings.sums_rewards else 0
        axes.set_xlim(max(low - margin, floor), high + margin)
    axes.set_yticks([])
    _reward_axis(axes.xaxis, settings)
    return _svg(figure)


def _pooled(times: Floats, views: Floats, clicks: Floats, enough: float) -> tuple[Floats, Floats]:
    """Times and rates of runs of buckets, each long enough to hold about `enough` views."""
    points = int(min(views.sum() // enough, _MOST_POINTS))
    if not points:
        return np.empty(0), np.empty(0)
    middle = (views.cumsum() - views / 2) / views.sum()
    point = np.minimum(middle * points, points - 1).astype(int)
    when, seen, earned = (np.bincount(point, each) for each in (times * views, views, clicks))
    kept = seen >= enough / 2  # a thin bucket can be left alone between two full ones
    return when[kept] / seen[kept], earned[kept] / seen[kept]


def _figure(left: float = 0.13) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(3.7, 2.05))
    return figure, figure.add_axes((left, 0.17, 0.95 - left, 0.75))


def _time_axis(axes: Axes, trend: Trend, settings: Settings) -> Floats:
    zone = settings.calendar.zone
    times = np.asarray(dates.date2num(trend.edges), dtype=np.float64)
    locator = dates.AutoDateLocator(zone, minticks=2, maxticks=6)
    formats = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%H:%M:%S"]
    zero_formats = ["%Y", "%Y", "%b %d", "%b %d", "%H:%M", "%H:%M"]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(
        dates.ConciseDateFormatter(locator, zone, formats, None, zero_formats, show_offset=False)
    )
    axes.set_xlim(times[0], times[-1])
    return times


def _reward_axis(axis: Axis, settings: Settings) -> None:
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    if not settings.sums_rewards:
        axis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:.5g}%"))


def _svg(figure: Figure) -> str:
    text = StringIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(text, format="svg", transparent=True, metadata=unsigned)
    svg = " ".join(text.getvalue().split())
    return re.sub(r"'DejaVu Sans'[^;\"]*", "system-ui, sans-serif", svg[svg.index("<svg") :])
