"""Where a case's commands run: in its image, and on the nodes of its Slurm job."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from nightbench.devices.locks import Lease, lease
from nightbench.devices.telemetry import DeviceWatch, is_watching
from nightbench.errors import NightbenchError
from nightbench.launchers.allocation import Allocation, LostJobError, allocate
from nightbench.launchers.base import Launcher
from nightbench.launchers.container import Container
from nightbench.launchers.nodes import facts_of_nodes
from nightbench.launchers.slurm import Interruption, enclosing_job
from nightbench.launchers.watch import NodeWatch
from nightbench.pipeline.interpreters import require_python
from nightbench.pipeline.plan import AnyCase, Plan
from nightbench.process import Command, capture
from nightbench.records.telemetry import Telemetry
from nightbench.suites import load_suite
from nightbench.util.files import home

_PROBE_TIMEOUT = 120


@dataclass(frozen=True)
class Placing:
    """What is known of the Slurm job or the image that an attempt ran in."""

    details: Mapping[str, str] = field(default_factory=dict)  # for the case's record
    job: str | None = None
    queued: float | None = None
    interruption: Interruption | None = None


@contextmanager
def job_for(
    plan: Plan, case: AnyCase, seconds: float | None, stop: Event, on_wait: Callable[[str], None]
) -> Iterator[Allocation]:
    """Hold the Slurm job of a case, which must have what the case was planned for."""
    assert case.slurm
    with ExitStack() as stack:
        local = Lease([], [], {})
        if enclosing_job():  # Slurm does not keep the cases within one job apart
            here = [*plan.host.devices, plan.host.cpu]
            locks = lease(
                [plan.host.cpu], 1, plan.config.device_wait, stop, idle=here, on_wait=on_wait
            )
            local = stack.enter_context(locks)
        for tries_left in reversed(range(plan.config.retries + 1)):
            job = allocate(
                case.slurm, seconds, stop, on_wait, on_cpu=case.on_cpu, exclusive=case.exclusive
            )
            try:
                held = stack.enter_context(job)
                break
            except LostJobError:
                if not tries_left:
                    raise
        planned, given = plan.devices_for(case), held.devices
        miscounted = len(given) < case.devices or (case.spans_nodes and len(given) != len(planned))
        if given[0].kind != planned[0].kind or (miscounted and not case.all_devices):
            raise NightbenchError(
                f"was planned for {len(planned)} x {planned[0].model}, which such a Slurm job had "
                f"before, but got {len(given)} x {given[0].model}; the next run plans for that"
            )
        yield replace(held, descriptors=local.descriptors, variables=local.variables)


def launched(
    commands: Sequence[Command], plan: Plan, case: AnyCase, held: Lease, folders: Sequence[Path]
) -> list[Command]:
    """The commands inside the case's launchers. An image gets `folders`, and those of the plan."""
    require_python(case)  # what a subject's build was to bring could not be checked earlier
    launchers: list[Launcher] = [case.python] if case.python else []
    if case.container:
        image = plan.inventory.image(case.container)
        launchers.append(Container(image, held.devices, [*plan.folders, home(), *folders]))
    if isinstance(held, Allocation):
        launchers.append(held.srun)
    for launcher in launchers:
        commands = [launcher.wrap(command) for command in commands]
    return list(commands)


def tool_versions(plan: Plan, case: AnyCase, held: Lease, folder: Path) -> dict[str, str]:
    """The versions of a case's tools, as its image and its nodes have them."""
    versions = {}
    for probe in load_suite(case.suite).probes(case):
        question = Command(probe.argv, dict(probe.env), folder)
        (command,) = launched([question], plan, case, held, ())
        if found := re.search(probe.pattern, capture(command, _PROBE_TIMEOUT)[1]):
            versions[probe.name] = found[1]
    return versions


def placing_of(held: Lease, versions: Mapping[str, str]) -> Placing:
    """The placing of commands that have just ended."""
    if not isinstance(held, Allocation):
        return Placing(versions)
    details, job = {**facts_of_nodes(held.nodes), **versions}, held.job
    return Placing(details, job.id, round(job.queued, 3), job.interruption())


def watch_of(held: Lease, folder: Path, stop: Event) -> DeviceWatch | NodeWatch:
    """What watches the devices of a lease, wherever they are."""
    if not is_watching():
        return DeviceWatch(())
    if isinstance(held, Allocation):
        return NodeWatch(held.srun, held.devices[0].kind, folder, stop)
    return DeviceWatch(held.devices)


def as_seen_from_here(telemetry: Telemetry | None, plan: Plan, case: AnyCase) -> Telemetry | None:
    """The telemetry without neighbours, if the case's own processes would be among them.

    Those of Docker and Podman are not our descendants.
    """
    if telemetry and case.container and plan.inventory.image(case.container).runtime != "apptainer":
        return telemetry.replace(neighbours=[], foreign_cores=None)
    return telemetry
