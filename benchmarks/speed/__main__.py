"""python -m benchmarks.speed [CASE ...]: every case, or those named."""

import os
import platform
import tempfile
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks.speed import features, pacing, proof, storage, targets
from benchmarks.speed.measure import print_table
from tests.servers.postgres import postgres_server

TARGETS = {case.__name__: case for case in targets.CASES}
TABLES = {
    case.__name__: case
    for case in (
        features.features,
        features.formats,
        features.backtest,
        pacing.pacing,
        proof.proof,
        storage.disk,
        storage.bloat,
    )
}


@click.command()
@click.argument("cases", nargs=-1, type=click.Choice([*TARGETS, *TABLES]))
def main(cases: tuple[str, ...]) -> None:
    cases = cases or (*TARGETS, *TABLES)
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, DuckDB {version('duckdb')}")
    with tempfile.TemporaryDirectory() as folder, postgres_server() as server:
        chosen = [TARGETS[name] for name in cases if name in TARGETS]
        if chosen:
            print_table(
                targets.HEADER, (row for case in chosen for row in case(Path(folder), server))
            )
        for name in cases:
            if name in TABLES:
                TABLES[name](Path(folder), server)


main()
