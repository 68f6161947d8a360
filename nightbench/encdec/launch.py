"""Bring the ranks together: those of a launcher, or workers that rank 0 starts itself."""

import dataclasses
import functools
import itertools
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import torch
from torch._C._distributed_c10d import FileStore, PrefixStore, Store
from torch.distributed.rendezvous import rendezvous

from nightbench.encdec.api import ExecutorConfig
from nightbench.encdec.engine import Engine
from nightbench.encdec.errors import EngineError, ExecutorError
from nightbench.errors import InputError
from nightbench.process import Child, Command

STARTUP_TIMEOUT = 300.0  # at least this many seconds for a rank to import torch and load
_EXIT_TIMEOUT = 10.0
_GRACE = 0.2  # a rank has nothing to save
_STDERR = 2
_POLL = 0.02


def launcher_rank(tp_size: int) -> tuple[int, int] | None:
    """This process's rank and its rank on this host, if torchrun or the like started it."""
    if tp_size == 1 or "RANK" not in os.environ:
        return None
    try:
        rank, size = int(os.environ["RANK"]), int(os.environ.get("WORLD_SIZE", 1))
        local_rank = int(os.environ.get("LOCAL_RANK", rank))
    except ValueError as error:
        raise InputError(f"RANK, LOCAL_RANK and WORLD_SIZE must be numbers: {error}") from None
    if size == 1:
        return None
    if size != tp_size:
        raise InputError(f"the launcher started {size} ranks, but the engine has {tp_size}")
    return rank, local_rank


def launcher_store() -> Store:
    """A part of the launcher's store that no earlier executor, or earlier attempt, has used."""
    store, serial = _rendezvous()
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return PrefixStore(f"nightbench/{attempt}/{next(serial)}", store)


@functools.cache
def _rendezvous() -> tuple[Store, Iterator[int]]:
    try:
        store, _, _ = next(rendezvous("env://", timeout=timedelta(seconds=STARTUP_TIMEOUT)))
    except ValueError as error:
        raise InputError(f"RANK is set, but not all that a launcher sets: {error}") from None
    return store, itertools.count()


def choose_device(name: str, tp_size: int, local_rank: int) -> torch.device:
    gpus = torch.cuda.device_count()
    if name == "auto":
        name = "cuda" if gpus else "cpu"
    kind, colon, first = str(name).partition(":")
    if kind not in ("cpu", "cuda") or (colon and not first.isdecimal()):
        raise InputError(f"unknown device {name!r}; expected auto, cpu, cuda or cuda:N (ROCm too)")
    if kind == "cpu":
        return torch.device("cpu")
    index = int(first or 0) + local_rank
    if index >= gpus:
        raise InputError(
            f"an engine of {tp_size} rank(s) needs GPU {index}, but {gpus} GPU(s) are visible"
        )
    return torch.device("cuda", index)


class Workers:
    """Ranks 1 and up, as child processes. They end when this process does."""

    def __init__(self, engine: Engine, config: ExecutorConfig) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="nightbench-ranks-")
        path = str(Path(self._folder.name) / "store")
        self.store = FileStore(path, -1)
        self.pids: list[int] = []
        self._timeout = max(config.rank_timeout, STARTUP_TIMEOUT)
        self._running: dict[int, Child] = {}
        self._ended: dict[int, Child] = {}
        arguments = (engine.folder, json.dumps(dataclasses.asdict(config)), path)
        # A worker must import the very modules that this process did.
        env = {"PYTHONPATH": os.pathsep.join(entry or "." for entry in sys.path)}
        for rank in range(1, engine.tp_size):
            command = Command.module("nightbench.encdec.worker", *arguments, str(rank), env=env)
            self._running[rank] = Child(command, _STDERR, _GRACE)

    def await_loaded(self) -> None:
        deadline = time.monotonic() + self._timeout
        for rank in list(self._running):
            while not self.store.check([f"loaded/{rank}"]):
                if deaths := self.deaths(patience=0):
                    raise ExecutorError(deaths)
                if time.monotonic() > deadline:
                    raise ExecutorError(f"rank {rank} did not start in {self._timeout:g} s")
                time.sleep(_POLL)
            report = json.loads(self.store.get(f"loaded/{rank}"))
            if "error" in report:
                raise EngineError(report["error"])
            self.pids.append(report["pid"])

    def deaths(self, patience: float = 3.0) -> str:
        """Which ranks have ended, and how. A socket closes a moment before its process is gone."""
        deadline = time.monotonic() + patience
        while True:
            self._reap()
            codes = {rank: child.exit_code for rank, child in self._ended.items()}
            killed = [f"rank {r} died of signal {-c}" for r, c in codes.items() if c and c < 0]
            if killed or time.monotonic() >= deadline:
                failed = [
                    f"rank {rank} {child.start_error or f'exited with status {child.exit_code}'}"
                    for rank, child in self._ended.items()
                    if child.exit_code != 0
                ]
                return ", ".join(killed or failed)
            time.sleep(_POLL)

    def close(self, *, told_to_stop: bool) -> None:
        deadline = time.monotonic() + _EXIT_TIMEOUT
        while told_to_stop and self._running and time.monotonic() < deadline:
            time.sleep(_POLL)
            self._reap()
        self._reap(everyone=True)
        self._folder.cleanup()

    def _reap(self, *, everyone: bool = False) -> None:
        for rank, child in list(self._running.items()):
            if everyone or not child.running:
                child.end()
                self._ended[rank] = self._running.pop(rank)
