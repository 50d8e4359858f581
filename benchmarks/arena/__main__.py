"""`python -m benchmarks.arena`: print the tables of docs/results.md, and draw its curves."""

from pathlib import Path

import click

from benchmarks.arena.curves import draw_curves
from benchmarks.arena.extensions import print_extensions
from benchmarks.arena.standings import print_standings
from benchmarks.model.parts import print_parts

CURVES = Path(__file__).parents[2] / "docs/images/regret.png"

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
