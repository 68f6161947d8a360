"""Random batches, and PyTorch's answer for them."""

import torch
import torch.nn.functional as F
from hypothesis import strategies as st

dtypes = st.sampled_from([torch.float32, torch.float64, torch.bfloat16, torch.float16])


@st.composite
def batches(draw, width, classes, dtype):
    """Rows [..., width] in some memory layout, and the arguments that go with them."""
    torch.manual_seed(draw(st.integers(0, 2**16)))
    leading = draw(st.lists(st.integers(1, 6), min_size=1, max_size=3))
    layout = draw(st.sampled_from(["contiguous", "sliced", "transposed"]))
    if layout == "sliced":
        rows = torch.randn(*leading[:-1], leading[-1] + 1, 2 * width).to(dtype)[..., :-1, ::2]
    elif layout == "transposed":
        rows = torch.randn(width, *leading).to(dtype).movedim(0, -1)
    else:
        rows = torch.randn(*leading, width).to(dtype)
    ignore_index = draw(st.sampled_from([-100, -1, 0]))
    targets = torch.randint(classes, leading)
    targets[torch.rand(leading) < draw(st.sampled_from([0, 0.3, 1]))] = ignore_index
    mask_dtype = draw(st.sampled_from([None, torch.bool, torch.int64, torch.float32]))
    mask = None if mask_dtype is None else (torch.rand(leading) < 0.7).to(mask_dtype)
    options = {"mask": mask, "ignore_index": ignore_index, "chunk_len": draw(st.integers(1, 40))}
    return rows.detach().requires_grad_(), targets, options


def expected_loss(logits, targets, mask=None, ignore_index=-100, chunk_len=None):
    targets = targets if mask is None else targets.masked_fill(mask == 0, ignore_index)
    flat = logits.double().reshape(-1, logits.shape[-1])
    total = F.cross_entropy(flat, targets.flatten(), ignore_index=ignore_index, reduction="sum")
    return total / (targets != ignore_index).sum().clamp(min=1)


def assert_near(actual, expected, tolerance):
    """Relative to the largest value, or to 1 where all are small."""
    assert actual.shape == expected.shape
    error = (actual.double() - expected.double()).abs().max()
    assert error <= tolerance * max(expected.abs().max(), 1)


def precision(dtype):
    return max(torch.finfo(dtype).eps, 1e-6 if dtype == torch.float32 else 1e-13)
