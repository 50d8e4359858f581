"""`estimator status`."""

import sys
from dataclasses import asdict
from pathlib import Path

import click

from estimator.analysis.health import read_health
from estimator.cli.options import config_option, format_option
from estimator.cli.output import plain, print_record, print_rows
from estimator.settings import load_settings


@click.command("status")
@config_option
@format_option
def command(config: Path | None, output_format: str) -> None:
    """Show freshness, the last runs and the checks. Exits with 1 if any check fails."""
    health = read_health(load_settings(config))
    checks = [asdict(check) for check in health.checks]
    if output_format == "json":
        print_record({"healthy": health.healthy} | asdict(health))
    elif output_format == "csv":
        print_rows(checks, "csv")
    else:
        click.echo("Healthy.\n" if health.healthy else "Not healthy.\n")
        for check in health.checks:
            click.echo(
                plain(f"{'ok' if check.passed else 'FAILED':8}{check.name:15}{check.detail}")
            )
        click.echo()
        print_rows(
            [{key: run[key] for key in run if key != "message"} for run in health.runs], "table"
        )
    sys.exit(0 if health.healthy else 1)
