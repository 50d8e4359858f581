"""A throwaway Airflow, used as a user would: through its command, in other processes."""

import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sqlalchemy import NullPool, create_engine, text

from tests.servers.postgres import free_port

PROJECT_DAGS = Path(__file__).parents[2] / "dags"


def wait_for(condition, what, seconds=400, pause=0.5):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return found


class Airflow:
    def __init__(self, home, metadata_url=None, python=sys.executable):
        self.home, self.python, self.port = home, str(python), free_port()
        home.mkdir(exist_ok=True)
        self.metadata_url = metadata_url or f"sqlite:///{home}/airflow.db"
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("AIRFLOW", "ESTIMATOR"))
        }
        self.environment = inherited | {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(self.port),
            "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{self.port}",
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
            "AIRFLOW__CORE__DAGS_FOLDER": str(PROJECT_DAGS),
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__PARALLELISM": "3",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": self.metadata_url,
            "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "120",
        }

    def run(self, *arguments, check=True, **environment):
        """Run Python. The result has returncode and stdout, which holds standard error too."""
        result = subprocess.run(
            [self.python, *map(str, arguments)],
            env=self.environment | {name: str(value) for name, value in environment.items()},
            cwd=self.home,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        assert not (check and result.returncode), result.stdout[-6000:]
        return result

    def cli(self, *arguments, **options):
        return self.run("-m", "airflow", *arguments, **options)

    def sql(self, statement, **parameters):
        with create_engine(self.metadata_url, poolclass=NullPool).connect() as connection:
            return connection.execute(text(statement), parameters).all()

    def task_states(self, dag_id):
        """Of the DAG's newest run."""
        return dict(
            self.sql(
                "SELECT task_id, state FROM task_instance WHERE dag_id = :dag AND run_id ="
                " (SELECT run_id FROM dag_run WHERE dag_id = :dag ORDER BY id DESC LIMIT 1)",
                dag=dag_id,
            )
        )

    def announced_runs(self, asset):
        rows = self.sql(
            "SELECT event.extra ->> 'run_id' FROM asset_event AS event"
            " JOIN asset ON asset.id = event.asset_id WHERE asset.name = :name ORDER BY event.id",
            name=asset,
        )
        return [int(run_id) for (run_id,) in rows]

    @contextmanager
    def _service(self, *arguments):
        with (self.home / f"{arguments[0]}.log").open("w") as log:
            process = subprocess.Popen(
                [self.python, "-m", "airflow", *arguments],
                env=self.environment,
                cwd=self.home,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            yield
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _api_is_up(self):
        return "Application startup complete" in (self.home / "api-server.log").read_text()

    @contextmanager
    def running(self):
        """Not `airflow standalone`, which listens on every interface."""
        with ExitStack() as stack:
            stack.enter_context(self._service("api-server", "--apps", "execution"))
            stack.enter_context(self._service("dag-processor"))
            wait_for(self._api_is_up, "the API server")
            stack.enter_context(self._service("scheduler", "--skip-serve-logs"))
            yield
