"""Watching a Slurm job's nodes, from a step beside the case's own.

Run as a program on a node, it samples the job's devices there until SIGUSR1, and prints a summary.
"""

import logging
import os
import re
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Self

from nightbench.devices.discovery import discover_host
from nightbench.devices.telemetry import DeviceWatch
from nightbench.devices.telemetry.summary import combined
from nightbench.launchers.base import unique_name
from nightbench.launchers.srun import Srun, signal_step
from nightbench.process import Command, capture, serve
from nightbench.records.telemetry import Telemetry
from nightbench.util.text import decode_output

# Before it, overlapping steps did not share GPUs or memory, so the case would wait for the watch.
_FIRST_VERSION = (22, 5)
_PATIENCE = 30  # seconds for the nodes to begin, and to answer at the end
_POLL = 0.02
_READY, _SUMMARY = "watching", "telemetry: "


class NodeWatch:
    """A `DeviceWatch` for the nodes of a job. Nodes that do not answer fail no case.

    Args:
        srun: The job's launcher.
        kind: That of the case's devices.
        folder: One that the nodes see.
        stop: Ends the waits for the nodes.
    """

    def __init__(self, srun: Srun, kind: str, folder: Path, stop: Event) -> None:
        self.telemetry: Telemetry | None = None
        self._srun, self._kind, self._stop = srun, kind, stop
        self._name, self._log = unique_name(), folder / "watch.log"
        self._running = ExitStack()

    def __enter__(self) -> Self:
        if _steps_share_gpus():
            program = replace(Command.module(__name__, self._kind), cwd=self._log.parent)
            command = self._srun.wrap(replace(program, place="nodes"), self._name)
            with ExitStack() as running:
                self._step = running.enter_context(serve(command, self._log, grace=1))
                # Python's start on the nodes would itself disturb a case that had begun.
                self._wait(lambda: self._lines().count(_READY) == len(self._srun.nodes))
                self._running = running.pop_all()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        with self._running:
            if error or not self._log.exists():
                return
            if self._step.running and _READY in self._lines():
                signal_step(self._srun.job.id, self._name, "USR1")
                self._wait(lambda: False)
        parts = []
        for line in self._lines():
            with suppress(ValueError):  # a node was cut off as it wrote
                if line.startswith(_SUMMARY):
                    parts.append(Telemetry.model_validate_json(line.removeprefix(_SUMMARY)))
        silent = [Telemetry()] * (len(self._srun.nodes) - len(parts))  # they make a sum unknown
        if any(part != Telemetry() for part in parts):
            self.telemetry = combined(parts + silent)
        if silent:
            logging.getLogger(__name__).debug("no telemetry from some nodes: %s", self._lines())

    def _wait(self, is_done: Callable[[], bool]) -> None:
        """Until it is done, or the step has ended."""
        deadline = time.monotonic() + _PATIENCE
        while self._step.running and not is_done() and time.monotonic() < deadline:
            if self._stop.wait(_POLL):
                return

    def _lines(self) -> list[str]:
        return decode_output(self._log.read_bytes()).splitlines()


def _steps_share_gpus() -> bool:
    found = re.search(r"(\d+)\.(\d+)", capture(Command(["srun", "--version"]))[1])
    return bool(found and tuple(map(int, found.groups())) >= _FIRST_VERSION)


def _watch_this_node(kind: str) -> Telemetry:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])  # before any thread starts
    host, node = discover_host(), os.environ["SLURMD_NODENAME"]
    devices = [host.cpu] if kind == "cpu" else host.devices
    with DeviceWatch(devices, os.environ["SLURM_JOB_ID"]) as watch:
        print(_READY, flush=True)
        signal.sigwait([signal.SIGUSR1])
    found = watch.telemetry or Telemetry()
    return found.replace(neighbours=[each.replace(node=node) for each in found.neighbours])


if __name__ == "__main__":
    print(_SUMMARY + _watch_this_node(sys.argv[1]).model_dump_json())
