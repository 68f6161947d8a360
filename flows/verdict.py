"""Judge, measure the suspects again in fresh processes, and judge those again."""

from collections.abc import Sequence

from prefect import allow_failure

from nightbench.flows.cases import run_cases
from nightbench.night import Night
from nightbench.tasks.job import Job
from nightbench.tasks.judge import Judged, judge, judge_again
from nightbench.verdict.confirm import needs_confirming


def reach_verdict(night: Night, jobs: Sequence[Job]) -> Judged:
    judged = judge(night, wait_for=[allow_failure(job.state) for job in jobs])
    suspects = [job for job in jobs if needs_confirming(judged.cases[job.case.id], judged.run)]
    if not suspects or not night.plan.config.confirm:
        return judged
    # In rounds, so that a case's processes are as far apart in time as they can be.
    for _ in range(night.plan.config.confirm):
        again = [_again(job) for job in suspects if judged.cases[job.case.id].status == "passed"]
        run_cases(night, again, lambda repeat: night.folder.save_case(judged.add_repeat(repeat)))
    judge_again(judged, [job.case.id for job in suspects])
    return judged


def _again(job: Job) -> Job:
    fresh = Job(job.night, job.case)
    fresh.name, fresh.builds, fresh.upstream = f"{job.name} again", job.builds, job.upstream
    return fresh
