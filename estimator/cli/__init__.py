"""The `estimator` command. A command's module loads only when it is called."""

import sys
from importlib import import_module
from typing import Any

import click

from estimator.errors import EstimatorError

COMMANDS = {
    "demo": "Run a simulated campaign through the real pipeline, in a new folder.",
    "init": "Look at a file or table and write estimator.toml.",
    "run": "Do all that is due: roll up, learn, update, draw, publish.",
    "show": "Print a table, by default the allocation.",
    "serve": "Answer requests for arms over HTTP.",
    "status": "Show freshness, the last runs and the checks.",
    "explain": "Say why an arm has its share.",
    "evaluate": "Estimate the lift over an even split.",
    "backtest": "Score next-period predictions on your counts.",
    "report": "Write a self-contained HTML report.",
    "restate": "Read the source again from a time on, and correct the state.",
    "rebuild": "Read the whole source again, as after a change of period or mapping.",
    "nightly": "Reconcile with the source, run, and prune history.",
    "prune": "Delete history past its retention.",
    "rollback": "Republish an earlier run, and hold it until released.",
    "sql": "List the run's statements, or print one as it would be sent.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"estimator.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from estimator.cli.output import say

        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly, as after `| head`
        except EstimatorError as error:
            say(f"Error: {error}")
            sys.exit(error.exit_status)
        except OSError as error:
            say(f"Error: {error}. Fix that and run again.")
            sys.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ctr-estimator")
def main() -> None:
    """A Thompson-sampling bandit that lives in your database."""
