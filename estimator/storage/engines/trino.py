"""Trino, which is only ever a source."""

import json
import re
import ssl
from pathlib import Path
from typing import Any

from sqlalchemy import URL, create_engine
from trino import exceptions

from estimator.storage.database import Database
from estimator.storage.failures import Failure

# The names of the error codes for a cluster that has lost a node, or is starting or stopping.
_CLUSTER_FAULT = re.compile(
    r"REMOTE_(TASK|HOST)_\w+|PAGE_TRANSPORT_\w+|TOO_MANY_REQUESTS_FAILED|NO_NODES_AVAILABLE"
    r"|SERVER_(STARTING_UP|SHUTTING_DOWN)|QUERY_QUEUE_FULL"
)
_BY_ERROR_NAME = {
    "PERMISSION_DENIED": Failure.DENIED,
    "EXCEEDED_TIME_LIMIT": Failure.CUT_SHORT,
    "ADMINISTRATIVELY_KILLED": Failure.CUT_SHORT,
}


class Engine(Database):
    @classmethod
    def _connect_arguments(cls, url: URL, read_only: bool) -> tuple[URL, dict[str, Any]]:
        # The dialect has no way to ask for TLS off port 443, and a password needs it.
        secure = url.password or url.port == 443 or url.query.keys() & {"access_token", "cert"}
        scheme = url.query.get("http_scheme", "https" if secure else "http")
        if scheme not in ("http", "https"):
            raise Failure.OPTION.error(url, "http_scheme is neither http nor https")
        arguments = {"timezone": "UTC", "http_scheme": scheme, "verify": _verify(url)}
        address = url.difference_update_query(["verify"])
        try:
            create_engine(address)  # reads the options, and connects to nothing
        except (TypeError, ValueError):
            raise Failure.OPTION.error(
                url,
                "write trino://user@host/catalog/schema, with lists and mappings, such as "
                "client_tags, as JSON",
            ) from None
        return address, arguments

    @staticmethod
    def _classify(error: BaseException) -> Failure | None:
        match error:
            case exceptions.TrinoQueryError(error_name=str(name)):
                if _CLUSTER_FAULT.fullmatch(name):
                    return Failure.AWAY
                return _BY_ERROR_NAME.get(name, Failure.STATEMENT)
            case exceptions.Http502Error() | exceptions.Http503Error() | exceptions.Http504Error():
                return Failure.AWAY
            case exceptions.HttpError():  # other statuses have no class, and lead the message
                if str(error).startswith(("error 401", "error 403")):
                    return Failure.LOGIN
                if str(error).startswith(("error 429", "error 5")):
                    return Failure.AWAY
                return Failure.STATEMENT
            case exceptions.TrinoAuthError():
                return Failure.LOGIN
            case exceptions.TrinoConnectionError():
                return Failure.UNTRUSTED if _is_untrusted(error) else Failure.AWAY
        return Failure.STATEMENT if isinstance(error, exceptions.Error) else None


def _verify(url: URL) -> bool | str:
    """Whether to check the server's certificate, or the file of authorities to check it by."""
    text = url.normalized_query.get("verify", ("true",))[-1]
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    path = Path(json.loads(text) if re.fullmatch('".*"', text) else text).expanduser()
    if not path.exists():
        raise Failure.OPTION.error(url, "verify is neither true, false nor a file that exists")
    return str(path)


def _is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
