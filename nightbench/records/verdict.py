"""What the judge found, and the thresholds that users give it."""

from typing import Literal

from nightbench.records.base import Record, Settings

State = Literal["new", "same", "suspect", "regressed", "improved"]


class Verdict(Record):
    state: State = "new"


class Findings(Record):
    """What was found about a run as a whole."""


class Threshold(Settings):
    """How the series of some cases are judged."""
