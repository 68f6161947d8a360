"""Measuring a case again on the same night. Every result is kept, whichever way it points."""

from nightbench.records import Attempt, Case, Run
from nightbench.verdict.events import counts


def needs_confirming(case: Case, run: Run) -> bool:
    """Whether more processes could change a verdict: one that is new tonight, or ending."""
    return not case.carried_from and any(
        counts(measurement, case)
        and not verdict.excused
        and (
            verdict.state == "suspect"
            or verdict.recovering
            or (verdict.state == "regressed" and verdict.since and verdict.since.run == run.id)
        )
        for measurement in case.measurements
        for verdict in [measurement.verdict]
    )


def with_repeat(case: Case, repeat: Case | Attempt) -> Case:
    """A wrong answer fails the case whenever it comes. A crash only makes it flaky."""
    if isinstance(repeat, Attempt):
        return case.replace(attempts=[*case.attempts, repeat.replace(purpose="confirm")])
    attempts = [*case.attempts, *(each.replace(purpose="confirm") for each in repeat.attempts)]
    case = case.replace(attempts=attempts, files=[*case.files, *repeat.files])
    if repeat.status == "failed":
        reason = f"when measured again: {repeat.reason}"
        return case.replace(status="failed", reason=reason, checks=repeat.checks, measurements=[])
    if repeat.status != "passed":
        return case.replace(flaky=case.flaky or repeat.status != "skipped")
    samples = {(m.metric, m.unit): m.samples for m in repeat.measurements}
    return case.replace(
        measurements=[
            m.replace(remeasured=[*m.remeasured, samples[m.metric, m.unit]])
            if (m.metric, m.unit) in samples
            else m
            for m in case.measurements
        ]
    )
