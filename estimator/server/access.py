"""Who may ask: anyone with the token or, where there is none, only this machine."""

from hmac import compare_digest
from ipaddress import ip_address

from starlette.types import Scope

from estimator.server.requests import MAX_BODY_BYTES, RefusalError, too_large

TOKEN_VARIABLE = "ESTIMATOR_TOKEN"

_LOCAL_HOSTS = (b"127.0.0.1:", b"localhost:")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def admit(scope: Scope, token: bytes | None) -> None:
    """Raises for a request that its headers alone rule out."""
    headers: dict[bytes, bytes] = dict(scope["headers"])
    if token:
        scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
        offered = bearer.strip() if scheme.lower() == b"bearer" else headers.get(b"x-api-key", b"")
        if not compare_digest(offered, token):
            raise RefusalError(401, "GENERAL", "Send the token as `Authorization: Bearer TOKEN`.")
    elif not (host := headers.get(b"host", _LOCAL_HOSTS[0])).startswith(_LOCAL_HOSTS):
        # A proxy, or a web page whose own name points here, would open the server to others.
        text = host.decode("latin-1")
        name = text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0]
        if not is_loopback(name):
            details = f"To answer for a host other than localhost, set {TOKEN_VARIABLE}."
            raise RefusalError(403, "GENERAL", details)
    if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
        raise too_large()
