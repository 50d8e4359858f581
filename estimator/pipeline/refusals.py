"""Recording a run that could not do its work, so that `status` does not call the bandit healthy."""

import os
import tomllib
from contextlib import suppress

import msgspec

from estimator.errors import EstimatorError, SettingsError
from estimator.pipeline.job import Job, Summary
from estimator.pipeline.runs import end_unpublished
from estimator.pipeline.withdrawal import withdraw
from estimator.settings import ConfigPath, Settings, load_settings
from estimator.settings.loading import config_path
from estimator.storage import reading, writing

_ANY_SOURCE = {"path": ".", "time": "time", "arm": "arm", "clicks": "clicks"}


def record_failure(job: Job, error: Exception) -> None:
    """Whatever stopped the run, the arms that the list has withdrawn must go."""
    with suppress(EstimatorError):
        end_unpublished(job, "failed", str(error))
    with suppress(EstimatorError):  # the list itself may be what cannot be read
        withdraw(job)


def record_refusal(settings: Settings, error: Exception, summary: Summary) -> None:
    with suppress(EstimatorError), writing(settings) as database:
        record_failure(Job(database, settings, None, lambda step: None, summary), error)


def load_for_a_run(config: ConfigPath) -> Settings:
    """Settings that are refused may still say where a bandit that has run is kept."""
    try:
        return load_settings(config)
    except SettingsError as error:
        with suppress(EstimatorError, OSError, ValueError, msgspec.ValidationError):
            file = config_path(config)
            values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            place: dict[str, object] = {
                key: values[key] for key in ("database", "schema") if key in values
            }
            if url := os.environ.get("ESTIMATOR_DATABASE_URL"):
                place["database"] = url
            place |= {"source": _ANY_SOURCE, "root": file.parent}
            settings = msgspec.convert(place, Settings)
            with suppress(EstimatorError, KeyError, TypeError, msgspec.ValidationError):
                place |= {key: values[key] for key in ("arms", "timezone") if key in values}
                place["source"] = _ANY_SOURCE | {"slot": values["source"].get("slot")}
                settings = msgspec.convert(place, Settings)
            with reading(settings):
                pass  # raises if there is no such bandit, which is then not created
            record_refusal(settings, error, Summary())
        raise
