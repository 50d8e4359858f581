"""`python -m benchmarks.arena`: print the tables of docs/results.md, and draw its curves."""

from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np
from scipy.stats import gmean

from benchmarks.arena.curves import draw_curves
from benchmarks.arena.extensions import print_extensions
from benchmarks.arena.scenarios import SEVEN_WORLDS, Scenario
from benchmarks.arena.standings import mean, print_standings, print_table, product_regret
from benchmarks.model.parts import WITHOUT

CURVES = Path(__file__).parents[2] / "docs/images/regret.png"


def print_parts() -> None:
    header = ["Without", *SEVEN_WORLDS, "Geometric mean"]
    print_table("Regret without each part, over regret with it", header, _part_rows())


def _part_rows() -> Iterable[list[str]]:
    for part, policy in WITHOUT.items():
        ratios = [
            mean(np.array([scenario.regret(policy, seed) for seed in scenario.seeds]))
            / mean(product_regret(scenario))
            for scenario in map(Scenario, SEVEN_WORLDS)
        ]
        yield [part, *(f"{ratio:.2f}" for ratio in [*ratios, gmean(ratios)])]


SECTIONS = {
    "curves": lambda: draw_curves(CURVES),
    "standings": print_standings,
    "extensions": print_extensions,
    "parts": print_parts,
}


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
def main(sections: tuple[str, ...]) -> None:
    """Run the named sections of the arena, or all of them."""
    for section in sections or SECTIONS:
        SECTIONS[section]()


if __name__ == "__main__":
    main()
