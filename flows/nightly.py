"""The nightly flow: plan, build, measure, parse, judge, report, upload, alert."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nightbench.errors import StoreError
from nightbench.flows.cases import run_cases
from nightbench.flows.progress import FlowLog
from nightbench.flows.verdict import reach_verdict
from nightbench.interpret import bare_record
from nightbench.night import Listener, Night, Order
from nightbench.planning import Plan
from nightbench.records import Run
from nightbench.tasks.alert import announce
from nightbench.tasks.build import Builder
from nightbench.tasks.job import Job
from nightbench.tasks.plan import plan_night
from nightbench.tasks.report import PAGE, report
from nightbench.tasks.upload import upload


@dataclass(frozen=True)
class Ending:
    run: Run
    upload_error: str | None = None
    page: Path | None = None


def conduct(make_plan: Callable[[], Plan], order: Order, listeners: list[Listener]) -> Ending:
    """The body of the flow, whether a deployment or the command line started it."""
    night = plan_night(make_plan, order, [FlowLog(), *listeners])
    with night.running():
        jobs = _prepare(night)
        run_cases(night, jobs, night.finish)
        run = report(night, reach_verdict(night, jobs))
    upload_error = None
    try:
        if order.store:
            upload(night)
    except StoreError as error:
        upload_error = str(error)
    return Ending(announce(night, run, upload_error), upload_error, night.folder.path / PAGE)


def _prepare(night: Night) -> list[Job]:
    """Every build comes before the first measurement, so that none disturbs one."""
    builder = Builder(night)
    jobs = []
    for case in night.plan.cases:
        if night.is_done(case):
            continue
        job = Job(night, case)
        if case.skip:
            night.finish(bare_record(night.plan, case, "skipped", case.skip))
        elif unready := builder.prepare(job):
            night.finish(unready)
        else:
            jobs.append(job)
    return jobs
