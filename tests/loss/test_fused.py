from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from nightbench.loss import fused, linear_cross_entropy
from tests.loss.batches import assert_near, batches, dtypes, expected_loss, precision


def layer(tokens=40, width=8, classes=30, dtype=torch.float32):
    torch.manual_seed(0)
    hidden, weight = torch.randn(tokens, width), torch.randn(classes, width) / width**0.5
    targets = torch.randint(classes, (tokens,))
    return hidden.to(dtype).requires_grad_(), weight.to(dtype).requires_grad_(), targets


@given(st.data(), st.integers(1, 12), st.integers(1, 40), dtypes, st.booleans(), st.booleans())
def test_loss_and_gradients_match_pytorch_and_inputs_stay(
    device, data, width, classes, dtype, autocast, half_products
):
    with torch.device(device):
        hidden, targets, options = data.draw(batches(width, classes, dtype))
        weight = (torch.randn(width, classes) / width**0.5).to(dtype).T.requires_grad_()
        bias = data.draw(st.sampled_from([None, torch.randn(classes).to(dtype).requires_grad_()]))
    leaves = [tensor for tensor in (hidden, weight, bias) if tensor is not None]
    before = [tensor.clone() for tensor in (*leaves, targets)]
    half_products |= device != "cpu"  # with it, a CPU takes the path of a GPU
    with (
        mock.patch.object(fused, "cpu_multiplies", lambda _: half_products),
        mock.patch.multiple(fused, CPU_TILE=64, GPU_TILE=64),
        torch.autocast(device, torch.bfloat16, enabled=autocast),
    ):
        loss = linear_cross_entropy(hidden, weight, targets, bias=bias, **options)
    expected = expected_loss(F.linear(*(leaf.double() for leaf in leaves)), targets, **options)
    rounded = precision(torch.bfloat16 if autocast else dtype) if half_products else 0
    assert_near(loss, expected, max(2 * rounded, 1e-6))
    gradients, wanted = (torch.autograd.grad(3 * x, leaves) for x in (loss, expected))
    for gradient, reference in zip(gradients, wanted, strict=True):
        assert gradient.dtype == dtype
        assert_near(gradient, reference, 3 * max(rounded, precision(dtype)))
    assert all(map(torch.equal, (*leaves, targets), before))


def test_bfloat16_gradients_do_not_drift_over_many_chunks(device):
    with torch.device(device):
        hidden, weight, targets = layer(tokens=2000, dtype=torch.bfloat16)
    loss = linear_cross_entropy(hidden, weight, targets, chunk_len=4, reduction="sum")
    expected = F.cross_entropy(hidden.double() @ weight.double().T, targets, reduction="sum")
    assert_near(*(torch.autograd.grad(x, weight)[0] for x in (loss, expected)), 2**-7)


@pytest.mark.parametrize("tokens", [0, 5])
def test_ignored_tokens_give_zero_even_where_they_are_nan(tokens):
    hidden, weight = torch.full((tokens, 8), torch.nan, requires_grad=True), layer()[1]
    loss = linear_cross_entropy(hidden, weight, torch.full((tokens,), -100))
    loss.backward()
    assert loss == 0
    assert torch.equal(hidden.grad, torch.zeros(tokens, 8))
    assert torch.equal(weight.grad, torch.zeros(30, 8))


def test_a_second_backward_pass_gives_the_same_and_spares_the_first():
    hidden, weight, targets = layer()
    loss = linear_cross_entropy(hidden, weight, targets)
    (first,) = torch.autograd.grad(loss, weight, retain_graph=True)
    (second,) = torch.autograd.grad(2 * loss, weight)
    assert first.any()
    assert torch.equal(2 * first, second)


def test_frozen_weight_and_no_grad():
    hidden, weight, targets = layer()
    expected = F.cross_entropy(hidden @ weight.T, targets)
    with torch.no_grad():
        assert_near(linear_cross_entropy(hidden, weight, targets), expected, 1e-6)
    linear_cross_entropy(hidden, weight.detach(), targets).backward()
    assert_near(hidden.grad, torch.autograd.grad(expected, hidden)[0], 1e-6)


def test_autocast_takes_half_hidden_with_float32_weight():
    hidden, weight, targets = layer()
    with torch.autocast("cpu"):
        loss = linear_cross_entropy(hidden.bfloat16(), weight, targets)
        expected = F.cross_entropy(F.linear(hidden.bfloat16(), weight), targets)
    assert_near(loss, expected, 2**-7)
    assert_near(*(torch.autograd.grad(x, weight)[0] for x in (loss, expected)), 2**-7)


def test_bad_arguments_are_named():
    hidden, weight, targets = layer()
    with pytest.raises(ValueError, match="do not fit"):
        linear_cross_entropy(hidden, weight.T, targets)
    with pytest.raises(ValueError, match="bias must have shape"):
        linear_cross_entropy(hidden, weight, targets, bias=torch.zeros(1))
    with pytest.raises(ValueError, match="reduction"):
        linear_cross_entropy(hidden, weight, targets, reduction="none")
