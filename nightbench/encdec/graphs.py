"""Decoder steps as CUDA graphs, each held to the plain step before it is trusted."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from nightbench.encdec.api import ExecutorConfig

_MOST_GRAPHS = 256  # beyond it, the one that was used least lately goes
# At its capture, and on the next step's inputs, which show a value that the capture has frozen.
_CHECKS = 2
_CAPTURING = threading.Lock()  # torch allows a process one capture at a time


def graph_obstacle(config: ExecutorConfig, device: torch.device, ranks: int) -> str | None:
    """Why steps cannot be replayed as graphs; None if they can."""
    if device.type != "cuda":
        return "graphs are for GPUs"
    if not config.cuda_graphs:
        return "cuda_graphs is off"
    if ranks > 1:
        return "the host watches each step's collectives for a dead rank, which a graph cannot"
    return None


@dataclass
class _Graph:
    captured: torch.cuda.CUDAGraph
    output: Tensor
    checks: int = 0


class StepGraphs:
    """A graph for each shape of step, until one fails: from then on all steps are plain.

    Attributes:
        reason: Why steps are not replayed; None while they are.
        replays: The steps that a graph has run alone, after its checks.
    """

    def __init__(self, reason: str | None) -> None:
        self.reason = reason
        self.replays = 0
        self._graphs: OrderedDict[Hashable, _Graph] = OrderedDict()

    def clear(self) -> None:
        self._graphs.clear()

    def run(
        self,
        shape: Hashable,
        step: Callable[[], Tensor],
        read: Callable[[Tensor], NDArray[np.float64]],
        spoil: Callable[[], object],
    ) -> NDArray[np.float64]:
        """`read(step())`, by a graph if there can be one.

        Args:
            shape: Equal for calls whose `step` runs the same operations on the same addresses.
            step: The work. It never waits for the device, and doing it twice changes nothing.
            read: Brings its output to the host.
            spoil: Overwrites what the step stores, so that a replay has to store it again.
        """
        if self.reason:
            return read(step())
        if graph := self._graphs.get(shape):
            self._graphs.move_to_end(shape)
            if graph.checks >= _CHECKS:
                graph.captured.replay()
                self.replays += 1
                return read(graph.output)
        expected = read(step())
        try:
            graph = graph or self._capture(shape, step)
            spoil()
            graph.output.fill_(torch.nan)
            graph.captured.replay()
            if np.array_equal(read(graph.output), expected, equal_nan=True):
                graph.checks += 1
                return expected
            self.reason = "a graph's result differed from the plain step's"
        except RuntimeError as error:
            # Ending a capture that has failed fails too, with less to say.
            first = error.__context__ or error
            cause = str(first).strip().partition("\n")[0] or type(first).__name__
            self.reason = f"a step could not be captured and replayed: {cause}"
        self.clear()
        return read(step())  # mends whatever the graph wrote

    def _capture(self, shape: Hashable, step: Callable[[], Tensor]) -> _Graph:
        # One graph runs at a time and is read at once, so they can all share their memory.
        other = next(iter(self._graphs.values()), None)
        stream, usual = _capture_stream(torch.cuda.current_device()), torch.cuda.current_stream()
        # Not `torch.cuda.graph`: it empties the allocator's cache for each capture, and stays on
        # its own stream after one that fails.
        with _CAPTURING, torch.cuda.stream(stream):
            stream.wait_stream(usual)  # under the lock, or it could spoil another's capture
            trial = step()  # cuBLAS sets up each stream at its first use, outside a capture
            stream.synchronize()
            try:
                graph = _record(step, other.captured.pool() if other else None)
            except RuntimeError:
                # torch holds the GPU's random generator until a capture ends well.
                with suppress(RuntimeError):
                    _record(trial.clone, None)
                raise
        self._graphs[shape] = graph
        if len(self._graphs) > _MOST_GRAPHS:
            self._graphs.popitem(last=False)
        return graph


@cache
def _capture_stream(device: int) -> torch.cuda.Stream:
    """The default stream cannot be captured, and cuBLAS keeps a workspace for each other one."""
    return torch.cuda.Stream(device)  # type: ignore[no-untyped-call]


def _record(step: Callable[[], Tensor], pool: Any) -> _Graph:
    captured = torch.cuda.CUDAGraph()
    # In the default mode, what the caller's threads do on the GPU meanwhile would fail.
    captured.capture_begin(pool=pool, capture_error_mode="thread_local")
    try:
        output = step()
    finally:
        captured.capture_end()
    return _Graph(captured, output)
