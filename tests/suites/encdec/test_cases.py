"""Whole cases on tiny models: what passes, what is measured, what is cached, what is refused."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace as Fake

import numpy as np
import pytest

from tests.suites.encdec.cases import edit_json, failed, metrics
from tests.support.checkpoints import PROMPTS

pytestmark = pytest.mark.slow


@pytest.fixture
def own_cache(suite, home, monkeypatch):
    monkeypatch.setenv("NIGHTBENCH_HOME", str(home))
    return home / "cache"


@pytest.fixture
def copy(tiny, tmp_path):
    return lambda family: shutil.copytree(tiny(family), tmp_path / "model")


@pytest.fixture
def own_truth(suite, own_cache, tmp_path):
    """As a user would bring it: the four files and nothing else."""
    assert suite("bart").status == "passed"
    (made,) = own_cache.glob("ground-truth/bart/*")
    only_arrays = shutil.ignore_patterns("*.json")
    return shutil.copytree(made, tmp_path / "truth", ignore=only_arrays)


@pytest.mark.parametrize(
    ("model", "keys"),
    [
        ("t5", {"batching": "static", "batch_size": 2}),
        ("flan", {"beam": 2}),
        ("bart", {"beam": 2}),
        ("bart", {"beam": 3, "length_penalty": 2, "early_stopping": "never", "min_length": 4}),
        ("bart", {"forced_bos_id": 0, "forced_eos_id": 2, "no_repeat_ngram_size": 2}),
        ("t5", {"adapters": 4, "languages": [2, 3]}),
        ("bart", {"adapters": {"languages": 3, "size": 5, "seed": 7}, "beam": 2}),
        ("t5", {"dtype": "float16"}),
        ("bart", {"dtype": "float16", "beam": 2}),
        ("bart", {"dtype": "bfloat16"}),
    ],
)
def test_a_right_engine_passes_every_check(suite, model, keys):
    case = suite(model, **keys)
    assert case.status == "passed", case.reason
    assert len(case.checks) == 7
    assert (case.backend, case.details["kernel"]) == ("torch", "torch")


def test_measurements(suite):
    case = suite(rounds=4, budget=1000)
    found = metrics(case)
    assert {name: (m.unit, m.better, len(m.samples)) for name, m in found.items()} == {
        "throughput": ("tokens/s", "higher", 4),
        "time_to_first_token": ("ms", "lower", 4),
        "latency_p50": ("ms", "lower", 4),
        "latency_p99": ("ms", "lower", 4),
        "throughput_alone": ("tokens/s", "higher", 1),
        "peak_memory": ("MiB", "lower", 1),
        "build_time": ("s", "lower", 1),
    }
    first, middle, last = (
        np.array(found[name].samples)
        for name in ("time_to_first_token", "latency_p50", "latency_p99")
    )
    assert (first > 0).all() and (first < middle).all() and (middle <= last).all()
    assert found["build_time"].informational and not found["throughput"].informational


def test_speeds_come_from_the_replies():
    from nightbench.suites.encdec.workload.backends.base import Reply
    from nightbench.suites.encdec.workload.measuring import speeds

    replies = [
        Reply([0, 5, 1], seconds=(n + 1) / 100, first_token_seconds=0.004) for n in range(101)
    ]
    found = {m.metric: m for m in speeds([2.0], [replies], replies)}
    assert {name: m.median for name, m in found.items()} == pytest.approx(
        {
            "throughput": 101,
            "time_to_first_token": 4,
            "latency_p50": 510,
            "latency_p99": 1000,
            "throughput_alone": 202 / 51.51,
        }
    )
    assert not found["latency_p99"].informational


def test_a_gpus_first_requests_and_its_cache_pool_are_not_measured(suite, monkeypatch):
    from nightbench.suites.encdec.jobs import CaseJob
    from nightbench.suites.encdec.workload.backends import own

    def for_a_gpu(text):
        job = parse(text)
        return job.model_copy(update={"runtime": job.runtime.model_copy(update={"device": "cuda"})})

    def slow_at_first(session, requests):
        is_new = (key := tuple(requests[0].input_ids)) not in met
        met.add(key)
        return [replace(r, seconds=1e3 if is_new else 1.0) for r in generate(session, requests)]

    def peak_of_a_gpu(session):
        stats = session._executor.stats
        assert stats().kv_cache_bytes
        monkeypatch.setattr(
            "torch.cuda.max_memory_allocated", lambda _: stats().kv_cache_bytes + 2**20
        )
        return peak(Fake(_executor=Fake(device=Fake(type="cuda"), stats=stats)))

    met, parse = set(), CaseJob.model_validate_json
    generate, peak = own.OwnSession.generate, own.OwnSession.peak_device_bytes
    monkeypatch.setattr(CaseJob, "model_validate_json", for_a_gpu)
    monkeypatch.setattr(own, "open_device", lambda *_: Fake(type="cpu"))
    monkeypatch.setattr(own.OwnSession, "generate", slow_at_first)
    monkeypatch.setattr(own.OwnSession, "peak_device_bytes", peak_of_a_gpu)
    found = metrics(suite("t5", requests=2))
    assert found["throughput_alone"].median >= 1  # a request has at least one new token
    assert found["peak_device_memory"].median == 1


def test_builds_are_cached_and_made_again_when_they_must_be(
    suite, own_cache, copy, started, monkeypatch
):
    model = copy("t5")

    def built(**keys):
        started.clear()
        assert suite(model, requests=2, **keys).status == "passed"
        return started[:-1]

    assert built() == ["build", "ground_truth"]
    assert built() == []
    (engine,) = own_cache.glob("engines/model/1-gpu/float32/*")
    for half in ("encoder", "decoder"):
        assert {path.name for path in (engine / half).iterdir()} == {
            "config.json",
            "rank0.safetensors",
        }
    (engine / "decoder/rank0.safetensors").write_bytes(b"damaged")
    assert built() == ["build"]
    shutil.rmtree(engine)
    assert built() == ["build"]
    assert built(dtype="float16") == ["build"]
    assert built(no_repeat_ngram_size=2) == ["ground_truth"]
    edit_json(model / "config.json", layer_norm_epsilon=1e-5)
    assert built() == ["build", "ground_truth"]
    monkeypatch.setattr("nightbench.encdec.identity.cpu_features", lambda: ["another"])
    assert built() == ["build", "ground_truth"]


def test_a_new_builder_version_is_a_new_key(tiny, tmp_path, monkeypatch):
    from nightbench.pipeline.plan import make_plan
    from nightbench.suites.encdec import SUITE
    from tests.support import write_config

    plan = make_plan(write_config(tmp_path, {"encdec": {"model": str(tiny("t5"))}}))
    before = {build.key for build in SUITE.build(plan.cases[0], plan.host)}
    monkeypatch.setattr("nightbench.encdec.identity.BUILDER_VERSION", 1000)
    assert not before & {build.key for build in SUITE.build(plan.cases[0], plan.host)}


def test_ground_truth_has_the_four_files_and_its_settings(suite, own_cache):
    assert suite("bart", beam=2, length_penalty=0.5).status == "passed"
    (folder,) = own_cache.glob("ground-truth/bart/*")
    lengths = [len(prompt.split()) + 1 for prompt in PROMPTS]
    arrays = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    assert {name: (array.dtype.name, array.shape) for name, array in arrays.items()} == {
        "input_ids": ("int32", (sum(lengths),)),
        "input_lengths": ("int32", (6,)),
        "encoder_output": ("float16", (sum(lengths), 36)),
        "output_ids_beam2": ("int32", (6, 13)),
    }
    assert arrays["input_lengths"].tolist() == lengths
    rows = arrays["output_ids_beam2"].tolist()
    assert any(row[-2:] == [2, 2] for row in rows)
    assert all(row[0] == 2 and set(row[[*row, 2].index(2, 1) :]) <= {2} for row in rows)
    assert json.loads((folder / "decoding.json").read_text())["length_penalty"] == 0.5


def test_shipped_settings_apply_only_when_asked_for(suite, copy):
    model = copy("bart")
    shipped = {"num_beams": 3, "min_length": 6, "forced_bos_token_id": 0, "max_length": 9}
    edit_json(model / "generation_config.json", **shipped, _from_model_config=False)
    plain, asked = suite(model), suite(model, shipped_settings=True, min_length=5)
    assert plain.status == asked.status == "passed"
    assert "beam_width=1," in plain.details["decoding"]
    assert "forced_bos_id=None" in plain.details["decoding"]
    for setting in ("beam_width=3", "min_length=5", "forced_bos_id=0", "early_stopping=False"):
        assert setting in asked.details["decoding"]


def test_own_ground_truth_is_used_and_a_failure_names_all(suite, own_truth, started):
    started.clear()
    assert suite("bart", ground_truth=str(own_truth)).status == "passed"
    assert started == ["case"]

    rows = np.load(own_truth / "output_ids_beam1.npy")
    request = int((rows[:, 1:4] != 2).all(axis=1).argmax())
    right, rows[request, 2] = rows[request, 2], 66 if rows[request, 2] != 66 else 65
    np.save(own_truth / "output_ids_beam1.npy", rows)
    for dtype in ("float32", "float16"):
        case = suite("bart", ground_truth=str(own_truth), dtype=dtype)
        assert (case.status, case.measurements) == ("failed", [])
        first, wrong = rows[request, 1:3]
        assert f"request {request + 1}, alone: the token at position 2 is {right}," in case.reason
        assert f"Got 'w{first} w{right} " in case.reason
        assert f"expected 'w{first} w{wrong} " in case.reason


def test_the_encoder_output_is_compared(suite, own_truth):
    hidden = np.load(own_truth / "encoder_output.npy")
    hidden[9] *= 1.004  # the second token of the second request
    np.save(own_truth / "encoder_output.npy", hidden)
    ((name, detail),) = failed(suite("bart", ground_truth=str(own_truth))).items()
    assert name == "the encoder output matches the reference"
    assert "request 2" in detail and "input position 1" in detail and "tolerance is 0.001" in detail
    assert suite("bart", ground_truth=str(own_truth), encoder_tolerance=0.01).status == "passed"


def test_ground_truth_that_does_not_fit_the_model_is_an_error(suite, own_truth):
    def put(value, *at):
        def change(array):
            array[at] = value
            return array

        return change

    for name, change, cause in [
        ("output_ids_beam1", put(5, 0, 0), "request 1: starts with 5, not the start token 2"),
        ("output_ids_beam1", put([2, 9], 1, slice(1, 3)), "request 2: goes on after its EOS"),
        ("output_ids_beam1", lambda rows: rows[:, :2], "but `max_new_tokens` is 12"),
        ("input_ids", put(67, 0), "request 1: token 67 is beyond the model's vocabulary"),
        ("encoder_output", lambda rows: rows[:, :8], "the model's hidden size is 36"),
    ]:
        path = own_truth / f"{name}.npy"
        whole = np.load(path)
        np.save(path, change(whole.copy()))
        case = suite("bart", ground_truth=str(own_truth))
        assert case.status == "error" and path.name in case.reason and cause in case.reason
        np.save(path, whole)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "gpt2"}, "unsupported model type 'gpt2'"),
        ({"decoder_start_token_id": None}, "'decoder_start_token_id' is missing"),
        ({"eos_token_id": None}, "'eos_token_id' is missing"),
    ],
)
@pytest.mark.parametrize("backend", ["torch", "ctranslate2"])
def test_a_model_that_cannot_run_gets_a_clear_error(suite, copy, changes, cause, backend):
    model = copy("t5")
    for name in ("config.json", "generation_config.json"):
        edit_json(model / name, **changes)
    case = suite(model, backend=backend)
    assert case.status == "error" and cause in case.reason


@pytest.mark.parametrize(
    ("model", "keys", "cause"),
    [
        ("t5", {"max_input_len": 20}, "prompts.txt, line 3: the input is too long: 29 tokens"),
        ("bart", {"max_new_tokens": 64}, "the output would be too long"),
        ("t5", {"tp": 3}, "4 attention heads cannot be split over 3 ranks"),
        ("t5", {"kernel": "native"}, "the native kernel cannot run"),
    ],
)
def test_a_case_that_cannot_run_gets_a_clear_error(suite, model, keys, cause):
    case = suite(model, **keys)
    assert case.status == "error" and cause in case.reason


def test_a_cpu_never_stands_in_for_a_gpu(suite):
    import torch

    if torch.cuda.is_available():
        pytest.skip("this host has a GPU")
    case = suite(devices=[{"id": "0", "kind": "cuda", "model": "A100"}])
    assert case.status == "error" and "cuda" in case.reason


def test_ranks_under_torchrun(suite):
    case = suite(tp=2, launcher="torchrun", requests=3)
    assert case.status == "passed", case.reason
    assert metrics(case)["throughput"].informational
