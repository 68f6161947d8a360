"""Measuring a case again on the same night. Every result is kept, whichever way it points."""

from nightbench.records import Attempt, Case, Run
from nightbench.verdict.events import counts


def needs_confirming(case: Case, run: Run) -> bool:
    """Whether more processes could change a verdict: one that is new tonight, or ending."""
    return any(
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


def with_repeat(case: Case, repeat: Case) -> Case:
    """A wrong answer fails the case whenever it comes. A crash only makes it flaky."""
    made = repeat.attempts or [Attempt(status=repeat.status, reason=repeat.reason)]
    case = case.replace(
        attempts=[*case.attempts, *(attempt.replace(purpose="confirm") for attempt in made)],
        files=[*case.files, *repeat.files],
        flaky=case.flaky or repeat.flaky or repeat.status in ("error", "timeout"),
    )
    if repeat.status == "failed":
        reason = f"when measured again: {repeat.reason}"
        return case.replace(
            status="failed", reason=reason, flaky=False, checks=repeat.checks, measurements=[]
        )
    samples = {(m.metric, m.unit): m.samples for m in repeat.measurements}
    return case.replace(
        measurements=[
            m.replace(remeasured=[*m.remeasured, samples[m.metric, m.unit]])
            if (m.metric, m.unit) in samples
            else m
            for m in case.measurements
        ]
    )
