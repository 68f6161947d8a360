"""The task that turns step times into model TFLOP/s."""

from prefect import task
from prefect.cache_policies import NO_CACHE

from nightbench.interpret import derive
from nightbench.records import Case
from nightbench.tasks.job import Job
from nightbench.tasks.parse import NotPassedError


@task(
    name="compute TFLOPs",
    task_run_name="compute TFLOPs {job.name}",
    cache_policy=NO_CACHE,
    persist_result=False,
)
def compute_tflops(job: Job, parsed: Case) -> Case:
    case = derive(job.case, parsed)
    if case.status != "passed":
        raise NotPassedError(case)
    return case
