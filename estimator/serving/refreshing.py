"""Keeps a publication fresh from a background thread."""

import logging
import os
from threading import Event, Lock, Thread
from weakref import WeakSet

from estimator.errors import EstimatorError
from estimator.serving.feeds import Feed
from estimator.serving.publication import Publication
from estimator.storage import retrying

logger = logging.getLogger("estimator.serving")


class Refresher:
    def __init__(self, feed: Feed, seconds: float | None) -> None:
        first = retrying(lambda: feed.read(None))
        assert first is not None  # no version equals None
        self.publication: Publication = first
        self.last_error: str | None = None
        self._feed, self._seconds = feed, seconds
        self.start()
        _open.add(self)

    def start(self) -> None:
        self._lock, self._stopped = Lock(), Event()
        if self._seconds is not None:
            Thread(target=self._loop, name="estimator-refresh", daemon=True).start()

    def stop(self) -> None:
        _open.discard(self)
        self._stopped.set()

    def refresh(self) -> bool:
        with self._lock:
            try:
                newer = self._feed.read(self.publication.version)
                if newer:
                    newer.prepare(self.publication)
            except Exception as error:  # whatever went wrong, serving must go on
                cause = str(error) if isinstance(error, EstimatorError) else repr(error)
                if cause != self.last_error:
                    logger.warning("Still serving run %s. %s", self.publication.run_id, cause)
                self.last_error = cause
                return False
            self.publication, self.last_error = newer or self.publication, None
            return newer is not None

    def _loop(self) -> None:
        while not self._stopped.wait(self._seconds):
            self.refresh()


_open: WeakSet[Refresher] = WeakSet()


def _restart_threads() -> None:
    """A server that loads the client and then forks its workers gives them none of its threads."""
    for refresher in _open:
        refresher.start()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_restart_threads)
