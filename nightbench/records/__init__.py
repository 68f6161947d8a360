"""What a run leaves behind, as versioned JSON."""

from nightbench.records.base import Better, Record
from nightbench.records.case import (
    Attempt,
    Case,
    Check,
    Measurement,
    Outcome,
    Status,
    median,
    series_key,
)
from nightbench.records.environment import Device, Environment
from nightbench.records.run import SCHEMA, Run, RunStatus, new_run_id, read_run
from nightbench.records.verdict import Verdict

__all__ = [
    "SCHEMA",
    "Attempt",
    "Better",
    "Case",
    "Check",
    "Device",
    "Environment",
    "Measurement",
    "Outcome",
    "Record",
    "Run",
    "RunStatus",
    "Status",
    "Verdict",
    "median",
    "new_run_id",
    "read_run",
    "series_key",
]
