"""`estimator serve`."""

import os
from contextlib import suppress
from pathlib import Path

import click

from estimator.cli.options import config_option
from estimator.cli.output import say
from estimator.errors import SettingsError
from estimator.serving import REFRESH_SECONDS, Allocations
from estimator.settings import load_settings


@click.command("serve")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs a token in $ESTIMATOR_TOKEN.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8080,
    show_default=True,
    help="0 takes any free port.",
)
@click.option(
    "--refresh-seconds",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=REFRESH_SECONDS,
    show_default=True,
    help="How often to look for a new publication.",
)
@click.option(
    "--allow-origin",
    "origins",
    multiple=True,
    metavar="ORIGIN",
    help="Let pages from ORIGIN, such as https://example.com, call the server. May be repeated.",
)
@config_option
def command(
    host: str, port: int, refresh_seconds: float, origins: tuple[str, ...], config: Path | None
) -> None:
    """Answer requests for arms over HTTP: OpenFeature's OFREP, and plain JSON."""
    try:
        from estimator.server import access, app, requests, running
    except ModuleNotFoundError as error:
        raise SettingsError(
            f'The server needs {error.name}. In a clone, run: pip install ".[serve]".'
        ) from None
    token = os.fsencode(os.environ.get(access.TOKEN_VARIABLE, "").strip())
    if not token and not access.is_loopback(host):
        raise SettingsError(
            f'--host "{host}" would open the server to other machines. Set '
            f"{access.TOKEN_VARIABLE} to a secret that they must send, or leave --host out."
        )
    parts = requests.SlotParts(load_settings(config))
    with (
        Allocations.load(config, refresh_seconds=refresh_seconds) as allocations,
        running.listen(host, port) as listener,
        suppress(KeyboardInterrupt),
    ):
        address = f"[{host}]" if ":" in host else host
        say(f"Serving run {allocations.run_id} at http://{address}:{listener.getsockname()[1]}")
        origins = tuple(origin.rstrip("/") for origin in origins)
        running.run(app.make_app(allocations, parts, token or None, origins), listener)
