"""Steps replayed as graphs, on a double of CUDA's."""

import itertools

import pytest
import torch

from nightbench.encdec import Adapters, ExecutorConfig, graphs
from nightbench.encdec.layers import Half
from tests.doubles import cuda_graph
from tests.support.models import TIMEOUT, lasting, prompts, tokens

# A capture copies the cache, to undo its writes.
SMALL = {"kernel": "torch", "max_batch_size": 4, "max_kv_cache_bytes": 2 << 20}


@pytest.fixture
def made(monkeypatch):
    return cuda_graph.install(monkeypatch)


@pytest.mark.parametrize(("family", "beam"), [("t5", 1), ("bart", 2)])
def test_graphs_give_the_plain_results_as_requests_come_and_go(zoo, start, made, family, beam):
    folder = zoo.engine(family, adapters=Adapters(4, size=10))
    requests = [
        lasting(steps, ids, beam_width=beam, language=steps % 4, return_log_probs=True)
        for steps, ids in zip((3, 17, 6, 12, 4, 9), prompts(6), strict=True)
    ]
    plain, executor = start(folder, cuda_graphs=False, **SMALL), start(folder, **SMALL)
    expected = plain.generate(requests, TIMEOUT)
    assert (plain.graph_reason, made) == ("cuda_graphs is off", [])
    results = executor.generate(requests, TIMEOUT)
    assert tokens(results) == tokens(expected)
    torch.testing.assert_close(
        *([r.log_probs for r in each] for each in (results, expected)), atol=1e-4, rtol=1e-4
    )
    assert executor.graph_reason is None
    assert len(made) == 2 + beam  # for 4, 2 and 1 requests; with beams, for the first step too
    assert executor.replayed_steps >= 17 - 2 * len(made)
    assert len({graph.pool() for graph in made}) == 1


def waits(monkeypatch):
    finish = Half.finish
    monkeypatch.setattr(Half, "finish", lambda self, x: (x.sum().item(), finish(self, x))[1])


def freezes_a_token(monkeypatch):
    """The embedding comes from a tensor that the next step replaces, as a Python value would."""
    embed, kept = Half.embed, {}

    def stale(self, *inputs):
        if cuda_graph.Stream.current is None:
            kept["hidden"] = embed(self, *inputs)
        return kept["hidden"].clone()

    monkeypatch.setattr(Half, "embed", stale)


def stores_nothing(monkeypatch):
    replay = cuda_graph.Graph.replay

    def without_stores(self):
        self.nodes = [node for node in self.nodes if "index_copy" not in str(node[0])]
        replay(self)

    monkeypatch.setattr(cuda_graph.Graph, "replay", without_stores)


def is_empty(monkeypatch):
    monkeypatch.setattr(cuda_graph.Graph, "replay", lambda self: None)


def lacks_memory(monkeypatch):
    def fail(self, **options):
        raise torch.OutOfMemoryError("CUDA out of memory.\nSee the documentation")

    monkeypatch.setattr(cuda_graph.Graph, "capture_begin", fail)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (waits, "operation not permitted when stream is capturing"),
        (lacks_memory, "could not be captured and replayed: CUDA out of memory."),
        *zip(
            (freezes_a_token, stores_nothing, is_empty),
            itertools.repeat("differed from the plain step's"),
        ),
    ],
)
def test_a_graph_that_fails_changes_no_token_and_says_why(start, made, monkeypatch, fault, reason):
    expected = start(cuda_graphs=False, **SMALL).generate([lasting(6)], TIMEOUT)
    fault(monkeypatch)
    executor = start(**SMALL)
    assert tokens(executor.generate([lasting(6)], TIMEOUT)) == tokens(expected)
    assert executor.graph_reason.endswith(reason)
    assert (executor.replayed_steps, cuda_graph.Stream.current) == (0, None)
    assert len(made) == 1 + (fault in (waits, lacks_memory))  # one more frees the generator
    assert not cuda_graph.Graph.holds_generator


def test_executors_capture_on_one_stream_since_each_costs_a_workspace(start, made, monkeypatch):
    locked = []
    monkeypatch.setattr(
        cuda_graph.Stream, "wait_stream", lambda *_: locked.append(graphs._CAPTURING.locked())
    )
    for _ in range(2):
        start(**SMALL).generate([lasting(3)], TIMEOUT)
    first, second = made
    assert first.stream is second.stream
    assert locked == [True, True]


def test_a_graph_goes_with_its_buffer_and_when_there_are_too_many(start, made, monkeypatch):
    monkeypatch.setattr(graphs, "_MOST_GRAPHS", 1)
    executor = start(**SMALL)
    first = tokens(executor.generate([lasting(4)], TIMEOUT))
    staging = executor._runtime.runner._staging
    staging.buffer = staging.buffer[:8]  # the next upload outgrows it
    assert (tokens(executor.generate([lasting(4)], TIMEOUT)), len(made)) == (first, 2)
    executor.generate([lasting(1)] * 2, TIMEOUT)
    assert (tokens(executor.generate([lasting(4)], TIMEOUT)), len(made)) == (first, 4)
    assert (executor.graph_reason, executor.replayed_steps) == (None, 6)


def test_only_one_gpu_gets_graphs():
    config, gpu = ExecutorConfig(), torch.device("cuda", 0)
    assert graphs.graph_obstacle(config, gpu, 1) is None
    assert "dead rank" in graphs.graph_obstacle(config, gpu, 2)
    assert "for GPUs" in graphs.graph_obstacle(config, torch.device("cpu"), 1)
