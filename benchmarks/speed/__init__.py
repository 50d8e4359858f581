"""Whole processes under default settings, each timed beside its yardstick in one run."""
