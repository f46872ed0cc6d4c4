"""Cohorts: many studies through the pipeline, resumably, into one table."""

from .run import Cohort, run_batch

__all__ = ["Cohort", "run_batch"]
