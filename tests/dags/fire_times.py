"""Prints when Airflow would start the update DAG in a span, as JSON. Runs in its own process."""

import json
import sys

import pendulum
from airflow.serialization.encoders import coerce_to_core_timetable
from airflow.timetables.base import TimeRestriction

from estimator.airflow import build_dags


def fire_times(config, start, end):
    timetable = coerce_to_core_timetable(build_dags(config)[0].timetable)
    span = TimeRestriction(pendulum.parse(start), pendulum.parse(end), catchup=True)
    last = None
    while run := timetable.next_dagrun_info(last_automated_data_interval=last, restriction=span):
        last = run.data_interval
        yield run.run_after.timestamp()


print(json.dumps([list(fire_times(*case)) for case in json.loads(sys.argv[1])]))
