"""Cohorts: many studies through the pipeline, resumably, into a row for each examination.

A run takes these steps: `studies` divides the input, `searching` finds each study's series,
`catalogue` knows them again, `correcting` makes their results, `placing` applies the manifest,
`measuring` measures each examination, and `tables` writes what `rows` keeps in the database.
"""

from .adopting import adopt
from .choosing import Slice
from .measuring import Measurement, measure
from .refreshing import examination_of, refresh
from .run import Cohort, run_batch
from .tables import QueueRow, queue

__all__ = [
    "Cohort",
    "Measurement",
    "QueueRow",
    "Slice",
    "adopt",
    "examination_of",
    "measure",
    "queue",
    "refresh",
    "run_batch",
]
