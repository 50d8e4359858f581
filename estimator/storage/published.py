"""Publications in an object store, which can replace only one object at a time.

Each has a folder of its own. `current.json` is written last, and names that folder and its files.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from estimator.errors import EstimatorError
from estimator.storage.objects import MissingError, Stores

_POINTER = "current.json"
_OURS = re.compile(r"/(\d{8}T\d{12}Z-run-\d+)/\w+\.parquet")


class Edition(msgspec.Struct, frozen=True):
    folder: str
    tables: tuple[str, ...]
    has_fatigue: bool  # without it, a client has no use for `posterior`


def upload(url: str, edition: Edition, write: Callable[[str, Path], None]) -> None:
    """`write` saves a table as a local file. The edition before stays, for those reading it."""
    stores, folder, before = Stores(), edition.folder, None
    with suppress(MissingError, msgspec.DecodeError):
        before = msgspec.json.decode(stores.read(f"{url}/{_POINTER}"), type=Edition)
    present = {entry.url for entry in stores.entries(url)}
    files = {name: f"{url}/{folder}/{name}.parquet" for name in edition.tables}
    if before == edition and present.issuperset(files.values()):
        return
    with TemporaryDirectory(prefix="estimator-") as scratch:
        for name, file in files.items():
            write(name, path := Path(scratch, name))
            stores.write(file, path)
    stores.write(f"{url}/{_POINTER}", msgspec.json.encode(edition))
    kept = folder, before and before.folder
    ours = ((file, _OURS.fullmatch(file.removeprefix(url))) for file in sorted(present))
    stores.delete([file for file, match in ours if match and match[1] not in kept])


def current_edition(stores: Stores, url: str) -> Edition:
    try:
        return msgspec.json.decode(stores.read_forkable(f"{url}/{_POINTER}"), type=Edition)
    except (MissingError, msgspec.DecodeError):
        raise EstimatorError(
            f"{url} holds no publication. Check the bucket and the folder, which is publish_to "
            "followed by the schema. `estimator run` writes one."
        ) from None
