"""What only a real GPU can show: its fused attention, its graphs and its waits."""

import warnings

import pytest
import torch

from nightbench import encdec
from nightbench.encdec.layers import Half
from nightbench.encdec.ranks import RankGroup
from tests.support.models import TIMEOUT, lasting, make_model, prompts, reference, tokens

pytestmark = pytest.mark.usefixtures("gpu")

# Heads of 64 values. Those of the other tests' models are too odd for the fused kernels.
WIDE = {
    "t5": {"d_model": 128, "d_kv": 64},
    "bart": {"d_model": 256, "decoder_attention_heads": 4, "max_position_embeddings": 160},
}


@pytest.fixture(scope="module", params=WIDE)
def wide(request, tmp_path_factory):
    model = make_model(request.param, **WIDE[request.param])
    folder = tmp_path_factory.mktemp("wide")
    model.save_pretrained(folder)
    return model, folder


def test_graphs_give_the_tokens_of_transformers_as_requests_come_and_go(zoo, start, wide, tmp_path):
    model, folder = wide
    requests = [
        lasting(steps, ids, beam_width=1 + steps % 3)
        for steps, ids in zip([3, 70, 7, 12, 5, 41] * 3, prompts(18, longest=90), strict=True)
    ]
    executor = start(zoo.build(folder, tmp_path), max_batch_size=7)
    expected = [
        reference(
            model,
            r.input_ids,
            max_new_tokens=r.max_new_tokens,
            min_length=r.min_length,
            beam_width=r.beam_width,
        )
        for r in requests
    ]
    for _ in range(3):
        assert tokens(executor.generate(requests, TIMEOUT)) == expected
    assert executor.graph_reason is None
    assert executor.replayed_steps > executor.stats().steps / 2


@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.02), ("bfloat16", 0.15)])
def test_half_precision_replays_graphs_and_stays_close(
    zoo, start, wide, tmp_path, dtype, tolerance
):
    model, folder = wide
    executor = start(zoo.build(folder, tmp_path, dtype=dtype))
    requests = [lasting(9, ids, return_log_probs=True) for ids in prompts(5)]
    for request, result in zip(requests, executor.generate(requests, TIMEOUT), strict=True):
        output = torch.tensor(result.token_ids)
        with torch.no_grad():
            logits = model(
                torch.tensor([request.input_ids]), decoder_input_ids=output[:, :-1]
            ).logits
        chosen = logits[0].log_softmax(1).gather(1, output[:, 1:].T)[:, 0]
        assert (torch.tensor(result.log_probs[0]) - chosen).abs().max() < tolerance * logits.std()
    assert (executor.graph_reason, executor.replayed_steps) == (None, 7)


@pytest.mark.parametrize("graphs", [True, False])
@pytest.mark.parametrize("beam", [1, 2])
def test_cuda_counts_one_wait_a_step(start, graphs, beam):
    executor, requests = start(cuda_graphs=graphs), [lasting(12, beam_width=beam)] * 3
    for _ in range(3):  # which capture and check the graphs
        executor.generate(requests, TIMEOUT)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            executor.generate(requests, TIMEOUT)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(each.message) for each in caught) == 12


def test_a_capture_that_fails_changes_no_token_and_spoils_nothing_after_it(start, monkeypatch):
    expected = tokens(start(cuda_graphs=False).generate([lasting(6)], TIMEOUT))
    with monkeypatch.context() as patch:
        finish = Half.finish
        patch.setattr(Half, "finish", lambda self, x: (x.sum().item(), finish(self, x))[1])
        failed = start()
        assert tokens(failed.generate([lasting(6)], TIMEOUT)) == expected
    assert "could not be captured" in failed.graph_reason
    assert torch.rand(4, device="cuda").sum() > 0  # a capture takes hold of the generator
    later = start()
    assert tokens(later.generate([lasting(6)], TIMEOUT)) == expected
    assert (later.graph_reason, later.replayed_steps) == (None, 4)


def test_a_caller_may_use_the_gpu_while_graphs_are_captured(start):
    executor = start()
    expected = tokens(start(cuda_graphs=False).generate([lasting(40)], TIMEOUT))
    own = torch.Generator("cuda")  # torch lets nobody use the default one during a capture
    request = executor.enqueue(lasting(40))
    while executor.replayed_steps == 0 and executor.graph_reason is None:
        assert torch.rand(64, 64, device="cuda", generator=own).square().sum() > 0
    assert tokens([list(executor.stream(request, TIMEOUT))[-1].result]) == expected
    assert executor.graph_reason is None


def test_executors_give_their_memory_back(zoo):
    held = []
    for _ in range(4):
        with encdec.Executor(zoo.engine("t5")) as executor:
            executor.generate([lasting(6)], TIMEOUT)
        held.append(torch.cuda.memory_allocated())
    assert held[1:] == held[:-1]


def test_a_group_of_one_rank_gets_through_nccl():
    store, device = torch.distributed.HashStore(), torch.device("cuda", 0)
    group, values = RankGroup(device, store, 0, 1, 60, loopback=True), torch.rand(3, 5).to(device)
    try:
        assert torch.equal(group.all_gather(group.all_reduce(values.clone())), values)
        group.drain()
    finally:
        group.close()
