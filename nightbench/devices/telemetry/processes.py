"""The host's processes, and which of them are nightbench's own."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nightbench.devices.holders import command_line
from nightbench.records.telemetry import Neighbour
from nightbench.util.files import read_value
from nightbench.util.text import printable

MOST_NAMED = 3

_GUARD = "nightbench/process/guard.py"
_STEP_DAEMON = re.compile(r"slurmstepd: \[(\d+)\.")  # its title names the job and the step
_HOST_NAMESPACE = "pid:[4026531836]"  # the kernel's fixed number for the first one


class ProcessStat(NamedTuple):
    """What /proc says of one process."""

    parent: int
    ticks: int  # of CPU time, with that of the children that it has reaped
    own_ticks: int
    is_guard: bool
    core: int = 0  # on which it last ran
    job: str | None = None  # if it is the daemon of one of that Slurm job's steps

    def starts_ours(self, job: str | None) -> bool:
        return self.is_guard or (job is not None and self.job == job)


def stat_of(pid: int) -> ProcessStat | None:
    """None if the process has ended, or is hidden."""
    with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb", 0) as file:  # noqa: PTH123
        name, _, rest = file.read(1024).rpartition(b")")
        fields = rest.split()
        user, system, *reaped = map(int, (fields[11], fields[12], fields[13], fields[14]))
        leads_session = int(fields[3]) == pid
        may_start = leads_session or name.endswith(b"(slurmstepd")
        title = (may_start and read_value(Path(f"/proc/{pid}/cmdline"))) or ""
        step, ticks = _STEP_DAEMON.match(title), user + system
        parent, core, job = int(fields[1]), int(fields[36]), step[1] if step else None
        return ProcessStat(parent, ticks + sum(reaped), ticks, _GUARD in title, core, job)
    return None


def all_processes() -> dict[int, ProcessStat]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdecimal())  # noqa: PTH208
    return {pid: stat for pid in pids if (stat := stat_of(pid))}


def own_among(processes: Mapping[int, ProcessStat], job: str | None = None) -> set[int]:
    """This process, every guard with all below it, and those that started the guards.

    That takes in the cases in other slots, and the embedded Prefect server. The daemons of a
    Slurm `job` count as guards.
    """
    children: dict[int, list[int]] = {}
    for pid, stat in processes.items():
        children.setdefault(stat.parent, []).append(pid)
    guarded = [pid for pid, stat in processes.items() if stat.starts_ours(job)]
    starters = {processes[pid].parent for pid in guarded}
    for pid in guarded:
        guarded += children.pop(pid, [])
    return {os.getpid(), *starters, *guarded}


def is_foreign(pid: int, job: str | None = None) -> bool:
    """Whether a process, as a GPU's driver numbers it, is known not to be nightbench's."""
    if pid == os.getpid() or not sees_host_pids() or not (stat := stat_of(pid)):
        return False
    while stat and not stat.starts_ours(job):
        if not stat.parent:
            return True
        stat = stat_of(stat.parent)
    return False


def sees_host_pids() -> bool:
    """False in a container, where a driver's process ids may name other processes than ours do."""
    return str(Path("/proc/self/ns/pid").readlink()) == _HOST_NAMESPACE


def neighbour(pid: int) -> Neighbour:
    return Neighbour(pid=pid, command=printable(command_line(pid)) or None)
