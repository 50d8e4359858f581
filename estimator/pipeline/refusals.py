"""Recording a run that could not do its work, so that `status` does not call the bandit healthy."""

import os
import tomllib
from contextlib import suppress

import msgspec

from estimator.errors import EstimatorError, SettingsError
from estimator.pipeline.job import Job, Summary
from estimator.pipeline.runs import end_unpublished
from estimator.settings import ConfigPath, Settings, load_settings
from estimator.settings.loading import config_path
from estimator.storage import reading, writing

_ANY_SOURCE = {"path": ".", "time": "time", "arm": "arm", "clicks": "clicks"}


def record_refusal(settings: Settings, error: EstimatorError) -> None:
    with suppress(EstimatorError), writing(settings) as database:
        job = Job(database, settings, None, lambda step: None, Summary())
        end_unpublished(job, "failed", str(error))


def load_for_a_run(config: ConfigPath) -> Settings:
    """Settings that are refused may still say where a bandit that has run is kept."""
    try:
        return load_settings(config)
    except SettingsError as error:
        with suppress(EstimatorError, OSError, ValueError, msgspec.ValidationError):
            file = config_path(config)
            values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            place = {key: values[key] for key in ("database", "schema") if key in values}
            if url := os.environ.get("ESTIMATOR_DATABASE_URL"):
                place["database"] = url
            settings = msgspec.convert(
                place | {"source": _ANY_SOURCE, "root": file.parent}, Settings
            )
            with reading(settings):
                pass  # raises if there is no such bandit, which is then not created
            record_refusal(settings, error)
        raise
