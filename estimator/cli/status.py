"""`estimator status`."""

import sys
from dataclasses import asdict
from datetime import datetime, tzinfo
from pathlib import Path

import click

from estimator.analysis.health import Health, read_health
from estimator.cli.options import config_option, format_option
from estimator.cli.output import plain, print_record, print_rows
from estimator.settings import load_settings
from estimator.wording import counted, moment

_MARKS = {"passed": "ok", "failed": "FAILED", "not made": "-"}


@click.command("status")
@config_option
@format_option
def command(config: Path | None, output_format: str) -> None:
    """Show freshness, the last runs and the checks. Exits with 1 if any check fails."""
    settings = load_settings(config)
    health = read_health(settings)
    checks = [asdict(check) | {"outcome": check.outcome} for check in health.checks]
    if output_format == "json":
        print_record({"healthy": health.healthy} | asdict(health) | {"checks": checks})
    elif output_format == "csv":
        print_rows(checks, "csv")
    else:
        _print_text(health, settings.calendar.zone)
    sys.exit(0 if health.healthy else 1)


def _print_text(health: Health, zone: tzinfo) -> None:
    verdict = "Healthy." if health.healthy else "Not healthy."
    if unmade := sum(not check.made for check in health.checks):
        verdict += f" {counted(unmade, 'check')} {'was' if unmade == 1 else 'were'} not made."
    click.echo(f"{verdict}\n")
    for check in health.checks:
        name = check.name.removesuffix("_tile")  # the others' names are plain, and key the docs
        click.echo(plain(f"{_MARKS[check.outcome]:8}{name:15}{check.detail}"))
    click.echo()
    runs = [
        {
            key: moment(value, zone) if isinstance(value, datetime) else value
            for key, value in run.items()
            if key != "message"
        }
        for run in health.runs
    ]
    print_rows(runs, "table")
