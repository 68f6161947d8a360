"""The tasks that judge a night, and that measure its suspects again before it is final."""

from collections.abc import Sequence

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from nightbench.errors import NightbenchError, describe, is_disk_full
from nightbench.interpret import derive, needs_tflops, read, record
from nightbench.night import Night
from nightbench.records import Attempt, Case
from nightbench.store.decisions import load_decisions
from nightbench.store.history import load_history
from nightbench.tasks.job import Job
from nightbench.verdict.confirm import needs_confirming, with_repeat
from nightbench.verdict.night import RunJudge


class Judged:
    """A run and what it was judged against. A plain class, which Prefect does not walk through."""

    def __init__(self, night: Night) -> None:
        self.run = night.run
        self.history = load_history(night.runs, before=self.run.started)
        self.decisions = load_decisions(night.runs)
        self.cases = {case.id: case for case in self.run.cases}
        self._thresholds = {case.id: case.thresholds for case in night.plan.cases}
        self._judge = RunJudge(self.run, self.history, self.decisions)
        self.run = self.run.replace(
            warnings=list(dict.fromkeys([*self.run.warnings, *night.runs.warnings]))
        )

    def judge(self, case_ids: Sequence[str]) -> None:
        for case_id in case_ids:
            self.cases[case_id] = self._judge.judge_case(self.cases[case_id], self._thresholds[case_id])
        cases = list(self.cases.values())
        self.run = self.run.replace(cases=cases, findings=self._judge.findings(cases))


def reach_verdict(night: Night, jobs: Sequence[Job]) -> Judged:
    """Judge, measure the suspects again in fresh processes, and judge those again."""
    judged = judge(night)
    suspects = [job for job in jobs if needs_confirming(judged.cases[job.case.id], judged.run)]
    # In rounds, so that a case's processes are as far apart in time as they can be.
    for _ in range(night.plan.config.confirm):
        for job in suspects:
            if judged.cases[job.case.id].status == "passed":
                confirm(job, judged)
    if suspects and night.plan.config.confirm:
        judge_again(judged, [job.case.id for job in suspects])
    return judged


@task(name="judge", task_run_name="judge", cache_policy=NO_CACHE, persist_result=False)
def judge(night: Night) -> Judged:
    judged = Judged(night)
    judged.judge(list(judged.cases))
    return judged


@task(name="confirm", task_run_name="confirm {job.name}", cache_policy=NO_CACHE, persist_result=False)
def confirm(job: Job, judged: Judged) -> None:
    night, case = job.night, judged.cases[job.case.id]
    night.tell(lambda listener: listener.working(f"confirm {job.name}"))
    judged.cases[case.id] = case = with_repeat(case, _measure_once(job))
    night.folder.save_case(case)
    get_run_logger().info("Measured %s again: %s", case.id, case.attempts[-1].status)


@task(name="judge again", task_run_name="judge again", cache_policy=NO_CACHE, persist_result=False)
def judge_again(judged: Judged, case_ids: list[str]) -> None:
    judged.judge(case_ids)


def _measure_once(job: Job) -> Case | Attempt:
    """The record of one more process, or the attempt that could not even start."""
    night = job.night
    try:
        reading = read(job.case, night.runner.attempt(job.case, job.builds))
    except (NightbenchError, OSError) as error:
        if is_disk_full(error) or night.runner.stop.is_set():
            raise
        return Attempt(status="error", reason=describe(error))
    repeat = record(night.plan, job.case, [reading], night.folder.path)
    return derive(job.case, repeat) if needs_tflops(job.case, repeat) else repeat
