"""The state of a case's devices during one attempt."""

from typing import Literal

from nightbench.records.base import Record

Throttle = Literal["thermal", "hardware", "brake", "power"]


class Neighbour(Record):
    """A process that is not nightbench's."""

    pid: int
    command: str | None = None  # masked and cut short; None if it is out of our sight
    node: str | None = None  # Slurm's name for it, if the case ran in a job


class Telemetry(Record):
    """A summary of what was sampled. What a device does not tell is absent.

    Of several nodes, it has the sums of power, energy and errors, and otherwise the worst.
    """

    clock_mhz: float | None = None  # the median while busy, of the slowest GPU
    temperature_c: float | None = None  # the highest
    power_w: float | None = None  # the median while busy, summed over the GPUs
    power_limit_w: float | None = None  # summed likewise
    energy_j: float | None = None  # of the whole attempt, its start-up included
    throttled: dict[Throttle, float] = {}  # the share of the busy time, of the worst GPU
    xids: list[int] = []  # NVIDIA's codes of the driver's faults
    ecc_errors: int | None = None  # new and uncorrected
    cores: int | None = None  # that the case may use
    load: float | None = None  # the host's average over the last minute
    steal: float | None = None  # the share of those cores' time that a hypervisor withheld
    foreign_cores: float | None = None  # how many of them other programs kept busy
    neighbours: list[Neighbour] = []  # a few: those on its GPUs, or the busiest on the CPU
