"""Cross-entropy over large vocabularies, in a fraction of the usual memory."""

from nightbench.loss.chunked import chunked_cross_entropy, compute_cross_entropy
from nightbench.loss.fused import linear_cross_entropy

__all__ = ["chunked_cross_entropy", "compute_cross_entropy", "linear_cross_entropy"]
