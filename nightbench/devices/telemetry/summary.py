"""One summary for several GPUs, or for several nodes."""

from collections.abc import Callable, Iterable, Sequence

from nightbench.devices.telemetry.processes import MOST_NAMED
from nightbench.records.telemetry import Telemetry


def combined(parts: Sequence[Telemetry]) -> Telemetry:
    """The sums of what adds up, and otherwise the worst, since the slowest part sets the pace."""
    parts = sorted(parts, key=lambda part: -(part.foreign_cores or 0))
    errors = [part.ecc_errors for part in parts if part.ecc_errors is not None]
    return Telemetry(
        clock_mhz=of_known(min, (part.clock_mhz for part in parts)),
        temperature_c=of_known(max, (part.temperature_c for part in parts)),
        power_w=_total([part.power_w for part in parts]),
        power_limit_w=_total([part.power_limit_w for part in parts]),
        energy_j=_total([part.energy_j for part in parts]),
        throttled={
            kind: max(other.throttled.get(kind, 0) for other in parts)
            for part in parts
            for kind in part.throttled
        },
        xids=sorted({xid for part in parts for xid in part.xids}),
        ecc_errors=sum(errors) if errors else None,
        cores=next((part.cores for part in parts if part.cores), None),
        load=of_known(max, (part.load for part in parts)),
        steal=of_known(max, (part.steal for part in parts)),
        foreign_cores=of_known(max, (part.foreign_cores for part in parts)),
        neighbours=[each for part in parts for each in part.neighbours][:MOST_NAMED],
    )


def of_known(
    reduce: Callable[[list[float]], float], values: Iterable[float | None]
) -> float | None:
    known = [value for value in values if value is not None]
    return round(reduce(known), 3) if known else None


def _total(values: Sequence[float | None]) -> float | None:
    """The sum, unless a part of it is unknown."""
    return None if None in values else of_known(sum, values)
