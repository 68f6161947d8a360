"""Telling a disturbed attempt from a usual one, and when its value is set aside."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from nightbench.records import Attempt, Case, Run, median
from nightbench.records.history import History
from nightbench.records.night import Conditions, as_night
from nightbench.records.telemetry import Neighbour, Telemetry, Throttle
from nightbench.verdict.events import counts

CALM_PROCESSES = 2  # that replace the disturbed ones; one alone could not confirm a slowdown

_NIGHTS = 10  # that say what is usual
_CLOCK = 0.05  # lower than usual; a boost clock wanders by a few steps of about 1%
_THROTTLED = 0.2  # more of the busy time than usual
_STEAL = 0.05  # more of the cores' time than usual
_FOREIGN_CORES, _FOREIGN_SHARE = 0.3, 0.1  # more than usual: both so many, and of all the cores
_THROTTLES: dict[Throttle, str] = {  # the gravest first
    "thermal": "thermal throttling",
    "brake": "the power brake",
    "hardware": "a hardware slowdown",
    "power": "the power cap",
}


def disturbances(now: Telemetry, usual: Sequence[Telemetry]) -> list[str]:
    """What was wrong during an attempt, in words. `usual` is of the same case on other nights."""
    faults = [f"the GPU reported Xid {xid}" for xid in now.xids]
    if now.ecc_errors:
        faults.append(f"the GPU's memory had new uncorrected ECC errors: {now.ecc_errors}")
    return [*faults, *(_on_cpu(now, usual) if now.cores else _on_gpu(now, usual))]


def _on_gpu(now: Telemetry, usual: Sequence[Telemetry]) -> Iterator[str]:
    # A case whose work a daemon starts, as Docker does, seems to have a neighbour every night.
    if len(now.neighbours) > _typical(len(each.neighbours) for each in usual):
        yield from (f"{_named(neighbour)} was on this GPU" for neighbour in now.neighbours)
    clock = _typical(each.clock_mhz for each in usual)
    if not (clock and now.clock_mhz):
        return
    more = [
        kind
        for kind in _THROTTLES
        if now.throttled.get(kind, 0) - _typical(u.throttled.get(kind, 0) for u in usual)
        >= _THROTTLED
    ]
    if (lower := 1 - now.clock_mhz / clock) >= _CLOCK:
        held = more or [kind for kind in _THROTTLES if now.throttled.get(kind, 0) >= _THROTTLED]
        cause = f": {_THROTTLES[held[0]]}" if held else ""
        limit = _typical(each.power_limit_w for each in usual)
        if now.power_limit_w and now.power_limit_w < limit:
            cause += f" (the power limit was {now.power_limit_w:g} W, and is usually {limit:g} W)"
        yield f"the clock was {lower:.0%} lower{cause}"
    elif more and more[0] != "power":
        yield f"the GPU spent {now.throttled[more[0]]:.0%} of the time under {_THROTTLES[more[0]]}"


def _on_cpu(now: Telemetry, usual: Sequence[Telemetry]) -> Iterator[str]:
    least = max(_FOREIGN_CORES, _FOREIGN_SHARE * (now.cores or 0))
    if (now.foreign_cores or 0) - _typical(each.foreign_cores for each in usual) >= least:
        who = f", above all {_named(now.neighbours[0])}" if now.neighbours else ""
        yield f"other processes used {now.foreign_cores:.1f} of {now.cores} CPU cores{who}"
    if (now.steal or 0) - _typical(each.steal for each in usual) >= _STEAL:
        yield f"the hypervisor withheld {now.steal:.0%} of the CPU time"


def _typical(values: Iterable[float | None]) -> float:
    return median([value for value in values if value is not None] or [0])


def _named(neighbour: Neighbour) -> str:
    command = f" ({neighbour.command})" if neighbour.command else ""
    return f"process {neighbour.pid}{command}" + (f" of {neighbour.node}" if neighbour.node else "")


class DisturbanceJudge:
    """Marks the attempts of one run, against the conditions on its config's last nights."""

    def __init__(self, run: Run, history: History) -> None:
        self._run, self._history = run, history

    def marked(self) -> list[Case]:
        """The run's cases, with each disturbance on its attempt and its values set aside."""
        cases: list[Case] = []
        excused: dict[str, set[str | None]] = {}  # by case, the logs of its disturbed attempts
        for case in self._run.cases:  # a row follows its case
            if not case.carried_from and any(attempt.telemetry for attempt in case.attempts):
                earlier = [night[case.id] for night in self._nights if case.id in night]
                case = _with_disturbances(case, earlier)
                if not (earlier and earlier[0]["disturbed"]):  # never two nights in a row
                    excused[case.id] = {a.log for a in case.attempts if a.disturbances}
            logs = None if case.carried_from else excused.get(case.parent or case.id)
            cases.append(_with_set_aside(case, logs) if logs else case)
        return cases

    @cached_property
    def _nights(self) -> list[dict[str, Conditions]]:
        """Newest first."""
        kin = filter(as_night(self._run).is_kin, reversed(self._history.nights))
        return [night.contents()["conditions"] for night in islice(kin, _NIGHTS)]


def _with_disturbances(case: Case, earlier: Sequence[Conditions]) -> Case:
    # The nights of an open slowdown are not usual, or its cause would fade from the report.
    good = [night for night in earlier if not night["slow"]] or earlier
    usual = [Telemetry.model_validate(night["telemetry"]) for night in good]
    attempts = [
        a.replace(disturbances=disturbances(a.telemetry, usual)) if a.telemetry else a
        for a in case.attempts
    ]
    return case.replace(attempts=attempts)


def _with_set_aside(case: Case, logs: set[str | None]) -> Case:
    """The case without its disturbed values, if enough calm processes can stand in for them."""
    passed = _passed(case)
    aside = [index for index, attempt in enumerate(passed) if attempt.log in logs]
    if len(passed) - len(aside) < CALM_PROCESSES:
        return case
    return case.replace(
        measurements=[
            # If a process lacked the metric, the values cannot be matched with the attempts.
            m.replace(set_aside=aside if len(m.remeasured) + 1 == len(passed) else [])
            for m in case.measurements
        ]
    )


def in_doubt(cases: Sequence[Case]) -> set[str]:
    """The cases and rows that look slow, were disturbed, and have too few calm processes."""
    logs = {attempt.log for case in cases for attempt in case.attempts if attempt.disturbances}
    return {
        case.id
        for case in (cases if logs else ())
        if any(
            m.verdict.state in ("suspect", "regressed") and counts(m, case)
            for m in case.measurements
            if not m.verdict.excused
        )
        for calm in [[attempt.log not in logs for attempt in _passed(case)]]
        if not all(calm) and sum(calm) < CALM_PROCESSES
    }


def disturbances_by_case(cases: Sequence[Case]) -> dict[str, list[str]]:
    """What disturbed each planned case: all of the first such attempt, and any later fault."""
    found = {}
    for case in cases:
        if marked := [attempt for attempt in case.attempts if attempt.disturbances]:
            faulty = [
                a for a in marked if a.telemetry and (a.telemetry.xids or a.telemetry.ecc_errors)
            ]
            said = (words for attempt in (*faulty, marked[0]) for words in attempt.disturbances)
            found[case.id] = list(dict.fromkeys(said))
    return found


def _passed(case: Case) -> list[Attempt]:
    return [attempt for attempt in case.attempts if attempt.status == "passed"]
