"""The processor's load, its stolen time, and what other programs take of it."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from nightbench.devices.telemetry import processes
from nightbench.devices.telemetry.processes import ProcessStat
from nightbench.process.child import forked_seconds
from nightbench.records.telemetry import Telemetry

_TICKS = os.sysconf("SC_CLK_TCK")  # a second
_SHORTEST = 0.25  # seconds; the kernel counts in hundredths, so less says too little
_NOTABLE = 0.2  # cores; a smaller use is not worth finding out whose it is


class CpuCounters(NamedTuple):
    """Seconds so far: of the clock, and of the cores that this process may use."""

    clock: float
    busy: float
    stolen: float
    ours: float  # this process, and the commands that have ended


def read_counters(cores: set[int]) -> CpuCounters:
    busy = stolen = 0
    for line in Path("/proc/stat").read_text().splitlines():
        if line.startswith("cpu") and line[3] != " ":
            name, user, nice, system, _idle, _wait, _irq, _soft, steal, *_ = line.split()
            if int(name[3:]) in cores:  # interrupts are left out: a case's own traffic makes them
                busy += int(user) + int(nice) + int(system)
                stolen += int(steal)
    ours = sum(os.times()[:4]) + forked_seconds()
    return CpuCounters(time.monotonic(), busy / _TICKS, stolen / _TICKS, ours)


class CpuSampler:
    """Foreign use is all the busy time that is not ours, so other containers' shows too.

    The processes are listed once in a long attempt, and again only if much time is unexplained.
    On a node of a Slurm `job`, our tasks take their CPU time with them as they end. So only the
    foreign processes that can be seen at the end count there.
    """

    def __init__(self, job: str | None = None) -> None:
        self._job = job
        self._cores = os.sched_getaffinity(0)
        self._start = read_counters(self._cores)
        self._listing: tuple[dict[int, ProcessStat], CpuCounters] | None = None

    def sample(self) -> None:
        self._listing = self._listing or (processes.all_processes(), read_counters(self._cores))

    def finish(self) -> Telemetry | None:
        if not self._listing or time.monotonic() - self._listing[1].clock < _SHORTEST:
            return None
        start, end = self._start, read_counters(self._cores)
        seconds, busiest = end.clock - start.clock, list[int]()
        foreign = (end.busy - start.busy - (end.ours - start.ours)) / seconds
        if self._job or foreign >= _NOTABLE:  # some may be our own commands that still run
            before, listed = self._listing
            since = end.clock - listed.clock
            ours, others = _shares(before, processes.all_processes(), since, self._cores, self._job)
            unexplained = 0 if self._job else (end.busy - listed.busy) / since - ours
            # Ours may include another run's work on other cores, so what was seen is the least.
            foreign = max(unexplained, sum(others.values()))
            busiest = sorted((p for p in others if others[p] >= _NOTABLE), key=lambda p: -others[p])
        return Telemetry(
            cores=len(self._cores),
            load=round(os.getloadavg()[0], 2),
            steal=round((end.stolen - start.stolen) / seconds / len(self._cores), 3),
            foreign_cores=round(min(max(foreign, 0), len(self._cores)), 2),
            neighbours=list(map(processes.neighbour, busiest[: processes.MOST_NAMED])),
        )


def _shares(
    before: dict[int, ProcessStat],
    after: dict[int, ProcessStat],
    seconds: float,
    cores: set[int],
    job: str | None = None,
) -> tuple[float, dict[int, float]]:
    """The cores that our own processes used between two listings, and each other one on `cores`."""
    own = processes.own_among(before, job) | processes.own_among(after, job)
    first, last = (sum(each[pid].ticks for pid in own & each.keys()) for each in (before, after))
    used = {
        pid: (stat.own_ticks - (before[pid].own_ticks if pid in before else 0)) / _TICKS / seconds
        for pid, stat in after.items()
        if pid not in own and stat.core in cores
    }
    return (last - first) / _TICKS / seconds, used
