from dataclasses import replace

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from nightbench.flops import Job, Shape
from nightbench.loss import chunked_cross_entropy
from nightbench.suites.output import outcome_of
from nightbench.suites.train.workload import loop, losses
from nightbench.suites.train.workload.model import Decoder
from tests.suites.train.cases import medians, plan, run
from tests.support.environments import (
    abort_if_gloo_outlives_python,
    make_environment,
    site_packages,
)

pytestmark = pytest.mark.usefixtures("one_thread")

DENSE = Shape(
    layers=2, hidden=32, heads=4, kv_heads=2, head_dim=16, ffn=48, vocab=100, mlp_matrices=3
)
MIXTURE = replace(DENSE, experts=4, topk=2, shared_ffn=16, dense_layers=1, dense_ffn=64)
SHORT = {"steps": 8, "seq": 32}
CPU = torch.device("cpu")


def spec_of(folder, **section):
    return plan(folder, {key: [entry] for key, entry in section.items()}).cases[0].spec


@pytest.mark.parametrize("shape", [DENSE, replace(DENSE, mlp_matrices=2), MIXTURE])
def test_the_model_does_the_flops_that_are_claimed_for_it(shape):
    tokens = torch.randint(shape.vocab, (2, 8))
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        Decoder(shape, "chunked")(tokens, tokens).backward()
    router = 6 * tokens.numel() * shape.hidden * shape.experts
    assert counter.get_total_flops() - router == Job(shape, 2, 8, 1).flops_per_step()


def test_the_model_cannot_see_later_tokens():
    model, tokens = Decoder(DENSE, "fused"), torch.arange(8)[None]
    targets = torch.tensor([[1, 2, 3, 4] + [-100] * 4])
    assert model(tokens, targets) == model(tokens.clamp(max=3), targets)


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({}, None),
        ({"loss": "chunked", "precision": "bf16", "batch": 2}, None),
        ({"learning_rate": 1e-12}, "did not fall"),
        ({"learning_rate": 1e14}, "is nan"),
    ],
)
def test_the_loss_must_be_finite_and_fall(tmp_path, entry, reason):
    outcome = outcome_of(loop.train(spec_of(tmp_path, models=SHORT | entry), 0, CPU))
    assert outcome.status == ("failed" if reason else "passed")
    assert reason is None or reason in outcome.reason


def test_a_mixture_of_experts_trains(tmp_path):
    spec = replace(spec_of(tmp_path, models={"learning_rate": 0.02}), job=Job(MIXTURE, 4, 16, 1))
    assert outcome_of(loop.train(spec, 0, CPU)).status == "passed"


@pytest.mark.slow
@pytest.mark.parametrize("shard", [False, True], ids=["ddp", "fsdp"])
def test_two_gloo_ranks_under_torchrun(tmp_path, monkeypatch, shard):
    entry = SHORT | {"ranks": 2, "shard": shard, "peak_tflops": 100}
    # One of the two runs where there is only torch, and each rank must still find our package.
    other = {"python": str(make_environment(tmp_path / "venv", "torch"))} if shard else {}
    site = site_packages(tmp_path / "venv") if shard else tmp_path / "site"
    abort_if_gloo_outlives_python(site, monkeypatch)
    record = run(tmp_path, {"models": [entry], **other})
    found = medians(record)
    assert record.details["ranks"] == "2 over gloo"
    assert len(record.checks) == (2 if shard else 3)
    assert set(found) == {"step_time", "tokens_per_s", "peak_memory", "tflops", "mfu"}
    # The two ranks share one device, the CPU, which so gets all the FLOPs.
    per_token = int(record.details["flops_per_step"]) / (16 * 32)
    assert found["tflops"] == pytest.approx(found["tokens_per_s"] * per_token / 1e12)
    assert found["mfu"] == pytest.approx(found["tflops"])


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_the_losses_match_and_hold_less_memory(tmp_path, precision):
    entry = {"tokens": 1024, "classes": 1024, "hidden": 16, "precision": precision, "budget": 0.01}
    outcome = outcome_of(losses.benchmark(spec_of(tmp_path, losses=entry)))
    assert outcome.status == "passed", outcome.reason
    found = {measurement.metric: measurement.median for measurement in outcome.measurements}
    logits_mib = 4
    assert found["chunked_torch_memory"] == pytest.approx(3 * logits_mib, rel=0.01)
    assert found["chunked_memory"] < 1.1 * logits_mib / (1 if precision == "fp32" else 2)
    assert found["fused_memory"] < logits_mib / 4
    judged = [m.metric for m in outcome.measurements if not m.informational]
    assert judged == ["chunked_time", "chunked_memory", "fused_time", "fused_memory"]


@pytest.mark.parametrize(
    "spoil",
    [lambda x: 1.001 * x, lambda x: x.detach() + 0.99 * (x - x.detach()), lambda x: x * torch.nan],
    ids=["value", "gradient", "nan"],
)
def test_a_wrong_loss_fails_the_case(tmp_path, monkeypatch, spoil):
    def wrong(logits, targets):
        return spoil(chunked_cross_entropy(logits, targets))

    monkeypatch.setattr(losses, "chunked_cross_entropy", wrong)
    entry = {"tokens": 128, "classes": 8, "hidden": 4, "budget": 0.01}
    outcome = outcome_of(losses.benchmark(spec_of(tmp_path, losses=entry)))
    assert [check.passed for check in outcome.checks] == [False, True]
