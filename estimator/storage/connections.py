"""An Airflow connection's fields, laid out as each provider has them, as a SQLAlchemy URL."""

import json
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from sqlalchemy import URL

_SCHEMES = {
    "google_cloud_platform": "bigquery",
    "gcpbigquery": "bigquery",
    "mssql": "mssql+pymssql",
    "oracle": "oracle+oracledb",
}
# Extras that steer the providers' own hooks, and mean nothing to a driver.
_HOOK_EXTRAS = {"client", "cursor", "dialect", "placeholder", "sqlalchemy_scheme"}
_TRINO_EXTRAS = {"protocol": "http_scheme", "jwt__token": "access_token"}


def connection_url(fields: URL, extras: Mapping[str, Any]) -> URL:
    """`fields` has the connection's type as its scheme, and its schema as its database."""
    scheme = extras.get("sqlalchemy_scheme") or _SCHEMES.get(fields.drivername, fields.drivername)
    url, host = fields.set(drivername=scheme), fields.host or ""
    # Airflow's forms save every field, filled or not, and once prefixed their names.
    given = {
        key.removeprefix(f"extra__{fields.drivername}__"): value
        for key, value in extras.items()
        if key not in _HOOK_EXTRAS and value not in (None, "")
    }
    passed_on = given.pop("sqlalchemy_query", {})

    def only(*keys: str) -> dict[str, Any]:
        return {key: given[key] for key in keys if key in given}

    def within(outer: str | None) -> str | None:
        return "/".join(part for part in (outer, fields.database) if part) or None

    match url.get_backend_name():
        case "sqlite":
            url, options = URL.create(scheme, database=host or fields.database), {}
        case "trino":
            url = url.set(database=within(given.pop("catalog", None)))
            options = {_TRINO_EXTRAS.get(key, key): value for key, value in given.items()}
        case "mysql" | "mariadb":
            ssl = _mapping(given.pop("ssl", {}))
            options = given | {f"ssl_{key}": value for key, value in ssl.items()}
        case "clickhouse" | "clickhousedb":
            nested = [_mapping(given.pop(key, {})) for key in ("client_kwargs", "session_settings")]
            options = given | nested[0] | nested[1]
        case "snowflake":
            account = ".".join(only("account", "region").values())
            url = url.set(host=account or host, database=within(given.get("database")))
            options = only("warehouse", "role", "authenticator") | {"timezone": "UTC"}
        case "databricks":
            options = only("http_path", "catalog") | {"schema": fields.database}
            token = given.get("token") or fields.password
            url = URL.create(scheme, "token", token, host.removeprefix("https://").rstrip("/"))
        case "bigquery":
            url = URL.create(scheme, host=given.get("project") or host, database=fields.database)
            key = given.get("keyfile_dict")
            options = only("location") | {
                "credentials_path": given.get("key_path"),
                "credentials_base64": key and b64encode(_text(key).encode()).decode(),
            }
        case _:
            options = given
    options = {
        key: _text(value) for key, value in (options | passed_on).items() if value is not None
    }
    return url.set(query=options)


def _mapping(value: str | dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(value) if isinstance(value, str) else value)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
