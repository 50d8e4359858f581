"""Airflow's DAGs for the settings file that ESTIMATOR_CONFIG names."""

from estimator.airflow import build_dags

update, nightly = build_dags()
