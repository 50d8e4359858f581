"""A throwaway Trino on loopback: a coordinator, two workers, and an Iceberg catalog on disk.

    python scripts/trino_cluster.py

It prints its URL, and runs until Ctrl-C. It needs conda-forge's `trino-server` on PATH.
"""

import json
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

HOST = "127.0.0.1"
WORKERS = 2
START_SECONDS = 300


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@dataclass
class Cluster:
    port: int
    workers: list[subprocess.Popen]

    @property
    def url(self) -> str:
        return f"trino://estimator@{HOST}:{self.port}/iceberg"

    def get(self, path: str):
        """An answer of the coordinator's REST interface."""
        address = f"http://{HOST}:{self.port}/v1/{path}"
        request = Request(address, headers={"X-Trino-User": "estimator"})
        with build_opener(ProxyHandler({})).open(request, timeout=30) as answer:
            return json.load(answer)

    def is_ready(self) -> bool:
        with suppress(OSError):
            if not self.get("info")["starting"]:
                return len(self.get("node")) == WORKERS
        return False


def _write_properties(file: Path, properties: dict[str, object]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))


@contextmanager
def _node(java: list, server: Path, home: Path, discovery: int) -> Iterator[subprocess.Popen]:
    name = home.name
    properties = {
        "node.environment": "local",
        "node.id": name,
        "node.bind-ip": HOST,
        "node.internal-address": HOST,
        "coordinator": name == "coordinator",
        "http-server.http.port": discovery if name == "coordinator" else free_port(),
        "http-server.log.enabled": False,
        "discovery.uri": f"http://{HOST}:{discovery}",
        "plugin.dir": home / "plugin",
        # A dead worker fails its query in seconds, not in the default five minutes.
        "query.remote-task.max-error-duration": "15s",
    }
    if name == "coordinator":
        properties["node-scheduler.include-coordinator"] = False
    _write_properties(home / "etc/config.properties", properties)
    catalog = {
        "connector.name": "iceberg",
        "iceberg.catalog.type": "TESTING_FILE_METASTORE",
        "hive.metastore.catalog.dir": home.with_name("warehouse").as_uri(),
    }
    _write_properties(home / "etc/catalog/iceberg.properties", catalog)
    (home / "plugin").mkdir()
    (home / "plugin/iceberg").symlink_to(server / "plugin/iceberg")  # the others only cost time
    command = [
        *java,
        *("-Xmx2G", "-XX:+UseG1GC", "-XX:+ExitOnOutOfMemoryError"),
        *("-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties"),
        *("-cp", f"{server}/lib/*", "io.trino.server.TrinoServer"),
    ]
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, cwd=home, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def trino_cluster(*java_options: str) -> Iterator[Cluster]:
    launcher = shutil.which("trino-server")
    if not launcher:
        sys.exit("trino-server is not on PATH. Install it from conda-forge, and add its bin/.")
    prefix, port = Path(launcher).resolve().parent.parent, free_port()
    java, server = [prefix / "bin/java", *java_options], prefix / "opt/trino-server"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="estimator-trino-")))
        (folder / "warehouse").mkdir()
        names = ["coordinator", *(f"worker-{number + 1}" for number in range(WORKERS))]
        nodes = {
            name: stack.enter_context(_node(java, server, folder / name, port)) for name in names
        }
        cluster = Cluster(port, list(nodes.values())[1:])
        deadline = time.monotonic() + START_SECONDS
        while not cluster.is_ready():
            for name, process in nodes.items():
                if process.poll() is not None or time.monotonic() > deadline:
                    log = (folder / name / "log").read_text()
                    sys.exit(f"Trino's {name} did not start. Its log ends:\n{log[-3000:]}")
            time.sleep(0.5)
        yield cluster


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), trino_cluster() as started:
        print(started.url, flush=True)
        signal.pause()
