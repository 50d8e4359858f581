"""The socket, and uvicorn on it."""

import socket

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from estimator.errors import EstimatorError

MAX_HEAD_BYTES = 64 << 10


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise EstimatorError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Choose another --host or --port."
        ) from None


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Until SIGINT or SIGTERM, after which requests in progress are answered."""
    config = uvicorn.Config(
        app,
        http=_BoundedHead,
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than a load balancer's, so that it is the one to close
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])


class _BoundedHead(HttpToolsProtocol):
    """uvicorn's fast parser would keep headers of any size."""

    _head_bytes: int | None = 0  # None within a body

    def data_received(self, data: bytes | memoryview) -> None:
        if len(data) > MAX_HEAD_BYTES:
            for start in range(0, len(data), MAX_HEAD_BYTES):
                if not self.transport.is_closing():
                    self.data_received(data[start : start + MAX_HEAD_BYTES])
            return
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if (self._head_bytes or 0) >= MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"Headers may have at most {MAX_HEAD_BYTES:,} bytes.")

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()
