"""Watching the devices while a case is measured."""

import logging
import os
from collections.abc import Sequence
from threading import Event, Thread
from typing import Protocol, Self

from nightbench.devices.telemetry.amd import AmdSensor
from nightbench.devices.telemetry.cpu import CpuSampler
from nightbench.devices.telemetry.gpu import GpuSampler
from nightbench.devices.telemetry.nvidia import NvidiaSensor
from nightbench.records import Device
from nightbench.records.telemetry import Telemetry

SWITCH = "NIGHTBENCH_WATCH"  # `off` keeps a run from watching

_INTERVAL = 0.2  # seconds; a shorter attempt has only its counters read
_PATIENCE = 5  # seconds for a sample under way, which a hung driver never ends


class Sampler(Protocol):
    """Reads its counters when it is made, and again in `finish`."""

    def sample(self) -> None: ...

    def finish(self) -> Telemetry | None: ...


def is_watching() -> bool:
    return os.environ.get(SWITCH) != "off"


def sampler_for(devices: Sequence[Device], job: str | None = None) -> Sampler:
    if devices[0].kind == "cpu":
        return CpuSampler(job)
    sensor = NvidiaSensor if devices[0].kind == "cuda" else AmdSensor
    return GpuSampler([sensor(device) for device in devices], job)


class DeviceWatch:
    """Samples some devices of one kind for the length of a `with` block. It never raises.

    On a node of a Slurm `job`, all that the job's steps have started counts as nightbench's own.

    Attributes:
        telemetry: After the block, the summary; None if there was nothing to tell.
        error: What kept it from sampling, if anything did.
    """

    def __init__(self, devices: Sequence[Device], job: str | None = None) -> None:
        self.telemetry: Telemetry | None = None
        self.error: Exception | None = None
        self._devices, self._job = devices, job
        self._done = Event()
        self._thread = Thread(target=self._watch, name="telemetry", daemon=True)
        self._started = Event()

    def __enter__(self) -> Self:
        if self._devices:
            self._thread.start()
            self._started.wait(_PATIENCE)
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        if self._devices:
            self._thread.join(_PATIENCE)

    def _watch(self) -> None:
        try:
            sampler = sampler_for(self._devices, self._job)
            self._started.set()
            while not self._done.wait(_INTERVAL):
                sampler.sample()
            self.telemetry = sampler.finish()
        except Exception as error:  # noqa: BLE001 - a sampler never fails a case
            logging.getLogger(__name__).debug("no telemetry: %r", error)
            self.error = error
        finally:
            self._started.set()
