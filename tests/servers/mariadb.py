"""A throwaway MariaDB on loopback."""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.servers.postgres import free_port, missing

PASSWORD = "s3cr3t-of-maria"


@contextmanager
def mariadb_server():
    """Gives the URL of a new server's `shop` database."""
    server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not (server and shutil.which("mariadb-install-db")):
        missing("MariaDB")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="estimator-mariadb-") as folder:
        options = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"]
        options += ["--innodb-log-file-size=4M", "--innodb-flush-log-at-trx-commit=0"]
        subprocess.run(
            ["mariadb-install-db", *options, "--skip-test-db"], check=True, capture_output=True
        )
        Path(folder, "init.sql").write_text(
            "CREATE DATABASE shop CHARACTER SET utf8mb4;\n"
            f"GRANT ALL ON shop.* TO 'me'@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
        )
        options += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        # A zone other than UTC shows up any result that depends on the connection's.
        options += ["--default-time-zone=+05:45", f"--init-file={folder}/init.sql"]
        options += ["--skip-name-resolve", f"--log-error={folder}/log.err"]
        with subprocess.Popen([server, *options], stderr=subprocess.DEVNULL) as process:
            try:
                log, deadline = Path(folder, "log.err"), time.monotonic() + 120
                while not (log.exists() and "ready for connections" in log.read_text()):
                    assert process.poll() is None, log.read_text()
                    assert time.monotonic() < deadline
                    time.sleep(0.1)
                yield f"mysql://me:{PASSWORD}@127.0.0.1:{port}/shop"
            finally:
                process.kill()
