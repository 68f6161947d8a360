"""Running a command as a step of a Slurm job. Run as a program, it ends a step by its name."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nightbench.config.launch import SlurmSettings
from nightbench.devices.visibility import SELECTORS
from nightbench.launchers.base import unique_name
from nightbench.launchers.nodes import Node
from nightbench.launchers.slurm import PATIENCE, SlurmJob
from nightbench.process import Command, capture

# srun reads its variables as options. These would give a step the shape of the whole job, or of
# the step that nightbench itself runs in.
_SHAPE = re.compile(
    r"SLURM_(NTASKS|NPROCS|NNODES|TASKS_PER|CPUS_PER_TASK|GPUS|TRES_|DISTRIBUTION|CPU_BIND"
    r"|MEM_BIND|STEP|PROCID|LOCALID|GTIDS)|SRUN_CPUS_PER_TASK"
)
_RANK = re.compile(r"PMIX?_(?!MCA_)")  # of the step that nightbench runs in


@dataclass(frozen=True)
class Srun:
    """A launcher that starts a command on a job's nodes, as often as its `place` says."""

    job: SlurmJob
    settings: SlurmSettings
    nodes: Sequence[Node] = ()  # the job's, once they are known

    def wrap(self, command: Command, name: str | None = None) -> Command:
        """The command as a step, which has the `name` if one is given."""
        inherited = {**os.environ, **self.job.variables}
        # Slurm says which GPUs a task sees, and neither the worker nor a config does.
        env = {**self.job.variables, **command.env, **dict.fromkeys(SELECTORS)}
        env |= {f"APPTAINERENV_{name}": None for name in SELECTORS}
        env |= {name: None for name in inherited if _RANK.match(name)}
        if command.place != "tasks" or self.job.is_borrowed:
            env |= {name: None for name in inherited if _SHAPE.match(name)}
        if command.place == "worker":
            return replace(command, env=env | {"SLURM_OVERLAP": "1"} | self._slots(inherited))
        if command.place == "tasks" and self.nodes:  # where torch's ranks expect to meet
            env.setdefault("MASTER_ADDR", self.nodes[0].address)
            env.setdefault("MASTER_PORT", str(self.nodes[0].port))
        name = name or unique_name()
        argv = ["srun", f"--jobid={self.job.id}", f"--job-name={name}", "--export=ALL", "--overlap"]
        argv += ["--kill-on-bad-exit=1", "--quiet", *self._shape(command)]
        argv += [f"--chdir={command.cwd}"] if command.cwd else []
        # A step outlives an srun that is killed, and the job may be meant to go on.
        cleanup = Command.module(__name__, self.job.id, name).words
        return replace(command, argv=[*argv, "--", *command.argv], env=env, cleanup=cleanup)

    def _shape(self, command: Command) -> list[str]:
        count = 1 if command.place == "once" else self.settings.nodes
        # In a larger job, every step must be on the nodes that were described.
        names = [f"--nodelist={','.join(n.name for n in self.nodes[:count])}"] if self.nodes else []
        if command.place != "tasks":
            return [
                f"--nodes={count}",
                f"--ntasks={count}",
                "--ntasks-per-node=1",
                "--whole",
                *names,
            ]
        if not self.job.is_borrowed:  # the job's variables carry its options, but for this one
            cores = self.job.variables.get("SLURM_CPUS_PER_TASK")
            return [*([f"--cpus-per-task={cores}"] if cores else []), *self.settings.srun_args]
        # For a step, --exclusive would mean one core a task.
        options = [word for word in self.settings.args if not word.startswith("--exclusive")]
        return [*options, f"--nodes={count}", *names, *self.settings.srun_args]

    def _slots(self, inherited: dict[str, str]) -> dict[str, str | None]:
        """What mpirun reads to learn of the job's nodes, which a step of our own has narrowed."""
        nodes = inherited.get("SLURM_JOB_NUM_NODES", "1")
        slots = inherited.get("SLURM_JOB_CPUS_PER_NODE", f"1(x{nodes})")
        return {
            "SLURM_TASKS_PER_NODE": slots,
            "SLURM_NODELIST": inherited.get("SLURM_JOB_NODELIST"),
        }


def signal_step(job: str, name: str, signal: str) -> None:
    """Send a signal to the step of a job that has this name, if it still runs."""
    steps = capture(
        Command(["squeue", "--noheader", "--steps", "-j", job, "-o", "%i %j"]), PATIENCE
    )
    for step in re.findall(rf"^(\d+\.\d+) {re.escape(name)}$", steps[1], re.MULTILINE):
        capture(Command(["scancel", f"--signal={signal}", step]), PATIENCE)


if __name__ == "__main__":
    signal_step(sys.argv[1], sys.argv[2], "KILL")
