"""The result channel of our own workloads, apart from their output."""

from pathlib import Path

from nightbench.files import write_atomically
from nightbench.records import Outcome


def report(outcome: Outcome) -> None:
    """Leave the outcome in the working folder, for `Output.reported`."""
    write_atomically(Path("result.json"), outcome.model_dump_json().encode())
