"""Whether two sets of samples differ by more than chance: Yuen's test on trimmed means."""

from collections.abc import Sequence
from math import atan, cos, pi, sin, sqrt
from statistics import fmean

TRIM = 0.2  # of each end, so that a few spikes neither make nor hide a difference
_MANY = 1000  # degrees of freedom past which more make no difference


def p_value(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Two-sided. None where a side has a single sample, and so no spread."""
    if min(len(first), len(second)) < 2:
        return None
    scale = max(map(abs, (*first, *second))) or 1.0  # keeps the squares from overflowing
    (mean_a, error_a, kept_a), (mean_b, error_b, kept_b) = (
        _trimmed([sample / scale for sample in samples]) for samples in (first, second)
    )
    error = error_a + error_b
    if error == 0:
        return float(mean_a == mean_b)
    freedom = 1 / ((error_a / error) ** 2 / (kept_a - 1) + (error_b / error) ** 2 / (kept_b - 1))
    return student_tails(abs(mean_a - mean_b) / sqrt(error), min(int(freedom + 1e-9), _MANY))


def student_tails(t: float, freedom: int) -> float:
    """The chance of a |t| this large, from the finite series for whole degrees of freedom."""
    angle = atan(t / sqrt(freedom))
    odd = freedom % 2
    total, term = 0.0, cos(angle) if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = 2 / pi * (angle + sin(angle) * total) if odd else sin(angle) * total
    return max(0.0, 1 - inside)


def _trimmed(samples: list[float]) -> tuple[float, float, int]:
    """The trimmed mean, its squared standard error, and how many samples are kept."""
    cut = int(TRIM * len(samples))
    kept = sorted(samples)[cut : len(samples) - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    centre = fmean(winsorized)
    squares = sum((sample - centre) ** 2 for sample in winsorized)
    return fmean(kept), squares / (len(kept) * (len(kept) - 1)), len(kept)
