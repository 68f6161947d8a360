import inspect

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from nightbench.loss import chunked_cross_entropy, compute_cross_entropy
from tests.loss.batches import assert_near, batches, dtypes, expected_loss, precision


@given(st.data(), st.integers(1, 50), dtypes, st.booleans())
def test_loss_and_gradient_match_pytorch_and_inputs_stay(device, data, classes, dtype, autocast):
    with torch.device(device):
        logits, targets, options = data.draw(batches(classes, classes, dtype))
    inputs = [t for t in (logits, targets, options["mask"]) if t is not None]
    before = [tensor.clone() for tensor in inputs]
    with torch.autocast(device, enabled=autocast):
        loss = chunked_cross_entropy(logits, targets, **options)
    expected = expected_loss(logits, targets, **options)
    assert loss.dtype == (torch.float64 if dtype == torch.float64 else torch.float32)
    assert_near(loss, expected, 1e-6)
    (gradient,), (wanted,) = (torch.autograd.grad(3 * x, logits) for x in (loss, expected))
    assert gradient.dtype == dtype
    assert_near(gradient, wanted, precision(dtype))
    assert all(map(torch.equal, inputs, before))


@pytest.mark.parametrize("scale", [1, 1e4])
def test_compute_gives_the_float32_sum_over_a_real_vocabulary(device, scale):
    torch.manual_seed(0)
    with torch.device(device):
        logits, targets = (scale * torch.randn(70, 32_000)).bfloat16(), torch.randint(32_000, (70,))
    targets[::3] = -100
    total = compute_cross_entropy(logits, targets)
    assert total.dtype == torch.float32
    assert_near(total, F.cross_entropy(logits.double(), targets, reduction="sum"), 1e-6)


def test_signatures_are_nemos():
    def defaults(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()][2:]

    assert defaults(compute_cross_entropy) == [("ignore_index", -100)]
    assert defaults(chunked_cross_entropy) == [
        ("mask", None),
        ("chunk_len", 32),
        ("compile", True),
        ("ignore_index", -100),
    ]


@pytest.mark.parametrize("tokens", [0, 5])
def test_ignored_tokens_give_zero_even_where_their_logits_are_nan(device, tokens):
    logits = torch.full((tokens, 4), torch.nan, requires_grad=True, device=device)
    loss = chunked_cross_entropy(logits, torch.full((tokens,), -100, device=device))
    loss.backward()
    assert loss == 0
    assert torch.equal(logits.grad.cpu(), torch.zeros(tokens, 4))


def test_nan_that_counts_shows_and_forbidden_classes_do_not():
    logits = torch.tensor([[0.0, -torch.inf, 0.0], [0.0, torch.nan, 0.0]])
    targets = torch.tensor([0, 0])
    assert chunked_cross_entropy(logits[:1], targets[:1]) == pytest.approx(0.693147)
    assert chunked_cross_entropy(logits, targets).isnan()


def test_compile_never_reaches_a_compiler(monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda *_, **__: pytest.fail("compiled"))
    loss = chunked_cross_entropy(torch.zeros(3, 2), torch.zeros(3, dtype=torch.int32), compile=True)
    assert loss == pytest.approx(0.693147)


def test_needs_no_value_from_an_accelerator():
    logits = torch.empty(2, 9, 7, device="meta", requires_grad=True)
    targets = torch.empty(2, 8, dtype=torch.long, device="meta")
    chunked_cross_entropy(logits[:, :-1], targets, chunk_len=5).backward()
    assert logits.grad.shape == (2, 9, 7)


@pytest.mark.parametrize(
    ("targets", "options", "error", "text"),
    [
        (torch.zeros(3, 2).long(), {}, ValueError, r"targets of shape \(3, 2\)"),
        (torch.zeros(2, 3).long(), {"mask": torch.ones(3)}, ValueError, "mask of shape"),
        (torch.zeros(2, 3), {}, TypeError, "class indices"),
        (torch.full((2, 3), 4), {}, IndexError, "target 4 is out of bounds"),
        (torch.full((2, 3), -1), {}, IndexError, "target -1 is out of bounds"),
        (torch.zeros(2, 3).long(), {"chunk_len": 0}, ValueError, "chunk_len"),
    ],
)
def test_bad_arguments_are_named(targets, options, error, text):
    with pytest.raises(error, match=text):
        chunked_cross_entropy(torch.zeros(2, 3, 4), targets, **options)
