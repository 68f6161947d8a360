"""`torch.cuda.CUDAGraph` and streams on a CPU, with the limits of torch's CUDAGraph.cpp.

A capture computes nothing, and must be on a stream of its own. A wait or an upload inside it is an
error, after which ending it is one too, and the random generator stays held. A replay runs no
Python: it repeats the captured operations with their captured arguments, on the captured tensors.
"""

from contextlib import ExitStack, contextmanager
from functools import cache
from typing import ClassVar

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tests.support.operations import UPLOAD, WAITING_FUNCTIONS, WAITING_OPERATIONS, is_view


class Stream:
    current = None  # the default stream

    def __init__(self, device=None):
        pass

    def wait_stream(self, other):
        pass

    def synchronize(self):
        pass


@contextmanager
def on_stream(stream):
    Stream.current = stream
    try:
        yield
    finally:
        Stream.current = None


class _Recorder(TorchDispatchMode):
    def __init__(self, graph):
        super().__init__()
        self.graph = graph

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        graph, kwargs = self.graph, kwargs or {}
        if operation.overloadpacket.__name__ in {*WAITING_OPERATIONS, UPLOAD}:
            graph.invalidate()
        if operation._schema.is_mutable:
            target = kwargs.get("out", args[0])
            graph.undo.append((target, target.clone()))
        result = operation(*args, **kwargs)
        if not is_view(operation):
            made = [] if operation._schema.is_mutable else tree_leaves(result)
            graph.nodes.append((operation, args, kwargs, made))
        return result


class _Guard(TorchFunctionMode):
    def __init__(self, graph):
        super().__init__()
        self.graph = graph

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if getattr(function, "__name__", "") in WAITING_FUNCTIONS:
            self.graph.invalidate()
        return function(*args, **(kwargs or {}))


class Graph:
    made: ClassVar[list] = []
    holds_generator = False

    def __init__(self):
        self.nodes, self.undo, self.modes = [], [], ExitStack()
        self.valid, self.ready = True, False
        self.made.append(self)

    def invalidate(self):
        self.valid = False
        raise RuntimeError("CUDA error: operation not permitted when stream is capturing")

    def capture_begin(self, pool=None, capture_error_mode="global"):
        if Stream.current is None:
            raise RuntimeError("CUDA graphs must be captured on a non-default stream.")
        self._pool, self.stream, Graph.holds_generator = pool or id(self), Stream.current, True
        self.modes.enter_context(_Guard(self))
        self.modes.enter_context(_Recorder(self))

    def capture_end(self):
        self.modes.close()
        for target, before in reversed(self.undo):
            target.copy_(before)
        self.undo = []
        for *_, made in self.nodes:
            for tensor in made:
                tensor.zero_()
        if not self.valid:
            raise RuntimeError("operation failed due to a previous error during capture")
        self.ready, Graph.holds_generator = True, False

    def pool(self):
        self._require_capture("pool()")
        return self._pool

    def replay(self):
        self._require_capture("replay")
        for operation, args, kwargs, made in self.nodes:
            for old, new in zip(made, tree_leaves(operation(*args, **kwargs)), strict=False):
                old.copy_(new)

    def _require_capture(self, call):
        if not self.ready:
            raise RuntimeError(f"Called CUDAGraph::{call} without a preceding successful capture.")


def install(monkeypatch):
    """Let the torch path take the CPU for a GPU with graphs. Returns the list of graphs made."""
    from nightbench.encdec import graphs, torch_runner

    def obstacle(config, device, ranks):
        return graphs.graph_obstacle(config, torch.device("cuda"), ranks)

    monkeypatch.setattr(torch_runner, "graph_obstacle", obstacle)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "Stream", Stream)
    monkeypatch.setattr(torch.cuda, "stream", on_stream)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: Stream.current)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(graphs, "_capture_stream", cache(graphs._capture_stream.__wrapped__))
    monkeypatch.setattr(Graph, "made", [])
    monkeypatch.setattr(Graph, "holds_generator", False)
    return Graph.made
