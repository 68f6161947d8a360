"""Sampling GPUs of either vendor, and reducing the samples to a summary."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from nightbench.devices.telemetry import processes
from nightbench.devices.telemetry.summary import combined, of_known
from nightbench.records import median
from nightbench.records.telemetry import Neighbour, Telemetry, Throttle

_FEWEST = 3  # samples of a busy GPU; fewer may all be of its clock ramping up


@dataclass(frozen=True)
class GpuSample:
    """One GPU at one moment."""

    busy: bool
    clock_mhz: float | None = None
    temperature_c: float | None = None
    power_w: float | None = None
    throttles: frozenset[Throttle] = frozenset()


@dataclass(frozen=True)
class GpuCounters:
    """What is read before and after an attempt."""

    energy_j: float | None = None
    ecc_errors: int | None = None
    power_limit_w: float | None = None


class Sensor(Protocol):
    """One GPU, as its driver shows it."""

    def counters(self) -> GpuCounters: ...

    def sample(self) -> GpuSample: ...

    def pids(self) -> set[int]: ...

    def close(self) -> list[int]:
        """End the watch, and return the Xid codes of the faults since it began."""


@dataclass
class _Trace:
    sensor: Sensor
    start: GpuCounters
    residents: set[int]  # there before the attempt, under our lock, so none of them is its own
    samples: list[GpuSample] = field(default_factory=list)

    def finish(self) -> Telemetry:
        xids, start, end = self.sensor.close(), self.start, self.sensor.counters()
        busy = [sample for sample in self.samples if sample.busy]
        counts = Counter(kind for each in busy for kind in each.throttles if len(busy) >= _FEWEST)
        errors = _growth(start.ecc_errors, end.ecc_errors)
        return Telemetry(
            clock_mhz=_typical(sample.clock_mhz for sample in busy),
            temperature_c=of_known(max, (sample.temperature_c for sample in self.samples)),
            power_w=_typical(sample.power_w for sample in busy),
            power_limit_w=start.power_limit_w,
            energy_j=_growth(start.energy_j, end.energy_j),
            throttled={kind: round(count / len(busy), 2) for kind, count in counts.items()},
            xids=xids,
            ecc_errors=None if errors is None else int(errors),
        )


class GpuSampler:
    """The GPUs of one attempt. An idle one's clock says nothing, so only busy samples count."""

    def __init__(self, sensors: Sequence[Sensor], job: str | None = None) -> None:
        self._job = job
        self._traces = [_Trace(each, each.counters(), each.pids()) for each in sensors]
        self._neighbours: dict[int, Neighbour] = {}

    def sample(self) -> None:
        for trace in self._traces:
            trace.samples.append(trace.sensor.sample())
            self._look_for_neighbours(trace)

    def finish(self) -> Telemetry:
        summary = combined([trace.finish() for trace in self._traces])
        for trace in self._traces:
            self._look_for_neighbours(trace)
        return summary.replace(neighbours=list(self._neighbours.values()))

    def _look_for_neighbours(self, trace: _Trace) -> None:
        for pid in sorted(trace.sensor.pids() - self._neighbours.keys()):
            if len(self._neighbours) == processes.MOST_NAMED:
                return
            if processes.is_foreign(pid, self._job):
                self._neighbours[pid] = processes.neighbour(pid)
            elif pid in trace.residents and trace.samples and not _is_visible(pid):
                # Only after a while, as a driver may still list the last attempt's process.
                self._neighbours[pid] = Neighbour(pid=pid)


def _is_visible(pid: int) -> bool:
    return processes.sees_host_pids() and processes.stat_of(pid) is not None


def _typical(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if len(known) >= _FEWEST else None


def _growth(before: float | None, after: float | None) -> float | None:
    """None also for a counter that was reset."""
    return None if before is None or after is None or after < before else after - before
