"""Builds and attempts: lock the devices, run the commands, keep the log."""

import copy
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import Event

from nightbench import process
from nightbench.builds import cache
from nightbench.devices.locks import Lease, lease
from nightbench.devices.telemetry import DeviceWatch
from nightbench.devices.visibility import isolation
from nightbench.errors import NightbenchError
from nightbench.launchers.allocation import Allocation, shared_folder
from nightbench.pipeline.launch import (
    Placing,
    as_seen_from_here,
    job_for,
    launched,
    placing_of,
    tool_versions,
    watch_of,
)
from nightbench.pipeline.logged import run_logged
from nightbench.pipeline.placement import load_placement
from nightbench.pipeline.plan import AnyCase, Plan
from nightbench.records.telemetry import Telemetry
from nightbench.suites import load_suite
from nightbench.suites.base import Workspace
from nightbench.suites.output import Output
from nightbench.util.files import safe_name
from nightbench.util.text import MIB


@dataclass(frozen=True)
class Execution:
    """One run of a case's or a build's commands, not yet read."""

    output: Output
    started: datetime
    seconds: float
    timeout: float
    commands: Sequence[process.Command] = ()  # as they were started
    telemetry: Telemetry | None = None
    placing: Placing = field(default_factory=Placing)

    @property
    def ended_well(self) -> bool:
        """Whether its commands exited with 0, and by themselves."""
        return self.output.finished.ok and not self.placing.interruption


class BuildError(NightbenchError):
    """A build's commands failed."""

    def __init__(self, name: str, execution: Execution) -> None:
        super().__init__(f"the build {name} failed")
        self.execution = execution


class Runner:
    """The place where one plan's builds and attempts run, with their logs under `folder`."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self.plan = plan
        self.folder = folder
        self.placement = load_placement(plan)
        self.stop = Event()  # once set, work in every thread ends with StoppedError
        self.on_wait: Callable[[str, str], None] = lambda _case, _holders: None
        self._numbers: dict[Path, Iterator[int]] = {}  # of the attempts to come, by parent folder
        self._versions: dict[str, dict[str, str]] = {}  # of the tools in images and on nodes

    def with_plan(self, plan: Plan) -> "Runner":
        """A runner for another plan, with the same folder and the same `stop`."""
        other = copy.copy(self)
        other.plan = plan
        return other

    def build(self, build: cache.Build, case: AnyCase) -> bool:
        """Make the build unless it is in the cache, and say whether it had to be made."""

        def fill(place: Path) -> None:
            folder = self.folder_for(build)
            if installation := self.plan.installation:
                installation.kernels.mkdir(parents=True, exist_ok=True)
            commands = build.commands(place)
            is_local = case.slurm and all(command.place == "worker" for command in commands)
            owner = replace(case, slurm=None, on_cpu=True, devices=1) if is_local else case
            # The lease gives a build its GPU, and keeps it from disturbing another run's timings.
            with self.lease(owner, alone=False, seconds=build.timeout) as held:
                commands = launched(_placed(commands, place, held, {}), self.plan, owner, held, ())
                execution = self.execute(commands, folder, held, build.timeout)
                execution = replace(execution, placing=placing_of(held, {}))
            if not execution.ended_well:
                raise BuildError(build.name, execution)

        return cache.ensure(build, fill, self.check_stop)

    def attempt(
        self,
        case: AnyCase,
        builds: Sequence[Path],
        on_start: Callable[[], None] = lambda: None,
        held: Lease | None = None,
        parent: Path | None = None,
    ) -> Execution:
        """One execution of a case's commands.

        Args:
            case: One of the plan's cases.
            builds: The folders of its builds.
            on_start: Called once it has its devices.
            held: A lease from `lease` that the caller holds; by default, it takes its own.
                Only then are the devices watched: builds that take turns share any disturbance.
            parent: Where its folder is made, relative to `folder`; by default, under cases/.
        """
        if case.slurm:
            on_start()  # Slurm decides on the order, so the next case may join the queue
        with (
            nullcontext(held) if held else self.lease(case, seconds=case.timeout) as leased,
            shared_folder() if case.slurm else _local_folder() as temp,
        ):
            on_start()
            folder = self._next_folder(parent or Path("cases", safe_name(case.id)))
            nodes = leased.nodes if isinstance(leased, Allocation) else ()
            workspace = Workspace(folder, Path(temp), builds, leased.devices, nodes)
            commands = load_suite(case.suite).command(case, workspace)
            env = dict(case.env)
            if case.has_rows:
                env = {name: value.replace("{output}", str(folder)) for name, value in env.items()}
            commands = _placed(commands, folder, leased, env)
            if installation := self.plan.installation:
                installation.kernels.mkdir(parents=True, exist_ok=True)
                commands = [installation.fill_command(command) for command in commands]
            commands = launched(commands, self.plan, case, leased, [folder, Path(temp)])
            versions = self._tool_versions(case, leased, folder)
            with DeviceWatch(()) if held else watch_of(leased, Path(temp), self.stop) as watch:
                made = self.execute(commands, folder, leased, case.timeout, case.must_not_match)
            telemetry = as_seen_from_here(watch.telemetry, self.plan, case)
            return replace(made, telemetry=telemetry, placing=placing_of(leased, versions))

    def lease(
        self, case: AnyCase, *, alone: bool = True, seconds: float | None = None
    ) -> AbstractContextManager[Lease]:
        """Holds the devices that a case needs, and with `alone` those that it keeps idle.

        Under Slurm it holds a job, whose time limit follows from `seconds` if those are given.
        """
        if case.slurm:
            return job_for(self.plan, case, seconds, self.stop, partial(self.on_wait, case.id))
        candidates = self.plan.devices_for(case)
        return lease(
            candidates,
            case.devices,
            self.plan.config.device_wait,
            self.stop,
            preferred=self.placement.get(case.id, ()),
            idle=self.plan.kept_idle_for(case) if alone else (),
            purpose=f"{case.id} in {self.folder}",
            on_wait=lambda holders: self.on_wait(case.id, holders),
        )

    def execute(
        self,
        commands: Sequence[process.Command],
        folder: Path,
        held: Lease,
        timeout: float,
        must_not_match: Sequence[str] = (),
    ) -> Execution:
        """Run commands as they are, under a lease, with their log in `folder`."""
        started, clock = datetime.now(UTC), time.monotonic()
        output = run_logged(
            commands,
            folder,
            held,
            timeout=timeout,
            log_limit=self.plan.config.log_limit_mb * MIB,
            stop=self.stop,
            must_not_match=must_not_match,
        )
        return Execution(output, started, time.monotonic() - clock, timeout, commands)

    def folder_for(self, build: cache.Build) -> Path:
        """A new folder for the log of one attempt at a build."""
        return self._next_folder(Path("builds", safe_name(f"{build.name}-{build.key}")))

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise process.StoppedError

    def _tool_versions(self, case: AnyCase, held: Lease, folder: Path) -> dict[str, str]:
        """Those of a case in an image or on nodes; the run's environment has the others'."""
        if not (case.container or case.slurm):
            return {}
        places = [device.id for device in held.devices]
        key = repr((load_suite(case.suite).probes(case), case.container, places))
        if key not in self._versions:
            self._versions[key] = tool_versions(self.plan, case, held, folder)
        return self._versions[key]

    def _next_folder(self, parent: Path) -> Path:
        numbers = self._numbers.setdefault(parent, itertools.count(1))
        (self.folder / parent).mkdir(parents=True, exist_ok=True)
        while True:
            with suppress(FileExistsError):  # an earlier runner's
                (folder := self.folder / parent / f"attempt-{next(numbers)}").mkdir()
                return folder


def _local_folder() -> AbstractContextManager[str]:
    return tempfile.TemporaryDirectory(prefix="nightbench-", ignore_cleanup_errors=True)


def _placed(
    commands: Sequence[process.Command], folder: Path, held: Lease, env: Mapping[str, str]
) -> list[process.Command]:
    """The commands with their folder and variables. No `env` can reach an unlocked device."""
    visible = isolation(held.devices)  # which `Srun` leaves to Slurm
    return [replace(c, cwd=c.cwd or folder, env={**c.env, **env, **visible}) for c in commands]
