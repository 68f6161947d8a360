"""The task that turns a case's attempts into its record."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from nightbench.errors import NightbenchError
from nightbench.interpret import read, record
from nightbench.records import Case
from nightbench.tasks.job import Job


class NotPassedError(NightbenchError):
    """Fails the task, so that the UI shows the case in red, and carries its record."""

    def __init__(self, case: Case) -> None:
        super().__init__(f"{case.status}: {case.reason}")
        self.case = case


@task(name="parse", task_run_name="parse {job.name}", cache_policy=NO_CACHE, persist_result=False)
def parse(job: Job) -> Case:
    readings = [read(job.case, execution) for execution in job.executions]
    case = record(job.night.plan, job.case, readings, job.night.folder.path)
    if case.status not in ("passed", "skipped"):
        raise NotPassedError(case)
    return case
