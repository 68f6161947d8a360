"""A run's progress in its Prefect log."""

import logging

from prefect import get_run_logger

from nightbench.errors import NightbenchError
from nightbench.night import Listener, progress_line
from nightbench.records import Case, Run


class FlowLog(Listener):
    def __init__(self) -> None:
        self._logger = get_run_logger()
        for name in ("prefect.task_runs", "prefect.flow_runs"):
            logging.getLogger(name).addFilter(_without_traceback)

    def planned(self, run: Run) -> None:
        devices = run.environment.devices
        self._logger.info(
            "Run %s: %d cases on %d x %s", run.id, len(run.cases), len(devices), devices[0].model
        )
        for warning in run.warnings:
            self._logger.warning("%s", warning)

    def built(self, name: str, reused: bool) -> None:
        self._logger.info("%s %s", "Reused the build" if reused else "Built", name)

    def finished(self, case: Case, done: int, total: int) -> None:
        level = logging.INFO if case.status in ("passed", "skipped") else logging.ERROR
        self._logger.log(level, "%s", progress_line(case, done, total))


def _without_traceback(record: logging.LogRecord) -> bool:
    """A case that fails is a result, not a fault in our code."""
    if record.exc_info and isinstance(record.exc_info[1], NightbenchError):
        record.exc_info = None
    return True
