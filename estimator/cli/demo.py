"""`estimator demo`."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import click
import numpy as np

from estimator.arrays import Floats
from estimator.cli.options import format_option
from estimator.cli.output import print_rows, progress, say
from estimator.errors import SettingsError
from estimator.report import write_report
from estimator.simulation.demo import ARMS, HOURS, SLOTS, WEARS_OUT_AT, PipelinePolicy, demo_world
from estimator.simulation.loop import EvenSplit, play
from estimator.simulation.worlds import World

_DATABASE_OVERRIDE = "ESTIMATOR_DATABASE_URL"
_PLAIN_STORY = 4  # a seed whose best ad stands out, so that its fall shows in the charts


@click.command("demo")
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", type=click.IntRange(0), default=_PLAIN_STORY, help="Another campaign.")
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="In place of FOLDER: the settings file to create, in a new or empty folder.",
)
@format_option
def command(folder: Path | None, seed: int, config: Path | None, output_format: str) -> None:
    """Run a simulated campaign through the real pipeline, in a new folder.

    Each simulated hour is served from the allocation table, logged to a CSV file and learned from.
    FOLDER must be new or empty; the default is estimator-demo, numbered if that is taken.
    """
    if folder and config:
        raise SettingsError("Both FOLDER and --config say where the demo goes. Give one.")
    folder = _new_folder(config.parent if config else folder)
    config = config or folder / "estimator.toml"
    rng = np.random.default_rng(seed)
    world, worn_arm = demo_world(rng)
    say(
        f"Simulating {HOURS} hours of {len(ARMS)} ads in {len(SLOTS)} slots.\nAfter hour "
        f"{WEARS_OUT_AT} the best ad, {worn_arm}, wears out. Nobody tells the bandit."
    )
    with _own_database(), progress() as announce:
        policy = PipelinePolicy(world, config, announce)
        best = play(world, policy, rng).best.sum()
        leaders = _leaders(world, policy.shares(world.live[-1])[:, 0])
        announce("Writing the report")
        report = write_report(folder / "report.html", config=config)

    even = play(world, EvenSplit(world), rng).earned.sum()
    say("")
    print_rows(leaders, output_format)
    say(
        f"\nThe bandit earned {policy.clicks:,} clicks: a lift of {policy.clicks / even - 1:.0%} "
        f"over an even split.\nKnowing every true CTR would give {best / even - 1:.0%}."
    )
    say(f"\nOpen {report} for the charts, or try:")
    for line in _next_commands(config, worn_arm):
        say(f"  {line}")


def _new_folder(folder: Path | None) -> Path:
    numbered = (Path("estimator-demo" + (f"-{n}" if n > 1 else "")) for n in count(1))
    folder = folder or next(name for name in numbered if not name.exists())
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise SettingsError(
            f"{folder.resolve()} is not empty, and the demo overwrites nothing. Name a new folder."
        )
    return folder


@contextmanager
def _own_database() -> Iterator[None]:
    """Keep simulated clicks out of a real database that the environment names."""
    url = os.environ.pop(_DATABASE_OVERRIDE, None)
    try:
        yield
    finally:
        if url is not None:
            os.environ[_DATABASE_OVERRIDE] = url


def _leaders(world: World, shares: Floats) -> list[dict[str, object]]:
    by_slot = shares.reshape(len(SLOTS), -1), world.ctr[-1].reshape(len(SLOTS), -1)
    return [
        {
            "slot": slot,
            "leader": ARMS[share.argmax()],
            "share": float(share.max()),
            "true_ctr": float(ctr[share.argmax()]),
            "truly_best": ARMS[ctr.argmax()],
            "best_ctr": float(ctr.max()),
        }
        for slot, share, ctr in zip(SLOTS, *by_slot, strict=True)
    ]


def _next_commands(config: Path, arm: str) -> Iterator[str]:
    if _DATABASE_OVERRIDE in os.environ:
        yield f"unset {_DATABASE_OVERRIDE}"
    for words in ("show", f"explain --slot {SLOTS[-1]} --arm {arm}", "evaluate", "status"):
        yield f"estimator {words} --config {shlex.quote(str(config))}"
