"""The Airflow DAGs. Each task is one step of the pipeline.

No task reads its run's dates: the database decides what is due, so retries, manual runs and
backfills in any order converge. The pipeline is imported inside the tasks, to keep parsing light.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from datetime import timedelta
from functools import partial
from math import ceil
from typing import TYPE_CHECKING, Any

from airflow.sdk import (
    DAG,
    Asset,
    Connection,
    CronTriggerTimetable,
    MultipleCronTriggerTimetable,
    get_current_context,
    task,
)
from airflow.sdk.configuration import conf
from airflow.sdk.exceptions import (
    AirflowFailException,
    AirflowNotFoundException,
    AirflowSkipException,
)
from msgspec import structs

from estimator.errors import EstimatorError, HeldError, PinnedError, SettingsError
from estimator.settings import ConfigPath, Settings, load_settings
from estimator.text import plain

if TYPE_CHECKING:
    from estimator.pipeline import Job, Step

__all__ = ["build_dags"]

log = logging.getLogger(__name__)

_RETRIES = {"retries": 3, "retry_delay": timedelta(minutes=1), "retry_exponential_backoff": 2.0}
# Runs take turns, so one task that hangs would otherwise stop the bandit for good, and silently.
_TIMEOUT_SECONDS = 2 * 3600
_NIGHTLY = "40 4 * * *"  # after every zone's clock change, and between most periods' runs
_MINUTES_IN_DAY = 24 * 60
_SOURCE_CONNECTIONS = {name: f"{name}_connection" for name in ("source", "outcomes", "clicks")}


def build_dags(
    config: ConfigPath = None,
    *,
    schedule: Any = "period",
    nightly_schedule: Any = _NIGHTLY,
    **dag_arguments: Any,
) -> tuple[DAG, DAG]:
    """`<schema>_update` and `<schema>_nightly`, for `config` or else ESTIMATOR_CONFIG.

    A schedule is anything that `DAG` takes, with cron expressions in the bandit's time zone.
    Other arguments go to both DAGs.
    """
    settings = load_settings(config)
    arguments = {"catchup": False, "max_active_runs": 1, "tags": ["ctr-estimator"], **dag_arguments}
    seconds = conf.get("core", "default_task_execution_timeout", fallback="") or _TIMEOUT_SECONDS
    timeout = {"execution_timeout": timedelta(seconds=int(seconds))}
    arguments["default_args"] = _RETRIES | timeout | arguments.get("default_args", {})

    def dag(name: str, when: Any, description: str) -> DAG:
        described = {"description": description, **arguments}
        return DAG(f"{settings.schema}_{name}", schedule=_timetable(when, settings), **described)

    with dag("update", schedule, "Roll up, update and publish the allocation.") as update:
        _update_and_publish(settings, after=_step_task(settings, "roll_up", "roll_up"))
    with dag("nightly", nightly_schedule, "Reconcile with the source; prune history.") as nightly:
        _update_and_publish(settings, after=_step_task(settings, "reconcile", "reconcile"))
        _step_task(settings, "prune_history", "prune_history")  # waits on nothing that can be held
    return update, nightly


def _timetable(schedule: Any, settings: Settings) -> Any:
    if not isinstance(schedule, str) or schedule in ("@once", "@continuous"):
        return schedule
    crons = _period_crons(settings.calendar.length) if schedule == "period" else [schedule]
    kind: Any = CronTriggerTimetable if len(crons) == 1 else MultipleCronTriggerTimetable
    return kind(*crons, timezone=settings.timezone, run_immediately=True)


def _period_crons(length: timedelta) -> list[str]:
    """The first whole minute at or after each period's end. 90m, for one, needs two lines."""
    seconds = int(length.total_seconds())
    ends = {ceil(end / 60) % _MINUTES_IN_DAY for end in range(0, 86_400, seconds)}
    minutes_by_hours = defaultdict(list)
    for minute in range(60):
        if hours := tuple(hour for hour in range(24) if hour * 60 + minute in ends):
            minutes_by_hours[hours].append(minute)

    def field(values: tuple[int, ...] | list[int], size: int) -> str:
        return "*" if len(values) == size else ",".join(map(str, values))

    return [
        f"{field(minutes, 60)} {field(hours, 24)} * * *"
        for hours, minutes in minutes_by_hours.items()
    ]


def _step_task(settings: Settings, task_id: str, step: str) -> Any:
    @task(task_id=task_id)
    def perform_step() -> None:
        from estimator import pipeline

        _perform(settings, getattr(pipeline, step))

    return perform_step()


def _update_and_publish(settings: Settings, after: Any) -> None:
    shards = settings.airflow.draw_tasks
    asset = Asset(f"{settings.schema}.allocation")

    @task
    def draw(shard: int) -> None:
        from estimator.pipeline import draw_shard

        log.info("Drawing part %d of %d", shard + 1, shards)
        _perform(settings, partial(draw_shard, shard=shard, shards=shards), shared=True)

    @task(outlets=[asset])
    def announce() -> None:
        from estimator.pipeline import withdraw

        # Only the bandit's own database is needed, and the failed task may have lacked another.
        own = structs.replace(settings.airflow, **dict.fromkeys(_SOURCE_CONNECTIONS.values()))
        alone = structs.replace(settings, airflow=own)
        try:  # a task that was killed must not leave a paused arm live
            _perform(alone, withdraw, record_failure=False)
        except (EstimatorError, AirflowFailException, AirflowSkipException) as error:
            log.warning("%s", plain(str(error)))
        _perform(alone, partial(_announce, asset=asset), record_failure=False)

    last = after >> _step_task(settings, "update", "advance")
    if shards > 1:
        if settings.arms:
            last = last >> _step_task(settings, "price", "price_campaigns")
        last = last >> draw.expand(shard=list(range(shards)))
    # A teardown runs after a hold too, which may publish changed arms, and cannot mask the failure.
    last >> _step_task(settings, "publish", "publish") >> announce().as_teardown()


def _announce(job: Job, asset: Asset) -> None:
    """Asking what is live, not what this DAG run did, loses no publication to a crash.

    As a step it holds the bandit's lock, so of two DAG runs only one claims a publication.
    """
    from estimator.pipeline.runs import find_run
    from estimator.storage.state import read_state

    run = find_run(job.database, read_state(job.database).live_run)
    if run is None:
        raise AirflowSkipException("Nothing has been published yet.")
    context = get_current_context()
    store, task_instance = context["asset_state_store"][asset], context["ti"]
    me = f"{task_instance.dag_id} {task_instance.run_id}"  # a retry may use its own claim
    published_at = run.published_at.isoformat()
    claim: Any = store.get("announced")
    if claim and claim["published_at"] == published_at and claim["by"] != me:
        raise AirflowSkipException(f"Run {run.run_id} is still live, and has been announced.")
    store.set("announced", {"published_at": published_at, "by": me})
    context["outlet_events"][asset].extra = {
        "run_id": run.run_id,
        "as_of": run.as_of and run.as_of.isoformat(),
        "published_at": published_at,
    }


def _perform(settings: Settings, step: Step, **options: Any) -> None:
    from estimator.pipeline import Summary, perform
    from estimator.pipeline.summary_text import describe

    def say(line: str) -> None:
        log.info("%s", plain(line))

    summary = Summary()
    try:
        perform(_connected(settings), [step], progress=say, summary=summary, **options)
    except PinnedError as error:
        raise AirflowSkipException(str(error)) from None
    except (HeldError, SettingsError) as error:
        raise AirflowFailException(plain(str(error))) from None  # a retry would end the same way
    finally:
        for line in summary.notes + describe(summary, settings.calendar.zone):
            say(line)


def _connected(settings: Settings) -> Settings:
    """The settings, with the databases that `[airflow]` names by connection."""
    changes: dict[str, object] = {}
    if name := settings.airflow.connection:
        changes["database"] = _url(name, "airflow.connection")
    for section, key in _SOURCE_CONNECTIONS.items():
        setting, rows = f"airflow.{key}", getattr(settings, section)
        if name := getattr(settings.airflow, key):
            if rows is None or rows.path:
                raise SettingsError(
                    f"{setting} says where a table or query lives, but [{section}] "
                    + ("names files. Remove one of the two." if rows else "is missing. Remove it.")
                )
            changes[section] = structs.replace(rows, database=_url(name, setting))
    resolved = dict.fromkeys(["connection", *_SOURCE_CONNECTIONS.values()])
    changes["airflow"] = structs.replace(settings.airflow, **resolved)
    settings = structs.replace(settings, **changes)
    _refuse_state_in_a_bundle(settings)
    return settings


def _refuse_state_in_a_bundle(settings: Settings) -> None:
    from airflow.dag_processing.bundles.base import get_bundle_storage_root_path

    from estimator.storage.urls import duckdb_file, state_url

    bundles = get_bundle_storage_root_path().resolve()  # type: ignore[no-untyped-call]
    if (file := duckdb_file(state_url(settings))) and file.resolve().is_relative_to(bundles):
        raise SettingsError(
            f"The bandit's database, {file}, is inside Airflow's copy of a DAG bundle, so each "
            "version of the bundle would start a new bandit. Set database to PostgreSQL or to an "
            'absolute path elsewhere, like "duckdb:////var/lib/bandit/estimator.duckdb".'
        )


def _url(name: str, setting: str) -> str:
    from sqlalchemy import URL

    from estimator.storage.connections import connection_url

    try:
        connection = Connection.get(name)
    except AirflowNotFoundException:
        raise SettingsError(
            f'{setting} = "{name}" is not an Airflow connection. Add it, or correct the name.'
        ) from None
    kind = connection.conn_type or ""
    if kind.partition("+")[0] == "duckdb":
        return URL.create("duckdb", database=_duckdb_path(connection, name)).render_as_string()
    login = connection.login or None, connection.password or None
    url = URL.create(
        kind, *login, connection.host or None, connection.port, connection.schema or None
    )
    return connection_url(url, connection.extra_dejson).render_as_string(hide_password=False)


def _duckdb_path(connection: Connection, name: str) -> str:
    """Where the DuckDB provider looks, and then the schema, which a connection's URI fills."""
    extras = connection.extra_dejson
    path = str(extras.get("database") or "")
    if not (path or connection.password or extras.get("motherduck_token")):
        path = connection.host or connection.schema or ""
    if not path or path.startswith((":memory:", "md:", "motherduck:")):
        raise SettingsError(
            f'Airflow connection "{name}" names no DuckDB file. Give the path as its host, or as '
            "the extra database. A database in memory or on MotherDuck cannot be used."
        )
    return path
