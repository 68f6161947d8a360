"""Taking cases through measure, parse and TFLOPs, as many at once as there are devices."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from threading import Event
from typing import Any

from prefect import allow_failure
from prefect.client.schemas import State

from nightbench.errors import describe, is_disk_full
from nightbench.interpret import bare_record, needs_tflops
from nightbench.night import Night
from nightbench.records import Case
from nightbench.tasks.job import Job, with_retries
from nightbench.tasks.measure import measure
from nightbench.tasks.parse import NotPassedError, parse
from nightbench.tasks.tflops import compute_tflops


def run_cases(night: Night, jobs: Sequence[Job], on_record: Callable[[Case], None]) -> None:
    """Cases start in the order given. Each record is handed over as its case ends."""
    measure_task = with_retries(measure, night.plan.config)

    def run_case(job: Job, started: Event) -> None:
        def on_start() -> None:
            started.set()
            night.tell(lambda listener: listener.working(job.name))

        try:
            state = measure_task(job, on_start, return_state=True, wait_for=job.upstream)
            if not night.runner.stop.is_set():
                on_record(_record(job, state))
        finally:
            started.set()

    width = len(night.plan.host.devices)
    running: set[Future[None]] = set()
    with ThreadPoolExecutor(width, thread_name_prefix="case") as threads:
        try:
            for job in jobs:
                running = _drain(running, down_to=width - 1)
                started = Event()
                running.add(threads.submit(copy_context().run, run_case, job, started))
                started.wait()  # it has its devices, so the next case cannot overtake it
            _drain(running, down_to=0)
        except BaseException:  # Ctrl-C, a cancellation or a full disk
            night.runner.stop.set()
            raise


def _drain(running: set[Future[None]], down_to: int) -> set[Future[None]]:
    while len(running) > down_to:
        # Never for long: Prefect delivers a cancellation only between Python statements.
        done, running = wait(running, timeout=0.2, return_when=FIRST_COMPLETED)
        for future in done:
            future.result()
    return running


def _record(job: Job, state: State[Any]) -> Case:
    """Whatever went wrong in a task, the case gets a record and the others go on."""
    result = state.result(raise_on_failure=False)
    if job.executions and not is_disk_full(result):
        state = parse(job, return_state=True, wait_for=[allow_failure(state)])
        result = state.result(raise_on_failure=False)
    if isinstance(result, Case) and needs_tflops(job.case, result):
        result = compute_tflops(job, result, return_state=True).result(raise_on_failure=False)
    if isinstance(result, NotPassedError):
        return result.case
    if isinstance(result, Case):
        return result
    if is_disk_full(result):
        raise result
    return bare_record(job.night.plan, job.case, "error", describe(result))
