"""A throwaway S3 server (SeaweedFS) on loopback, and a relay that counts what is asked of it."""

import json
import os
import re
import shutil
import socket
import socketserver
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from urllib.parse import unquote

from tests.servers.postgres import free_port, missing

KEY, SECRET = "dummy-access-key", "dummy-secret-key"
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
_REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) (/\S*) HTTP/1\.1\r\n")


def environment(port):
    """With these and no other AWS variables, no library asks any host but ours."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
    }


def _client(port):
    from botocore.config import Config
    from botocore.session import Session

    config = Config(retries={"max_attempts": 0}, proxies={}, defaults_mode="legacy")
    return Session().create_client(
        "s3",
        "us-east-1",
        endpoint_url=f"http://127.0.0.1:{port}",
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
        config=config,
    )


@contextmanager
def s3_server():
    """Gives its port."""
    if not shutil.which("weed"):
        missing("SeaweedFS")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="estimator-s3-") as folder:
        login = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
        logins = Path(folder, "logins.json")
        logins.write_text(json.dumps({"identities": [login | {"actions": ["Admin"]}]}))
        command = ["weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
        command += [f"-{name}={free_port()}" for name in (*_PORTS, "s3.port.grpc")]
        command += ["-master.telemetry=false", "-master.peers=none", "-volume.max=1000"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.minFreeSpace=0"]
        command += ["-s3", f"-s3.port={port}", "-s3.port.iceberg=0", f"-s3.config={logins}"]
        command += [f"-{part}.localSocket={folder}/{part}.sock" for part in ("filer", "s3")]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, **quiet) as server:
            try:
                _wait_for_writes(server, _client(port))
                yield port
            finally:
                server.kill()


def _wait_for_writes(server, client):
    from botocore.exceptions import BotoCoreError, ClientError

    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket="tests")
        with suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket="tests", Key="ready", Body=b"yes")
        time.sleep(0.3)
    raise RuntimeError("SeaweedFS did not start")


class Bucket:
    """A new folder of the server's one bucket, as a user's own tools reach it."""

    def __init__(self, port):
        self.port, self.client, self.prefix = port, _client(port), uuid.uuid4().hex[:8]
        self.url = f"s3://tests/{self.prefix}"

    def put(self, name, content):
        body = content.encode() if isinstance(content, str) else content
        self.client.put_object(Bucket="tests", Key=f"{self.prefix}/{name}", Body=body)

    def delete(self, name):
        self.client.delete_object(Bucket="tests", Key=f"{self.prefix}/{name}")

    def names(self):
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket="tests", Prefix=f"{self.prefix}/"
        )
        return [item["Key"].partition("/")[2] for item in pages.search("Contents[]") if item]


class Relay(socketserver.ThreadingTCPServer):
    """`requests` are as "GET /tests/key"; `received` is the bytes of the answers. A request that
    holds the text `refused` has its connection cut."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.port, self.refused = target, self.server_address[1], None
        self.reset()
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def reset(self):
        self.requests, self.received = [], 0

    def matching(self, pattern):
        return [request for request in self.requests if re.search(pattern, request)]

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.target)) as server, suppress(OSError):
            Thread(target=self._answer, args=(server, client), daemon=True).start()
            while data := client.recv(1 << 16):
                if match := _REQUEST.match(data):
                    self.requests.append(request := unquote(b" ".join(match.groups())))
                    if self.refused and self.refused in request:
                        break
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)

    def _answer(self, server, client):
        with suppress(OSError):
            while data := server.recv(1 << 16):
                self.received += len(data)
                client.sendall(data)
