"""The task that settles a run's status and saves it."""

from datetime import UTC, datetime

from prefect import task
from prefect.cache_policies import NO_CACHE

from nightbench.conclusion import conclude
from nightbench.night import Night
from nightbench.records import Run


@task(name="report", task_run_name="report", cache_policy=NO_CACHE, persist_result=False)
def report(night: Night, run: Run) -> Run:
    run = conclude(run).replace(finished=datetime.now(UTC))
    night.folder.save(run)
    return run
