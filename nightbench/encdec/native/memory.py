"""Memory for the kernel: zeroed, committed only when touched, and on huge pages where allowed."""

import contextlib
import mmap

import torch

_HUGE_PAGE = 2 << 20
_CHUNK = 256 << 20
_ALIGNMENT = 64


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def reserve(count: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    size = round_up(count * dtype.itemsize, _HUGE_PAGE) + _HUGE_PAGE
    region = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    with contextlib.suppress(AttributeError, OSError):  # only Linux, and not every Linux
        region.madvise(mmap.MADV_HUGEPAGE)
    whole = torch.frombuffer(region, dtype=dtype)
    start = -whole.data_ptr() % _HUGE_PAGE // dtype.itemsize
    return whole[start : start + count]


class Arena:
    """Keeps tensors one after another, so that a step reads its weights as one stream."""

    def __init__(self) -> None:
        self._chunks: list[torch.Tensor] = []
        self._used = 0

    def keep(self, tensor: torch.Tensor) -> int:
        """The address of a contiguous copy, which lives as long as the arena."""
        size = tensor.numel() * tensor.element_size()
        if not self._chunks or self._used + size > len(self._chunks[-1]):
            self._chunks.append(reserve(max(size, _CHUNK), torch.uint8))
            self._used = 0
        place = self._chunks[-1][self._used : self._used + size]
        place.view(tensor.dtype).view(tensor.shape).copy_(tensor)
        self._used += round_up(size, _ALIGNMENT)
        return place.data_ptr()
