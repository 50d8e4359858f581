"""Regret over time in each world."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from benchmarks.arena.scenarios import NEWS_AND_SERIES, SEVEN_WORLDS, Scenario
from benchmarks.arena.standings import mean, standing


def draw_curves(path: Path) -> None:
    figure = Figure(figsize=(12, 5), layout="constrained")
    *panels, key = figure.subplots(2, 5).ravel()
    for axes, world in zip(panels, (*SEVEN_WORLDS, *NEWS_AND_SERIES), strict=True):
        result = standing(Scenario(world))
        for label, results, colour in [
            ("even split", result.even, "0.7"),
            ("MABWiser", result.mabwiser, "tab:purple"),
            ("bayesianbandits,\ntuned in hindsight", result.tuned, "tab:orange"),
            ("ctr-estimator,\ndefault settings", result.product, "tab:blue"),
        ]:
            totals = np.cumsum([each.regret for each in results], axis=1)
            days = np.arange(1, totals.shape[1] + 1) / (
                1 if world in ("banners", "advertisers") else 24
            )
            axes.plot(days, totals.mean(axis=0), color=colour, label=label)
            axes.fill_between(days, totals.min(0), totals.max(0), color=colour, alpha=0.15, lw=0)
        top = 1.8 * max(mean(result.tuned), mean(result.product))
        axes.set(title=world.replace("_", " "), xlim=(0, days[-1]), ylim=(0, top))
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
    key.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    key.set_axis_off()
    figure.supxlabel("days", fontsize="medium")
    figure.supylabel("clicks lost so far", fontsize="medium")
    figure.savefig(path, dpi=90)
