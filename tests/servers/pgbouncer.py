"""A throwaway PgBouncer on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import make_url

from tests.servers.airflow import wait_for
from tests.servers.postgres import SERVER_USER, free_port, missing


@contextmanager
def pgbouncer(server_url, mode, pool_size=1, **options):
    """Gives the URL of the same database through the pooler."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not program:
        missing("PgBouncer")
    url, port = make_url(server_url), free_port()
    with tempfile.TemporaryDirectory(prefix="estimator-pgbouncer-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{url.username}" "{url.password or ""}"\n')
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": port,
            "unix_socket_dir": "",
            "auth_type": "md5" if url.password else "trust",
            "auth_file": folder / "users",
            "pool_mode": mode,
            "default_pool_size": pool_size,
        }
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n{url.database} = host={url.host} port={url.port}\n[pgbouncer]\n"
            + "".join(f"{key} = {value}\n" for key, value in (settings | options).items())
        )

        def is_up():
            assert process.poll() is None
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        command = [program, "--quiet", folder / "pgbouncer.ini"]
        with subprocess.Popen(command, user=SERVER_USER, cwd=folder) as process:
            try:
                wait_for(is_up, "PgBouncer", seconds=20, pause=0.02)
                yield url.set(port=port).render_as_string(hide_password=False)
            finally:
                process.kill()
