"""One file an engine: how it connects, locks, moves rows in bulk, and what its errors mean."""

from importlib import import_module

from sqlalchemy import URL

from estimator.errors import SettingsError
from estimator.storage.database import Database


def engine_for(url: URL) -> type[Database]:
    name = url.get_backend_name()
    try:
        engine: type[Database] = import_module(f"{__name__}.{name}").Engine
    except ImportError:
        raise SettingsError(
            f"The driver for {name} is not installed. Install ctr-estimator with its extra: "
            f'pip install ".[{name.removesuffix("ql")}]".'
        ) from None
    return engine
