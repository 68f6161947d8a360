"""An AMD GPU's sensors, from the files of the amdgpu driver."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nightbench.devices.telemetry.gpu import GpuCounters, GpuSample
from nightbench.records import Device
from nightbench.records.telemetry import Throttle
from nightbench.util.files import read_value

# `gpu_metrics` is a struct gpu_metrics_vX_Y of the kernel's kgd_pp_interface.h.
# Version 1.3 (MI200, Radeon) has `indep_throttle_status`, whose bits are in amdgpu_smu.h.
_STATUS_AT = 112
_STATUS_BITS: dict[Throttle, int] = {"power": 0xFF_00FF, "thermal": 0xFFFF << 32}
# Versions from 1.4 on are of MI300 and later. From 1.6 on, the energy is followed by a clock, a
# cycle count, and the time in each throttle.
_ENERGY_AT = {(1, 4): 24, (1, 5): 88, (1, 6): 16, (1, 7): 24, (1, 8): 24}
_WITH_RESIDENCIES = (1, 6)
_ACCUMULATORS = struct.Struct("<Q12x5I")
_RESIDENCIES: tuple[Throttle, ...] = ("hardware", "power", "thermal", "thermal", "thermal")
# Version 1.9 is a packed list of attributes, each with a word that gives its id, type and count.
_LISTED = (1, 9)
_TYPES = "BbHhIiQq"
_ENERGY_ID, _RESIDENCY_IDS = 7, range(10, 15)  # the latter in the order of _RESIDENCIES
_JOULES = 2**-16  # for each step of the energy
_UNSET = 2**64 - 1  # the driver fills what a board does not tell with ones


class GpuMetrics(NamedTuple):
    """What we read of `gpu_metrics`. An unknown version tells nothing."""

    throttles: frozenset[Throttle] = frozenset()
    residencies: tuple[int, ...] = ()
    energy_j: float | None = None


def parse_metrics(data: bytes) -> GpuMetrics:
    with suppress(struct.error):
        version = struct.unpack_from("<2x2B", data)
        if version == (1, 3) and (bits := struct.unpack_from("<Q", data, _STATUS_AT)[0]) != _UNSET:
            return GpuMetrics(frozenset(kind for kind, of in _STATUS_BITS.items() if bits & of))
        if version in _ENERGY_AT:
            energy, *residencies = _ACCUMULATORS.unpack_from(data, _ENERGY_AT[version])
            known = tuple(residencies) if version >= _WITH_RESIDENCIES else ()
            return GpuMetrics(residencies=known, energy_j=_joules(energy))
        if version == _LISTED:
            values = dict(_attributes(data))
            known = tuple(values.get(each, 0) for each in _RESIDENCY_IDS)
            return GpuMetrics(residencies=known, energy_j=_joules(values.get(_ENERGY_ID, _UNSET)))
    return GpuMetrics()


def _attributes(data: bytes) -> Iterator[tuple[int, int]]:
    """The id and value of each attribute that has one value, up to the first of unknown type."""
    offset = 8
    for _ in range(struct.unpack_from("<4xi", data)[0]):
        (word,) = struct.unpack_from("<Q", data, offset)
        kind, count = word >> 20 & 0xF, word & 0x3FF
        if kind >= len(_TYPES):
            return
        values = struct.Struct(f"<8x{count}{_TYPES[kind]}")
        if count == 1:
            yield word >> 10 & 0x3FF, values.unpack_from(data, offset)[0]
        offset += values.size


def _joules(energy: int) -> float | None:
    return energy * _JOULES if 0 <= energy < _UNSET else None


class AmdSensor:
    """A GPU, or a partition. A partition has its board's clock and faults, but no power."""

    def __init__(self, device: Device, root: Path = Path("/")) -> None:
        if device.board is None:
            raise LookupError(f"the driver shows no GPU {device.id}")
        self._gpu_id, self._card = str(device.kfd_id), Path(device.board)
        self._processes = root / "sys/class/kfd/kfd/proc"
        self._is_whole = read_value(self._card / "current_compute_partition") in (None, "SPX")
        self._hwmon = next(self._card.glob("hwmon/hwmon*"), self._card / "hwmon")
        labels = {read_value(path): path.name for path in self._hwmon.glob("temp*_label")}
        hottest = labels.get("junction") or labels.get("edge") or "temp1_label"
        self._temperature = self._hwmon / hottest.replace("label", "input")
        self._residencies = self._metrics().residencies

    def counters(self) -> GpuCounters:
        errors = re.search(r"^ue: (\d+)", read_value(self._card / "ras/umc_err_count") or "", re.M)
        counters = GpuCounters(
            energy_j=self._metrics().energy_j,
            ecc_errors=int(errors[1]) if errors else None,
            power_limit_w=_number(self._hwmon / "power1_cap", 1e6),
        )
        return counters if self._is_whole else GpuCounters(ecc_errors=counters.ecc_errors)

    def sample(self) -> GpuSample:
        metrics, hwmon = self._metrics(), self._hwmon
        grown = zip(_RESIDENCIES, self._residencies, metrics.residencies, strict=False)
        self._residencies = metrics.residencies
        power = _number(hwmon / "power1_average", 1e6) or _number(hwmon / "power1_input", 1e6)
        return GpuSample(
            busy=_number(self._card / "gpu_busy_percent", 1) != 0,
            clock_mhz=_number(hwmon / "freq1_input", 1e6),
            temperature_c=_number(self._temperature, 1e3),
            power_w=power if self._is_whole else None,
            throttles=metrics.throttles | {kind for kind, old, new in grown if new > old},
        )

    def pids(self) -> set[int]:
        with suppress(OSError):  # a process may end while it is listed
            queues = self._processes.glob("[0-9]*/queues/*/gpuid")
            return {int(q.parts[-4]) for q in queues if read_value(q) == self._gpu_id}
        return set()

    def close(self) -> list[int]:
        return []

    def _metrics(self) -> GpuMetrics:
        with suppress(OSError):
            return parse_metrics((self._card / "gpu_metrics").read_bytes())
        return GpuMetrics()


def _number(path: Path, per_unit: float) -> float | None:
    text = read_value(path) or ""
    return int(text) / per_unit if text.isdecimal() else None
