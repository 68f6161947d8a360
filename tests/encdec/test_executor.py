"""Scheduling, the cache budget, and what a caller sees when things go wrong."""

import copy
import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from nightbench.encdec import (
    Adapters,
    Executor,
    ExecutorConfig,
    ExecutorError,
    Request,
    ResponseTimeout,
)
from nightbench.encdec.kv_cache import SlotPool
from nightbench.encdec.scheduler import Scheduler
from nightbench.errors import InputError
from tests.support.models import FAMILIES, TIMEOUT, VOCAB, lasting, prompts, tokens

SLOT_BYTES = 2 * 3 * 4 * 19 * 4  # keys and values, layers, heads, head size, float32


def final(executor, request_id):
    return list(executor.stream(request_id, TIMEOUT))[-1]


def test_requests_join_and_leave_between_steps(start, gate, kernel):
    executor = start(kernel=kernel)
    long = executor.enqueue(lasting(12))
    gate.step(3)
    short = executor.enqueue(lasting(2, [9, 8]))
    gate.step(2)
    joined = executor.await_responses(short, 0)[0].result
    assert (executor.stats().active, executor.stats().peak_active) == (1, 2)
    gate.open()
    assert tokens([final(executor, long).result, joined]) == tokens(
        executor.generate([lasting(12)]) + executor.generate([lasting(2, [9, 8])])
    )


def test_a_static_batch_ends_before_the_next_starts(start, gate):
    executor = start(batching="static")
    executor.enqueue_many([lasting(2), lasting(5)])
    gate.step()
    late = executor.enqueue(lasting(1))
    gate.step(4)
    assert (executor.stats().active, executor.stats().waiting) == (0, 1)
    gate.open()
    assert final(executor, late).result.finish_reasons == ["length"]


def test_a_greedy_stream_gives_each_token_once(start, kernel):
    executor = start(kernel=kernel)
    request = lasting(6, return_log_probs=True, return_generation_logits=True)
    (whole,) = executor.generate([request])
    request_id = executor.enqueue(dataclasses.replace(request, streaming=True))
    parts = [response.result for response in executor.stream(request_id, TIMEOUT)]
    assert [part.is_final for part in parts] == [False] * 5 + [True]
    assert [token for part in parts for token in part.token_ids[0]] == whole.token_ids[0]
    assert [value for part in parts for value in part.log_probs[0]] == whole.log_probs[0]
    assert torch.equal(
        torch.cat([p.generation_logits[0] for p in parts]), whole.generation_logits[0]
    )


def test_a_beam_stream_gives_whole_beams(start):
    executor = start()
    request_id = executor.enqueue(lasting(4, beam_width=2, streaming=True))
    parts = [response.result.token_ids for response in executor.stream(request_id, TIMEOUT)]
    assert [[len(beam) for beam in part] for part in parts] == [[2, 2], [3, 3], [4, 4], [5, 5]]
    assert parts[-1] == executor.generate([lasting(4, beam_width=2)])[0].token_ids


def test_cancel_a_running_and_a_waiting_request(start, gate):
    executor = start(max_batch_size=1)
    running, waiting, other = executor.enqueue_many([lasting(9)] * 3)
    gate.step(3)
    executor.cancel(running)
    executor.cancel(waiting)
    gate.open()
    results = [final(executor, each).result for each in (running, waiting, other)]
    assert [r.finish_reasons for r in results] == [["cancelled"], ["cancelled"], ["length"]]
    whole = results[2].token_ids[0]
    assert tokens(results[:2]) == [[whole[:4]], [whole[:1]]]
    assert executor.stats().self_kv_tokens_used == executor.stats().cross_kv_tokens_used == 0
    executor.cancel(other)


def test_awaiting_never_hangs(start, gate):
    executor = start()
    with pytest.raises(InputError, match="no request is outstanding"):
        executor.await_responses()
    request_id = executor.enqueue(lasting(2))
    with pytest.raises(ResponseTimeout, match=f"request {request_id} within 0.01 s"):
        executor.await_responses(request_id, 0.01)
    gate.open()
    assert [response.request_id for response in executor.await_responses()] == [request_id]
    with pytest.raises(InputError, match="is finished"):
        executor.await_responses(request_id)
    for call in (executor.await_responses, executor.cancel):
        with pytest.raises(InputError, match="unknown request id 99"):
            call(99)


BAD_REQUESTS = [
    (Request([]), "input_ids is empty"),
    (Request("hello"), "list of token ids, not str"),
    (Request([[3, 4]]), "input_ids[0] must be a whole number"),
    (Request([3, VOCAB]), "input_ids[1] must be a whole number from 0 to 66, not 67"),
    (Request([-1]), "input_ids[0]"),
    (Request([1.5]), "input_ids[0]"),
    (Request([3] * 513), "the input is too long: 513 tokens"),
    (Request([3], 512), "max_seq_len is 512"),
    (Request([3], 0), "max_new_tokens"),
    (Request([3], beam_width=9), "max_beam_width"),
    (Request([3], length_penalty=float("nan")), "length_penalty"),
    (Request([3], early_stopping="yes"), "early_stopping"),
    (Request([3], forced_bos_id=VOCAB), "forced_bos_id"),
    (Request([3], decoder_input_ids=[]), "decoder_input_ids is empty"),
    (Request([3], language=0), "no language adapters"),
    (Request([3], streaming="no"), "streaming must be True or False"),
    (Request([3], 80, no_repeat_ngram_size=1, min_length=80), "forbid every token"),
    ({"input_ids": [3]}, "expected a Request"),
]


def test_a_bad_request_disturbs_no_other(start, kernel):
    executor = start(kernel=kernel)
    good = lasting(5, np.array([5, 6, 7], dtype=np.int32))
    *bad, last = executor.enqueue_many([request for request, _ in BAD_REQUESTS] + [good])
    for request_id, (_, message) in zip(bad, BAD_REQUESTS, strict=True):
        (response,) = executor.await_responses(request_id, TIMEOUT)
        assert response.result is None
        assert message in response.error
    assert final(executor, last).result.token_ids == executor.generate([good])[0].token_ids
    with pytest.raises(ExecutorError, match="request 2 of 2: input_ids is empty"):
        executor.generate([good, Request([])])


def test_any_value_in_any_field_gets_a_response(start, kernel):
    executor = start(kernel=kernel)
    scalars = st.none() | st.booleans() | st.integers(-2, 9) | st.integers() | st.floats()
    values = scalars | st.text(max_size=2) | st.lists(scalars, max_size=3)
    names = st.sampled_from([field.name for field in dataclasses.fields(Request)])

    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(st.dictionaries(names, values, max_size=2))
    def check(changes):
        request = dataclasses.replace(Request([3, 4], 3, 2), **changes)
        response = final(executor, executor.enqueue(request))
        assert response.result or "stopped" not in response.error

    check()


@pytest.mark.parametrize(("language", "message"), [(None, "give a language"), (4, "0 to 3")])
def test_a_language_is_never_guessed(zoo, start, language, message):
    executor = start(zoo.engine("t5", adapters=Adapters(4, size=10)))
    assert message in final(executor, executor.enqueue(Request([3], language=language))).error


def test_overflow_in_one_request_spares_the_rest(zoo, start, tmp_path, kernel):
    model = copy.deepcopy(zoo.model("bart"))
    weight = model.model.shared.weight.detach().clone()
    weight[66] = 3e38
    model.model.encoder.embed_tokens.weight = torch.nn.Parameter(weight)
    model.save_pretrained(tmp_path / "model")
    executor = start(zoo.build(tmp_path / "model", tmp_path / "out"), kernel=kernel)
    bad, good = executor.enqueue_many([lasting(4, [66] * 9), lasting(4)])
    response = final(executor, bad)
    assert "not finite" in response.error
    assert response.fault == "not_finite"
    expected = start("bart").generate([lasting(4)])
    assert tokens([final(executor, good).result]) == tokens(expected)
    assert tokens(executor.generate([lasting(4)])) == tokens(expected)  # in the poisoned slots


@pytest.mark.parametrize(("fraction", "sizes"), [(0.2, (160, 40)), (0.85, (30, 170))])
def test_requests_wait_when_a_cache_is_full(start, kernel, fraction, sizes):
    executor = start(
        kernel=kernel, max_kv_cache_bytes=200 * SLOT_BYTES, cross_kv_cache_fraction=fraction
    )
    stats = executor.stats()
    assert (stats.self_kv_tokens, stats.cross_kv_tokens) == sizes
    requests = [lasting(7, ids, beam_width=2) for ids in prompts(9)]
    assert tokens(executor.generate(requests, TIMEOUT)) == tokens(start().generate(requests))
    assert 1 < executor.stats().peak_active < 9
    with pytest.raises(ExecutorError, match=r"needs \d+ tokens of \w+-attention cache"):
        executor.generate([lasting(40, [3] * 41)], TIMEOUT)


def test_the_budget_is_a_fraction_of_free_memory(start, monkeypatch):
    monkeypatch.setattr("nightbench.encdec.runtime.free_memory", lambda *_: 1000 * SLOT_BYTES)
    stats = start(free_memory_fraction=0.25).stats()
    assert (stats.kv_cache_bytes, stats.cross_kv_tokens) == (250 * SLOT_BYTES, 125)
    with pytest.raises(InputError, match="too small"):
        start(free_memory_fraction=0.001)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(-6, 12).filter(bool), max_size=40))
def test_slots_are_never_shared_or_lost(moves):
    pool, held = SlotPool(30), []
    for move in moves:
        if move < 0 and held:
            pool.release(held.pop(move % len(held)))
        elif move > 0 and pool.fits(move):
            held.append(pool.take(move))
        slots = [slot for run in held for slot in run]
        assert len(set(slots) & set(range(30))) == len(slots) == pool.used
    for run in held:
        pool.release(run)
    assert pool.take(30) == range(30)


def test_the_encoder_alone_has_no_cache(zoo, start, kernel):
    executor = start(kernel=kernel, encoder_only=True, batching="static", max_num_tokens=40)
    assert not executor.has_kv_cache
    assert executor.stats().kv_cache_bytes == 0
    for ids, result in zip(prompts(5), executor.generate(map(Request, prompts(5))), strict=True):
        expected = zoo.model("t5").encoder(torch.tensor([ids])).last_hidden_state[0].detach()
        torch.testing.assert_close(result.encoder_output, expected, atol=1e-4, rtol=1e-4)
        assert (result.token_ids, result.finish_reasons) == ([], ["encoded"])


def test_many_threads_share_one_executor(start):
    executor = start()
    requests = [Request(ids, 6) for ids in prompts(12)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda request: executor.generate([request], TIMEOUT)[0], requests))
    assert tokens(results) == tokens(executor.generate(requests))


def test_shutting_down_answers_what_is_left(start, gate):
    executor = start()
    request_id = executor.enqueue(lasting(5))
    closing = threading.Thread(target=executor.shutdown)
    closing.start()
    assert "shut down" in final(executor, request_id).error
    gate.open()
    closing.join()
    with pytest.raises(ExecutorError, match="shut down"):
        executor.enqueue(lasting(5))


def test_a_device_fault_answers_every_request(start, monkeypatch):
    def fail(self):
        raise torch.OutOfMemoryError("out of memory")

    executor = start()
    monkeypatch.setattr(Scheduler, "step", fail)
    for request_id in executor.enqueue_many([lasting(2)] * 2):
        assert final(executor, request_id).error == "the executor stopped: out of memory"


class StrayTensors(torch.overrides.TorchFunctionMode):
    """Makes `meta` the default device of a thread, and notes every tensor that lands there."""

    def __init__(self):
        super().__init__()
        self.calls, self.strays = 0, []

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        with torch.device("meta"):
            result = function(*arguments, **(keywords or {}))
        self.calls += 1
        if isinstance(result, torch.Tensor) and result.is_meta:
            self.strays.append(function)
        return result


@pytest.mark.parametrize(
    ("family", "options", "kernel"),
    [
        *((family, {}, "torch") for family in FAMILIES),
        ("t5", {}, "auto"),
        ("t5", {"adapters": Adapters(4, size=10)}, "torch"),
        ("t5", {"dtype": "float16"}, "torch"),
        pytest.param("bart", {"tp_size": 2}, "torch", marks=pytest.mark.slow),
    ],
)
def test_no_tensor_is_made_on_the_default_device(
    zoo, start, device, monkeypatch, family, options, kernel
):
    if device != "cpu" and options.get("tp_size", 1) > torch.cuda.device_count():
        pytest.skip("needs two GPUs")
    folder = zoo.engine(family, **options)
    watch, run = StrayTensors(), threading.Thread.run

    def watched(thread):  # the default device belongs to a thread, and the executor has its own
        with watch:
            run(thread)

    monkeypatch.setattr(threading.Thread, "run", watched)
    flags = [field.name for field in dataclasses.fields(Request) if field.name.startswith("return")]
    everything = dict.fromkeys(flags, True) | {"language": 1 if "adapters" in options else None}
    requests = [
        Request(ids, 4, beam, no_repeat_ngram_size=2, **everything)
        for ids, beam in zip(prompts(2), (1, 2), strict=True)
    ]
    with watch:
        results = start(folder, kernel=kernel).generate(requests, TIMEOUT)
    assert all(result.generation_logits[0].isfinite().all() for result in results)
    assert watch.calls > 20
    assert watch.strays == []
    with watch:
        torch.zeros(1)
    assert watch.strays == [torch.zeros]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pp_size": 2}, "pipeline parallelism is not supported"),
        ({"cp_size": 2}, "context parallelism is not supported"),
        ({"free_memory_fraction": 1.5}, "free_memory_fraction must be above 0 and below 1"),
        ({"cross_kv_cache_fraction": 0}, "cross_kv_cache_fraction"),
        ({"batching": "in-flight"}, "did you mean 'inflight'"),
        ({"max_batch_size": 0}, "max_batch_size"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        ExecutorConfig(**options)


@pytest.mark.parametrize(("device", "message"), [("tpu", "unknown device"), ("cuda:99", "GPU 99")])
def test_a_missing_device_is_refused(zoo, device, message):
    with pytest.raises(InputError, match=message):
        Executor(zoo.engine("t5"), ExecutorConfig(device=device))
