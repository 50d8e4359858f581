"""A throwaway PostgreSQL on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

SERVER_USER = "postgres" if os.geteuid() == 0 else None  # servers refuse to run as root


def missing(what):
    """A missing server fails in CI, and skips elsewhere."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def postgres_programs():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if not found:
        missing("PostgreSQL")
    return Path(found).resolve().parent


@contextmanager
def postgres_server(options=""):
    """Gives the URL of a new server's `postgres` database."""
    programs, port, user = postgres_programs(), free_port(), SERVER_USER
    with tempfile.TemporaryDirectory(prefix="estimator-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "-N")
        # A zone other than UTC shows up any result that depends on the connection's.
        options += f" -h 127.0.0.1 -p {port} -k {folder} -c fsync=off -c timezone=Asia/Kathmandu"
        call("pg_ctl", "-w", "-l", f"{folder}/log", "-o", options, "start")
        try:
            yield f"postgresql+psycopg://postgres@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-w", "-m", "immediate", "stop")
